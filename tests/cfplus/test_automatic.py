import numpy as np
import pandas as pd
import pytest

from covey import CFPlus, CoveyError
from covey.datasets import Pattern, blobs
from covey.scores import adjusted_rand_index, inverse_purity, purity
from tests.support import same_partition


@pytest.mark.parametrize("n_rows", [10_000, 300_000, 4_000_000])
@pytest.mark.parametrize("shape", ["disc", "gaussian"])
@pytest.mark.parametrize("layout", ["grid", "sine"])
def test_the_papers_sets(layout, shape, n_rows):
    rows, truth = Pattern(layout, shape=shape, n_rows=n_rows).generate()
    labels = CFPlus().fit_predict(rows)
    assert min(purity(truth, labels), inverse_purity(truth, labels)) >= 0.98


@pytest.mark.parametrize("n_rows", [10_000, 100_000])
@pytest.mark.parametrize("n_columns", [10, 64])
def test_a_hundred_blobs_in_many_columns(n_columns, n_rows):
    rows, truth = blobs(n_rows, n_columns, 100)
    assert adjusted_rand_index(truth, CFPlus().fit_predict(rows)) > 0.99


def test_blobs_that_nearly_touch_in_many_columns():
    random = np.random.default_rng(10)
    truth = random.integers(100, size=100_000)
    rows = random.uniform(-10, 10, (100, 10))[truth] + random.normal(size=(100_000, 10))
    assert adjusted_rand_index(truth, CFPlus().fit_predict(rows)) > 0.98


@pytest.mark.parametrize(
    "shape", [(300, 2), (5000, 2), (300_000, 2), (5000, 1), (3000, 3), (3000, 20)]
)
@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_one_gaussian_or_square_is_one_cluster(draw, shape):
    model = CFPlus().fit(getattr(np.random.default_rng(0), draw)(size=shape))
    assert model.n_clusters_ == 1
    assert np.mean(model.labels_ == 0) > 0.99


@pytest.mark.parametrize(("n_rows", "layout"), [(3000, "random"), (300_000, "sine")])
def test_scale_shift_and_passing_the_threshold_back_change_nothing(n_rows, layout):
    """Beyond the size of the sample, which goes by value, the borders of touching clusters move."""
    rows, _ = Pattern(layout, shape="gaussian", n_clusters=12, n_rows=n_rows).generate()
    model = CFPlus().fit(rows)
    assert np.array_equal(CFPlus(model.threshold_).fit_predict(rows), model.labels_)
    for moved in (rows * 1e-7, rows * 3.3 + [1e4, -7]):
        assert adjusted_rand_index(model.labels_, CFPlus().fit_predict(moved)) > 0.999


@pytest.mark.parametrize("n_columns", [2, 8])
def test_row_order_changes_nothing_in_a_small_input(n_columns):
    rows = np.random.default_rng(0).lognormal(size=(3000, n_columns))
    order = np.argsort(rows[:, 0])
    assert np.array_equal(CFPlus().fit_predict(rows[order]), CFPlus().fit_predict(rows)[order])


def test_sorted_input_does_as_well_in_a_large_one():
    rows, truth = Pattern("grid", shape="gaussian", n_rows=1_000_000).generate()
    order = np.argsort(rows[:, 0])
    assert purity(truth[order], CFPlus().fit_predict(rows[order])) > 0.98


@pytest.mark.parametrize(
    "name",
    [
        "montgomery_911",
        "earthquakes_1965_2016",
        "avon_somerset_crime_2025",
        "uber_nyc_2014_04_to_06",
    ],
)
def test_rows_far_off_change_no_map(shared_data, name):
    rows = pd.read_parquet(shared_data / "geo" / f"{name}.parquet")[["lat", "lon"]].to_numpy()
    labels = CFPlus(metric="geo").fit_predict(rows)
    assert 20 < labels.max() < len(rows) / 100
    assert np.mean(labels == 0) <= 0.6
    with_far = CFPlus(metric="geo").fit_predict(np.r_[[[-70, 100], [-85, -20]], rows])
    assert adjusted_rand_index(labels, with_far[2:]) > 0.99


@pytest.mark.parametrize("n_rows", [5000, 20_000, 100_000])
@pytest.mark.parametrize("n_rings", [1, 3])
def test_thin_rings_are_not_cut_at_chance_gaps(n_rings, n_rows):
    angles, truth = (
        np.random.default_rng(0).uniform(0, 2 * np.pi, n_rows),
        np.arange(n_rows) % n_rings,
    )
    rows = np.c_[np.cos(angles), np.sin(angles)] * (1 + truth[:, None])
    assert same_partition(CFPlus().fit_predict(rows), truth)


@pytest.mark.parametrize("n_clusters", [10, 100])
def test_clusters_of_five_rows_are_found(n_clusters):
    truth = np.arange(5 * n_clusters) % n_clusters
    rows = 20 * np.c_[truth % 10, truth // 10] + np.random.default_rng(0).normal(
        size=(len(truth), 2)
    )
    assert same_partition(CFPlus().fit_predict(rows), truth)


@pytest.mark.parametrize("threshold", ["auto", 1.0])
@pytest.mark.parametrize("wanted", [1, 2, 4, 9, 30])
def test_n_clusters_gives_that_many(wanted, threshold):
    rows, _ = blobs(3000, 2, 4)
    model = CFPlus(threshold, n_clusters=wanted).fit(rows)
    assert model.n_clusters_ == wanted == len(set(model.labels_) - {-1})
    assert np.mean(model.labels_ == -1) < 0.02


def test_n_clusters_keeps_the_widest_gaps():
    truth = np.arange(2000) % 4
    rows = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    rows[:, 0] += np.array([0, 5, 40, 45])[truth]
    assert same_partition(CFPlus(n_clusters=2).fit_predict(rows), truth // 2)
    assert same_partition(CFPlus(n_clusters=4).fit_predict(rows), truth)


def test_n_clusters_parts_gaussians_that_the_valley_test_would_join():
    truth = np.arange(40_000) % 2
    rows = np.random.default_rng(0).normal(size=(40_000, 2)) + np.c_[3.2 * truth, 0 * truth]
    assert CFPlus(0.4, valley=0.2).fit(rows).clusters_["size"][0] > 39_000
    assert purity(truth, CFPlus(0.4, valley=0.2, n_clusters=2).fit_predict(rows)) > 0.9


def test_more_clusters_than_cells_is_an_error():
    with pytest.raises(CoveyError, match="n_clusters=3"):
        CFPlus(10_000.0, n_clusters=3).fit(blobs(100, 2, 1)[0])
