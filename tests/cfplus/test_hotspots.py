"""max_radius: the kernels against their twins, and what the estimator promises."""

import numpy as np
import pandas as pd
import pytest

import covey
from benchmarks.hotspots import INCIDENTS, greedy_cover, read_places
from covey import CFPlus, CoveyError
from covey.cfplus.hotspots import discs
from covey.core.metrics import embed
from covey.io.models import read_model
from covey.neighbors.tree import build_tree
from tests.engines.support import fit_cfplus
from tests.naive import hotspots as naive
from tests.support import SEEDS, awkward_rows, in_background

ROWS, TRUTH = in_background()


def radii(rows, labels, weights=None):
    """From the mean of each cluster's rows to the farthest."""
    weights = np.ones(len(rows)) if weights is None else weights
    held = [(labels == label) & (weights > 0) for label in range(labels.max() + 1)]
    offsets = (rows[each] - np.average(rows[each], 0, weights[each]) for each in held)
    return np.array([np.linalg.norm(each, axis=1).max() for each in offsets])


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_the_first_disc_that_holds_a_point(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 400), random.integers(1, 5)
    points, centers = random.random((300, shape[1])), random.random(shape)
    fences, radius = random.normal(centers, 0.05), random.uniform(0.01, 0.3)
    found = discs.first_discs(build_tree(centers), fences, points, radius)
    assert np.array_equal(found, naive.first_discs(points, fences, centers, radius))


@pytest.mark.parametrize("seed", SEEDS[::6])
def test_one_seed_takes_the_discs_of_the_definition(seed):
    random = np.random.default_rng(seed)
    points, radius = random.normal(size=(400, random.integers(1, 4))), random.uniform(0.4, 1)
    weights, tree = random.uniform(0.5, 2, len(points)), build_tree(points)
    starts = points[random.integers(len(points), size=1)]
    ground = discs.Ground(tree, weights[tree.order], np.zeros_like(points), radius, 0.0, 0)
    pairs, sizes = discs.fullest_discs(ground, starts, 0.5, None)
    turns = naive.fullest_discs(points, weights, starts, radius, 0.5)
    assert np.array_equal(naive.first_discs(points, *pairs.transpose(1, 0, 2), radius), turns)
    assert sizes == pytest.approx(np.bincount(turns + 1, weights)[1:])


@pytest.mark.parametrize("seed", SEEDS[::12])
def test_the_first_disc_is_the_fullest_that_a_seed_promises_and_reaches(seed):
    random = np.random.default_rng(seed)
    points, weights = random.normal(size=(300, 2)), random.uniform(0.5, 2, 300)
    tree, starts = build_tree(points), points[:40].copy()
    ground = discs.Ground(tree, weights[tree.order], np.zeros_like(points), 0.5, 0.0, 0)
    sizes = discs.fullest_discs(ground, starts, 10, None)[1]
    promised = discs.OPTIMISM * (naive.distances(starts, points) <= 0.5) @ weights
    reached = np.array([weights[naive.moved(points, weights, each, 0.5)].sum() for each in starts])
    assert np.isclose(reached, sizes[0]).any()
    assert sizes[0] >= np.minimum(promised, reached).max() - 1e-9


@pytest.mark.parametrize("seed", SEEDS)
def test_no_radius_exceeds_the_limit_and_order_does_not_matter(seed):
    random = np.random.default_rng(seed)
    rows, radius = awkward_rows(random)
    weights = random.integers(0, 4, len(rows)) + (np.arange(len(rows)) == 0)
    model = CFPlus(max_radius=radius, min_cluster_size=2).fit(rows, sample_weight=weights)
    labels, table = model.labels_, model.clusters_
    assert (radii(rows, labels, weights) <= radius).all()
    assert np.allclose(table.radius, radii(rows, labels, weights), atol=1e-6 * radius)
    assert table["size"].tolist() == np.bincount(labels + 1, weights)[1:].tolist()
    assert table["size"].is_monotonic_decreasing
    assert np.array_equal(model.predict(rows), labels)
    turned = model.fit_predict(rows[::-1], sample_weight=weights[::-1])
    assert np.array_equal(turned[::-1], labels)


def test_the_top_few_are_the_first_of_all():
    top, every = (CFPlus(max_radius=3, n_clusters=n).fit(ROWS) for n in (5, None))
    assert every.n_clusters_ > 100
    assert np.array_equal(top.labels_, np.where(every.labels_ < 5, every.labels_, -1))
    assert np.array_equal(every.cut(5).labels_, top.labels_)
    pd.testing.assert_frame_equal(every.cut(5).clusters_, top.clusters_)
    assert len(set(zip(top.labels_[TRUTH >= 0], TRUTH[TRUTH >= 0], strict=True))) == 5
    assert top.score_samples(ROWS)[top.labels_ >= 0].min() >= 0.49
    with pytest.raises(CoveyError, match="the 5 hotspots"):
        top.cut(6)


