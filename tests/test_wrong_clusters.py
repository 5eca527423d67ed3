"""Inputs on which a density method is prone to give wrong clusters, each in a few sizes."""

from functools import reduce

import numpy as np
import pytest

from benchmarks.families.stress import gaussians, grid, rings, scanned_sheets
from benchmarks.quality import MAPS, read_map
from covey import SNN, CFPlus
from covey.datasets import Pattern
from covey.scores import adjusted_rand_index
from tests.support import same_partition

both_methods = pytest.mark.parametrize("method", [CFPlus, SNN])
METRES_PER_DEGREE = 111_195
# These miss the aim of 0.9, as the manual's table of steadiness says.
UNSTEADY = {
    ("uber_nyc_2014_04_to_06", "SNN()"),
    ("avon_somerset_crime_2025", "CFPlus(T)"),
    ("geonames_cities500", "SNN()"),
}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def score(truth, labels):
    return adjusted_rand_index(truth, labels, noise="alone")


@both_methods
@pytest.mark.parametrize(
    ("n_blobs", "size", "n_even", "sides"),
    [(5, 200, 10_000, (100, 100)), (12, 500, 60_000, (300, 100)), (4, 150, 8_000, (40, 40, 40))],
)
def test_a_heavy_background_is_noise(method, n_blobs, size, n_even, sides, random):
    places = grid(n_blobs, 1, len(sides))
    centers = (places + random.uniform(0.8, 1.2, places.shape)) / (places.max() + 2) * sides
    rows, truth = gaussians(random, centers, size, 0.7)
    model = method().fit(np.r_[rows, random.random((n_even, len(sides))) * sides])
    assert model.n_clusters_ == n_blobs
    assert score(truth, model.labels_[: len(rows)]) > 0.85
    assert np.mean(model.labels_[len(rows) :] == -1) > 0.97


@pytest.mark.parametrize("threshold", [1.5, 2.0, 3.0])
def test_a_chain_of_few_links_is_one_cluster(threshold, random):
    places = np.cumsum(random.uniform(0.7, 1.3, 2_000))
    assert not CFPlus(threshold).fit_predict(np.c_[places, np.sin(places / 9)]).any()


@pytest.mark.parametrize("columns", [4, 6])
def test_wide_balls_are_no_background_for_narrow_ones(columns):
    rows, truth = Pattern("random", n_columns=columns, n_rows=400_000).generate()
    assert score(truth, CFPlus().fit_predict(rows)) > 0.95


@both_methods
@pytest.mark.parametrize("size", [1_500, 10_000])
def test_the_sparse_parts_of_a_scan_are_no_background(method, size, random):
    rows, truth = scanned_sheets(random, size)
    assert score(truth, method().fit_predict(rows)) > 0.95


@both_methods
@pytest.mark.parametrize(
    "shape",
    [(300, 1), (300, 2), (300, 20), (3_000, 1), (3_000, 3), (3_000, 8), (20_000, 5), (50_000, 1),
     (300_000, 2)],
    ids=str,
)  # fmt: skip
def test_even_rows_are_at_most_one_cluster(method, shape, random):
    assert method().fit(random.random(shape)).n_clusters_ <= 1


