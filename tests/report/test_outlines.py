import numpy as np
import pytest
import shapely
from sklearn.datasets import make_circles, make_moons

import covey
from covey.core.metrics import EARTH_RADIUS
from covey.report.labelled import Labelled
from covey.report.outlines import trace_outlines
from covey.report.plane import plane_of
from covey.report.sites import Boxes, choose_sites
from tests.support import SEEDS, awkward_rows


def outlines(rows, labels, metric="euclidean"):
    return np.array(Labelled.checked(rows, labels, metric).outlines())


def check(shapes, places, labels, share=1):
    """They are valid polygons that do not meet, and hold at least this share of their rows."""
    assert {shape.geom_type for shape in shapes} <= {"Polygon", "MultiPolygon"}
    assert shapely.is_valid(shapes).all()
    pairs = shapely.STRtree(shapes).query(shapes, "intersects")
    assert (pairs[0] == pairs[1]).all()
    shapely.prepare(shapes)
    kept = labels >= 0
    assert shapely.intersects_xy(shapes[labels[kept]], *places[kept].T).mean() >= share


@pytest.mark.parametrize("seed", SEEDS)
def test_any_clustering_has_valid_outlines_that_are_apart(seed):
    random = np.random.default_rng(seed)
    rows, _ = awkward_rows(random, columns=[2])
    seeds = np.unique(rows[random.integers(len(rows), size=random.integers(1, 12))], axis=0)
    nearest = np.linalg.norm(rows[:, None] - seeds, axis=2).argmin(axis=1)
    labels = nearest % random.integers(1, 6)  # so that clusters surround and cross each other
    check(outlines(rows, labels), rows, labels)


@pytest.mark.parametrize("n_rows", [600, 100_000])
def test_outlines_follow_moons_and_rings(n_rows):
    rows, labels = make_moons(n_rows, noise=0.04, random_state=0)
    check(shapes := outlines(rows, labels), rows, labels)
    assert (shapely.area(shapes) < 0.7 * shapely.area(shapely.convex_hull(shapes))).all()
    rows, labels = make_circles(n_rows, noise=0.03, factor=0.5, random_state=0)
    check(shapes := outlines(rows, labels), rows, labels)
    assert not shapely.intersects_xy(shapes, 0, 0).any()


def test_a_route_is_a_thin_strip():
    turns = np.linspace(3, 20, 2000)
    rows = np.column_stack([turns * np.cos(turns), turns * np.sin(turns)])
    check(shapes := outlines(rows, labels := np.zeros(2000, int)), rows, labels)
    assert shapes[0].area < 0.05 * shapes[0].convex_hull.area


@pytest.mark.parametrize("n_rows", [1000, 200_000])
def test_the_area_of_a_box_on_the_globe(n_rows):
    rows = np.random.default_rng(0).uniform([60, 10], [60.1, 10.2], (n_rows, 2))
    check(shapes := outlines(rows, labels := np.zeros(n_rows, int), "geo"), rows[:, ::-1], labels)
    true = EARTH_RADIUS**2 * np.radians(0.2) * np.ptp(np.sin(np.radians([60, 60.1])))
    assert plane_of("ab", "geo").areas(shapes)[0] == pytest.approx(true, rel=0.04)


def test_piles_and_lines_are_polygons_and_a_cluster_with_no_row_is_empty():
    rows, labels = (
        np.array([[1.0, 350], [1, 350], [5, 5], [6, 6], [7, 7]]),
        np.array([0, 0, 2, 2, 2]),
    )
    shapes = outlines(rows, labels, "geo")
    check(shapes, (rows[:, ::-1] + 180) % 360 - 180, labels)
    assert shapely.is_empty(shapes).tolist() == [False, True, False]
    assert plane_of("ab", "geo").areas(shapes)[0] < 1


@pytest.mark.parametrize(("low", "high"), [([-1, 179], [1, 181]), ([89, -180], [90, 180])])
def test_outlines_are_cut_at_the_antimeridian_and_the_poles(low, high):
    rows, labels = np.random.default_rng(0).uniform(low, high, (2000, 2)), np.zeros(2000, int)
    shapes = outlines(rows, labels, "geo")
    check(shapes, (rows[:, ::-1] + 180) % 360 - 180, labels)
    assert shapely.box(-180, -90, 180, 90).covers(shapes[0])
    assert shapes[0].area < 1.5 * np.prod(np.subtract(high, low))


def test_clusters_of_different_groups_or_heights_may_overlap():
    rows, labels = np.random.default_rng(0).random((400, 3)), np.arange(400, dtype=np.int32) % 2
    assert (shapely.area(outlines(rows, labels)) > 0.8).all()
    boxes = Boxes(plane_of("ab", "euclidean"), 2)
    boxes.add(rows, labels)
    assert (shapely.area(trace_outlines(boxes, [(rows, labels)], np.arange(2))) > 0.8).all()
    with pytest.raises(covey.CoveyError, match="4 columns"):
        outlines(np.ones((9, 4)), np.zeros(9, int))


def test_sites_are_few_whatever_the_order_and_the_batches():
    rows, labels = covey.datasets.blobs(200_000, 2, 3)
    boxes, results = Boxes(plane_of("ab", "euclidean"), 3), []
    boxes.add(rows, labels)
    for count in 1, 23:
        batches = np.array_split(np.random.default_rng(count).permutation(len(rows)), count)
        results.append(choose_sites(boxes, [(rows[each], labels[each]) for each in batches]))
    np.testing.assert_equal(*results)
    assert len(results[0].steps) <= 3 * 16_384
