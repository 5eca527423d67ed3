"""Inputs that break other clustering tools."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import covey


def snn(**options):
    return covey.SNN(20, 7, 8, **options)


def three_blobs(columns=2):
    noise = np.random.default_rng(0).normal(size=(600, columns))
    return np.round(noise * 64) / 64 + np.repeat([0, 20, 40], [300, 200, 100])[:, None]


def peak_bytes(run):
    run()
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@parametrize_with_checks([covey.SNN(), covey.SNN(10, 4, 4, assign_all=True)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_fitted_attributes():
    rows = three_blobs()
    model = snn(assign_all=True).fit(rows)
    assert_array_equal(model.labels_, np.repeat([0, 1, 2], [300, 200, 100]))
    assert (model.n_clusters_, model.n_neighbors_, model.min_density_) == (3, 20, 8)
    assert model.clusters_["size"].tolist() == [300, 200, 100]
    assert 300 < len(model.core_sample_indices_) < 600
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict([[99, 99], [-9, -9]]), [2, 0])


@pytest.mark.parametrize("columns", [2, 30])
@pytest.mark.parametrize(("shift", "dtype"), [(1e8, "f8"), (1.7e9, "f8"), (2e5, "f4")])
def test_cancellation(columns, shift, dtype):
    rows = three_blobs(columns)  # in steps of 1/64, which every one of these holds exactly
    assert_array_equal(snn().fit_predict((rows + shift).astype(dtype)), snn().fit_predict(rows))


def test_few_rows_many_times():
    rows = np.repeat(np.random.default_rng(0).random((3, 50)), 200, axis=0)
    assert np.bincount(snn().fit_predict(rows)).tolist() == [200, 200, 200]


def test_narrow_types():
    assert snn().fit(np.ones((300, 8), "u1")).table_.sizes.tolist() == [300]


def test_a_pile_is_one_cluster_in_linear_memory():
    rows = np.vstack([np.zeros((50_000, 2)), three_blobs() + 10])
    assert peak_bytes(lambda: snn().fit(rows)) < 100 * len(rows)
    assert_array_equal(snn().fit_predict(rows) == 0, np.arange(len(rows)) < 50_000)


def test_a_tight_crowd_takes_linear_memory():
    rows = np.random.default_rng(0).random((200_000, 2)) * 0.001
    assert peak_bytes(lambda: snn(n_jobs=2).fit(rows)) < 300 * len(rows)


def test_float32_is_not_copied_whole_to_float64():
    rows = np.random.default_rng(0).random((24_000, 400), np.float32)
    rows[:, 0] = np.arange(len(rows))
    assert peak_bytes(lambda: snn(n_jobs=1).fit(rows)) < 1.6 * rows.nbytes


def test_cosine_keeps_one_copy_of_wide_rows():
    rows = np.random.default_rng(0).random((12_000, 400)) * 0.01
    rows[:, 0] = np.linspace(0, 9, len(rows))
    assert peak_bytes(lambda: snn(metric="cosine", n_jobs=1).fit(rows)) < 1.6 * rows.nbytes


def test_huge_lists_are_refused_before_the_search(monkeypatch):
    rows = np.random.default_rng(0).random((40_000, 2))
    monkeypatch.setattr("covey.neighbors.graph.search_own", lambda *_: pytest.fail("searched"))
    monkeypatch.setattr("covey.neighbors.limits.free_bytes", lambda: 10**9)
    for k, message in (10**9, "at most 32,767"), (10_000, "needs 2.4 GB for 40,000 points"):
        with pytest.raises(covey.CoveyError, match=message):
            covey.SNN(k).fit(rows)
        with pytest.raises(covey.CoveyError, match=message):
            covey.neighbor_graph(rows, k)


def test_ties_on_a_grid():
    grid, random = np.indices((6, 6)).reshape(2, -1).T, np.random.default_rng(0)
    expected = covey.SNN(3, 0, 2).fit_predict(grid)
    for order in (random.permutation(36) for _ in range(10)):
        assert_array_equal(covey.SNN(3, 0, 2).fit_predict(grid[order]), expected[order])


@pytest.mark.parametrize("size", [1, 2, 20, 21])
def test_tiny_inputs_with_a_constant_column(size):
    rows = np.column_stack([np.arange(size), np.ones(size)])
    for model in snn(), covey.SNN():
        assert_array_equal(model.fit(rows).predict(rows), model.labels_)
    assert set(covey.SNN(20, 0, 0).fit_predict(rows)) == {0}


def test_no_rows():
    with pytest.raises(ValueError, match="0 sample"):
        snn().fit(np.empty((0, 2)))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_not_finite(value):
    rows = three_blobs()
    model = snn().fit(rows)
    rows[77, 1] = value
    for call in snn().fit, model.predict:
        with pytest.raises(covey.CoveyError, match="Row 77"):
            call(rows)
    with pytest.raises(covey.CoveyError, match="min_shared"):
        covey.SNN(min_shared=value).fit(three_blobs())


@pytest.mark.parametrize("columns", [2, 30])
def test_one_wild_row(columns):
    rows = three_blobs(columns)
    labels = snn().fit_predict(np.vstack([rows, np.full(columns, 1e30)]))
    assert_array_equal(labels, [*snn().fit_predict(rows), -1])


@pytest.mark.parametrize("center", [(0, 180), (90, 0)])
def test_antimeridian_and_pole(center):
    east, north = three_blobs()[:300].T * 1e-4
    if center[0]:
        rows = np.column_stack([90 - np.hypot(east, north), np.degrees(np.arctan2(east, north))])
    else:
        rows = np.column_stack([north, (east + 360) % 360 - 180])
    model = snn(metric="geo").fit(rows)
    axis = int(np.argmax(center))
    assert model.n_clusters_ == 1
    assert abs(model.table_.centers[0, axis]) == pytest.approx(center[axis], abs=1e-3)


@pytest.mark.parametrize("columns", [2, 30])
@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
        lambda rows: np.frombuffer(rows.tobytes()).reshape(rows.shape),
        lambda rows: rows.astype(">f8"),
        pd.DataFrame,
        pl.DataFrame,
        lambda rows: pa.table({f"x{index}": column for index, column in enumerate(rows.T)}),
        np.ndarray.tolist,
    ],
)
def test_array_layout(columns, arrange):
    rows = three_blobs(columns)
    model = snn().fit(arrange(rows))
    assert_array_equal(model.labels_, snn().fit_predict(rows))
    assert_array_equal(model.predict(arrange(rows)), model.labels_)
    assert_array_equal(rows, three_blobs(columns))


def test_the_model_keeps_its_own_copy_of_the_rows():
    rows = three_blobs()
    model = snn().fit(rows)
    rows[:] = 0
    assert_array_equal(model.predict(three_blobs()), model.labels_)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forks_and_threads():
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    expected = snn().fit_predict(rows)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert_array_equal(child.apply_async(snn().fit_predict, [rows]).get(60), expected)
    with ThreadPoolExecutor(2) as threads:
        for labels in threads.map(lambda _: snn().fit_predict(rows), range(2)):
            assert_array_equal(labels, expected)


def test_skew_in_many_columns():
    rows = np.vstack([np.ones((1800, 64)), three_blobs(64)[:200] + 9])
    assert_array_equal(snn().fit_predict(rows) == 0, np.arange(2000) < 1800)


def test_identical_calls_share_a_label(shared_data):
    frame = pd.read_parquet(shared_data / "geo/montgomery_911.parquet")
    places = frame[["lat", "lon"]]
    model = snn(metric="geo").fit(places)
    assert len(places.assign(label=model.labels_).drop_duplicates()) == 14_611
    assert_array_equal(model.predict(places), model.labels_)