@pytest.mark.parametrize(
    ("model", "days", "fixes"),
    [
        (CFPlus(50, min_samples=400), 20, (60, 120, 200, 400, 600)),
        (CFPlus(50, min_samples=200), 10, (600, 60, 60, 300)),
        (SNN(), 20, (60, 120, 200, 400, 600)),
        (SNN(), 10, (600, 60, 60, 300)),
    ],
    ids=str,
)
def test_stops_on_a_route_are_clusters_and_the_route_is_noise(model, days, fixes, random):
    turns = random.uniform(-1, 1, len(fixes))
    stops = np.cumsum(2_000 * np.c_[np.cos(turns), np.sin(turns)], axis=0)
    legs = np.linspace(stops[:-1], stops[1:], 2_000 // 25).reshape(-1, 2)
    rows, truth = gaussians(random, stops, days * np.array(fixes), 10)
    metres = np.r_[rows, random.normal(np.tile(legs, (days, 1)), 10)]
    degrees = metres / METRES_PER_DEGREE * [1, 2] + [60, 10]
    labels = model.set_params(metric="geo").fit_predict(degrees)
    assert model.n_clusters_ == len(stops)
    assert score(truth, labels[: len(rows)]) > 0.95
    to_a_stop = np.linalg.norm(metres[:, None] - stops, axis=2).min(axis=1)
    assert to_a_stop[labels >= 0].max() < 150


@both_methods
@pytest.mark.parametrize(
    ("count", "size", "columns"), [(5_000, 54, 3), (2_000, 50, 16), (1_000, 25, 4), (10_000, 30, 2)]
)
def test_thousands_of_clusters_are_found(method, count, size, columns, random):
    centers = grid(count, 10) if columns == 2 else random.uniform(0, 1_000, (count, columns))
    rows, truth = gaussians(random, centers, size)
    model = method().fit(rows)
    assert model.n_clusters_ == pytest.approx(count, rel=0.03)
    assert score(truth, model.labels_) > 0.95


@both_methods
@pytest.mark.parametrize("n_rows", [6_000, 8_000, 11_900, 12_100, 16_300, 16_500, 40_000])
def test_no_cliff_in_size(method, n_rows, random):
    rows, truth = gaussians(random, grid(500, 15), np.bincount(np.arange(n_rows) % 500))
    model = method().fit(rows)
    assert model.n_clusters_ == 500
    assert score(truth, model.labels_) > 0.97


@both_methods
@pytest.mark.parametrize(("n_rows", "extra"), [(100_000, (0, 2, 8)), (5_000, (0, 1, 2, 3, 5, 8))])
def test_no_cliff_in_columns(method, n_rows, extra, random):
    rows, truth = rings(random, n_rows, 0.05)
    for n_constant in extra:
        model = method().fit(np.c_[rows, np.full((n_rows, n_constant), 7.0)])
        assert (n_constant, model.n_clusters_) == (n_constant, 2)
        assert score(truth, model.labels_) > 0.97


@both_methods
@pytest.mark.parametrize(
    ("size", "rare", "columns"), [(90_000, 100, 2), (10_000, 40, 2), (30_000, 100, 3)]
)
def test_a_rare_cluster_is_found(method, size, rare, columns, random):
    centers = np.pad([[0, 0], [30, 0], [0, 30], [8, 0]], [(0, 0), (0, columns - 2)])
    rows, truth = gaussians(random, centers, [size, size, size, rare], [1, 1, 1, 0.2])
    model = method().fit(rows)
    assert model.n_clusters_ == 4
    assert np.mean(model.labels_[truth == 3] == 3) > 0.9
    assert score(truth, model.labels_) > 0.95


@both_methods
@pytest.mark.parametrize("n_rows", [8, 13, 24, 40])
def test_a_far_row_is_noise(method, n_rows, random):
    labels = method().fit_predict(np.r_[random.normal(0, 0.01, (n_rows, 4)), np.full((1, 4), 3)])
    assert labels[-1] == -1
    assert np.mean(labels[:-1] == 0) > 0.7


@both_methods
@pytest.mark.parametrize(("count", "n_rows", "columns"), [(60, 40_000, 2), (25, 8_000, 5)])
def test_shuffling_changes_little(method, count, n_rows, columns, random):
    sizes = random.multinomial(n_rows, random.dirichlet(np.full(count, 1.5)))
    centers = random.uniform(0, 150 if columns == 2 else 30, (count, columns))
    rows, truth = gaussians(random, centers, sizes, random.uniform(0.4, 2.5, count))
    labels = method().fit_predict(rows)
    assert score(truth, labels) > 0.8
    for order in random.permutation(n_rows), np.argsort(rows[:, 0]), np.argsort(truth):
        assert score(labels[order], method().fit_predict(rows[order])) > 0.98


@pytest.mark.parametrize("kind", ["CFPlus(T)", "CFPlus()", "SNN()"])
@pytest.mark.parametrize("name", MAPS)
@pytest.mark.usefixtures("shared_data")
def test_a_few_rows_fewer_leave_a_map_as_it_was(name, kind, random, request):
    model = {"CFPlus(T)": CFPlus(MAPS[name]), "CFPlus()": CFPlus(), "SNN()": SNN()}[kind]
    rows = read_map(name)
    labels = model.set_params(metric="geo").fit_predict(rows)
    assert model.n_clusters_ >= 10
    assert np.mean(labels == 0) <= 0.6
    if (name, kind) in UNSTEADY:
        request.applymarker(pytest.mark.xfail(reason="It agrees at 0.8 to 0.9."))
    subsets = random.random((2, len(rows))) > [[0.01], [0.05]]
    assert np.mean([score(labels[kept], model.fit_predict(rows[kept])) for kept in subsets]) > 0.9


@both_methods
@pytest.mark.parametrize(
    ("places", "copies", "columns"), [(4_000, 5, 2), (800, 40, 2), (4_000, 3, 5)]
)
def test_repeated_rows_make_no_more_clusters(method, places, copies, columns, random):
    rows, truth = gaussians(random, grid(4, 30, columns), places // 4)
    order = random.permutation(places * copies) % places
    model = method().fit(rows[order])
    assert model.n_clusters_ == 4
    assert score(truth[order], model.labels_) > 0.95


@pytest.mark.parametrize(("count", "size", "step"), [(25, 400, 10), (9, 20_000, 8), (25, 3_000, 8)])
def test_merged_automatic_models_keep_their_clusters(count, size, step, random):
    rows, truth = gaussians(random, grid(count, step), size)
    merged = reduce(CFPlus.merge, (CFPlus().fit(rows[truth == blob]) for blob in range(count)))
    assert merged.n_clusters_ == count
    assert score(truth, merged.predict(rows)) > 0.95


@pytest.mark.parametrize("params", [{}, {"valley": 0}, {"valley": 0, "min_samples": 3}], ids=str)
@pytest.mark.parametrize(("side", "columns", "step"), [(12, 2, 1), (40, 2, 0.25), (6, 3, 10)])
def test_rows_exactly_the_threshold_apart_are_linked(side, columns, step, params):
    patch = grid(side**columns, step, columns)
    labels = CFPlus(step, **params).fit_predict(np.r_[patch, patch + step * (side + 5)])
    assert same_partition(labels, np.repeat([0, 1], len(patch)))


@pytest.mark.parametrize("params", [{}, {"valley": 0}], ids=str)
@pytest.mark.parametrize("columns", [1, 2, 3])
def test_a_gap_of_three_thresholds_separates_full_boxes(columns, params, random):
    box, threshold = random.random((30_000, columns)), 0.15
    for shift in random.random(3):
        far = box + np.eye(columns)[0] * (1 + 3 * threshold)
        labels = CFPlus(threshold, **params).fit_predict(np.r_[box, far] + shift)
        assert same_partition(labels, np.repeat([0, 1], len(box)))


@pytest.mark.parametrize("params", [{}, {"valley": 0}], ids=str)
@pytest.mark.parametrize("first", [900, 900.5, 900.001])
def test_a_fraction_in_a_weight_changes_nothing(first, params):
    model = CFPlus(1.0, min_cluster_size=1_000, **params)
    rows, weights = [[0], [0.8], [10], [10.8], [20]], [first, 800, 700, 600, 0.5]
    assert model.fit_predict(rows, sample_weight=weights).tolist() == [0, 0, 1, 1, -1]