def test_fewer_hotspots_than_were_asked_for():
    assert CFPlus(max_radius=1, n_clusters=9).fit_predict([[0]] * 5 + [[7]]).tolist() == [0] * 5 + [
        -1
    ]
    assert CFPlus(max_radius=1, n_clusters=9).fit([[0], [7]]).clusters_.empty


@pytest.mark.parametrize("metres", [100, 200, 500])
@pytest.mark.parametrize("file", INCIDENTS.values())
def test_hotspots_hold_nearly_as_much_as_the_fullest_discs(shared_data, file, metres):
    places = read_places(shared_data / "geo" / file)
    table = CFPlus(max_radius=f"{metres}m", n_clusters=20).fit(places).clusters_
    assert len(table) == 20
    assert table.radius.max() <= metres
    assert table["size"].sum() >= 0.95 * greedy_cover(places, metres, 20).sum()


@pytest.mark.parametrize("center", [(0, 180), (90, 0), (-45, 10)])
def test_a_hotspot_anywhere_on_the_globe(center):
    places = np.random.default_rng(0).normal(center, 0.001, (500, 2))
    places[:, 0] = np.minimum(places[:, 0], 90)
    model = CFPlus(max_radius="200m", n_clusters=1).fit(places)
    middle = embed(model.clusters_[["center_lat", "center_lon"]].to_numpy(), "geo")
    apart = np.linalg.norm(embed(places, "geo") - middle, axis=1)
    assert apart[model.labels_ == 0].max() <= 200
    assert np.mean(model.labels_ == 0) > 0.75


def test_batches_merges_and_splits_give_the_labels_of_one_fit():
    params, parts = {"max_radius": 3, "n_clusters": 12}, np.array_split(ROWS, 7)
    streamed, merged = CFPlus(**params), CFPlus(**params).fit(parts[0])
    for part in parts:
        streamed.partial_fit(part)
    for part in parts[1:]:
        merged.merge(CFPlus(**params).fit(part))
    whole = CFPlus(**params).fit(ROWS)
    for model in streamed, merged, fit_cfplus(ROWS, **params).model:
        assert np.array_equal(model.predict(ROWS), whole.labels_)
    assert np.allclose(streamed.clusters_.iloc[:, :6], whole.clusters_.iloc[:, :6], atol=0.01)
    with pytest.raises(CoveyError, match="max_radius=2"):
        whole.merge(CFPlus(max_radius=2).fit(ROWS))


def test_a_saved_model_predicts_and_resumes_but_holds_no_row(tmp_path):
    model = CFPlus(max_radius=3, n_clusters=5).fit(ROWS[:3000])
    model.save(tmp_path / "m")
    loaded = covey.load(tmp_path / "m")
    assert np.array_equal(loaded.predict(ROWS), model.predict(ROWS))
    pd.testing.assert_frame_equal(loaded.clusters_, model.clusters_)
    for array in read_model(tmp_path / "m").model.to_state().arrays.values():
        assert not np.isin(array, ROWS).any()
    labels = loaded.partial_fit(ROWS[3000:]).predict(ROWS)
    assert radii(ROWS, labels).max() <= 3
    assert np.mean(labels[TRUTH >= 0] >= 0) > 0.99


def test_cells_grow_to_fit_in_memory():
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    labels = CFPlus(max_radius=1, n_clusters=3, max_microclusters=9000).fit_predict(rows)
    assert 0.8 < radii(rows, labels).max() <= 1
    with pytest.raises(CoveyError, match="max_microclusters=50 "):
        CFPlus(max_radius=1, max_microclusters=50).fit(rows)


def test_suggest_varies_the_radius():
    found = covey.suggest(ROWS, max_radius=2, n_clusters=5)
    assert found.chosen == {"max_radius": 2}
    assert found.table.max_radius.tolist() == pytest.approx(np.geomspace(0.5, 8, 9))
    assert found.table.noise_share.is_monotonic_decreasing


@pytest.mark.parametrize(
    "params", [{"max_radius": 0}, {"max_radius": "auto"}, {"assign_all": True}, {"min_samples": 4}]
)
def test_what_cannot_go_with_hotspots(params):
    with pytest.raises(CoveyError, match=next(iter(params))):
        CFPlus(**{"max_radius": 1} | params).fit(ROWS)
