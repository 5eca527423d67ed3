"""Inputs that break other clustering tools."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from covey import CFPlus, CoveyError
from covey.datasets import Pattern
from covey.scores import adjusted_rand_index, inverse_purity, purity
from tests.support import same_partition


def three_blobs(n_columns=2, n_rows=900):
    random = np.random.default_rng(0)
    truth = np.arange(n_rows) % 3
    return random.uniform(-1, 1, (n_rows, n_columns)) + 20.0 * truth[:, None], truth


def exact(threshold, **params):
    return CFPlus(threshold, min_cluster_size=1, **params)


@parametrize_with_checks([CFPlus()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_heavy_microcluster_does_not_swallow_a_far_row():
    assert exact(1).fit_predict(np.r_[np.zeros(1000), 30][:, None]).tolist() == [0] * 1000 + [1]


@pytest.mark.parametrize("threshold", [2.0, "auto"])
@pytest.mark.parametrize("n_columns", [2, 5])
@pytest.mark.parametrize(("shift", "dtype"), [(1e8, "f8"), (4e5, "f4"), (1.7e9, "f8")])
def test_a_shift_cancels_nothing(shift, dtype, n_columns, threshold):
    rows, truth = three_blobs(n_columns)
    assert same_partition(CFPlus(threshold).fit_predict((rows + shift).astype(dtype)), truth)


def test_a_dense_road_is_linked_from_end_to_end():
    turns = np.random.default_rng(0).random(200_000) * 300
    rows = 3 * turns[:, None] * np.c_[np.cos(turns / 8), np.sin(turns / 8)]
    assert CFPlus(5.0, valley=0).fit(rows).n_clusters_ == 1


def test_piles_in_tiny_nodes():
    rows = np.repeat(np.random.default_rng(0).random((3, 50)), 200, axis=0)
    model = exact(1e-5, branching_factor=5, leaf_size=5).fit(rows)
    assert model.clusters_["size"].tolist() == [200] * 3


def test_a_deep_tree_pickles_and_resumes():
    rows = np.arange(5000.0)[:, None]
    model = pickle.loads(pickle.dumps(exact(0.1, branching_factor=3, leaf_size=3).fit(rows)))
    assert np.array_equal(model.predict(rows), np.arange(5000))
    assert model.partial_fit(rows + 5000).n_clusters_ == 10_000


def test_narrow_types_and_huge_weights_total_exactly():
    assert exact(1).fit(np.ones((300, 8), "u1")).microclusters_.weights.tolist() == [300]
    model = exact(1).fit([[0], [0]], sample_weight=np.full(2, 2**31, "u4"))
    assert model.clusters_["size"].tolist() == [2**32]


@pytest.mark.parametrize("n_columns", [2, 6])
def test_rows_all_within_the_threshold_take_little_room(n_columns):
    model = exact(1).fit(np.random.default_rng(0).random((200_000, n_columns)) / 1000)
    assert (model.n_clusters_, len(model.microclusters_.weights)) == (1, 1)


@pytest.mark.parametrize("threshold", [0.5, "auto"])
def test_a_pile_is_one_cluster(threshold):
    rows = np.r_[np.zeros((50_000, 2)), np.random.default_rng(0).normal(10, 1, (2000, 2))]
    labels = CFPlus(threshold).fit_predict(rows)
    assert (labels[:50_000] == 0).all()
    assert np.mean(labels[50_000:] == 1) > 0.97


def test_rounded_gaussians_need_no_parameters():
    truth = np.arange(200_000) % 2
    rows = np.random.default_rng(0).normal(size=(200_000, 2)) + np.c_[6.0 * truth, 0 * truth]
    model = CFPlus().fit(np.round(rows * 3) / 3)
    assert model.n_clusters_ == 2
    assert adjusted_rand_index(truth, model.labels_) > 0.98


@pytest.mark.parametrize("threshold", [0.5, "auto"])
def test_weights_that_are_shares_change_nothing(threshold):
    rows, _ = Pattern("grid", n_clusters=9, n_rows=9000, shape="gaussian").generate()
    shares = CFPlus(threshold).fit_predict(rows, sample_weight=np.full(len(rows), 1 / len(rows)))
    assert np.array_equal(shares, CFPlus(threshold).fit_predict(rows))


@pytest.mark.parametrize("n_columns", [2, 5])
def test_whole_weights_are_copies(n_columns):
    random = np.random.default_rng(0)
    rows, copies = random.normal(0, 3, (300, n_columns)), random.integers(0, 9, 300)
    weighted = CFPlus(0.3 * n_columns).fit(rows, sample_weight=copies)
    repeated = CFPlus(0.3 * n_columns).fit(np.repeat(rows, copies, axis=0))
    assert np.array_equal(weighted.labels_, repeated.predict(rows))
    assert weighted.clusters_["size"].equals(repeated.clusters_["size"])


@pytest.mark.parametrize("rows", [[[1.0, 2]], np.ones((9, 3)), np.zeros((9, 7)), [[0, 1], [0, 2]]])
def test_tiny_and_constant_inputs_have_a_result(rows):
    assert (exact("auto").fit_predict(rows) >= 0).all()


def test_no_rows_is_an_error():
    with pytest.raises(ValueError, match="0 sample"):
        CFPlus().fit(np.empty((0, 2)))


@pytest.mark.parametrize("threshold", [1.0, "auto"])
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "a value")]
)
def test_an_unusable_row_is_named(value, word, threshold):
    rows = np.zeros((600_000, 2))
    rows[590_001, 1] = value
    for call in (
        CFPlus(threshold).fit,
        CFPlus(threshold).partial_fit,
        CFPlus(1).fit(rows[:9]).predict,
    ):
        with pytest.raises(CoveyError, match=f"Row 590001 holds {word}"):
            call(rows)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("threshold", value) for value in (0, -1, np.nan, np.inf, "100 furlongs", None, True)],
        *[("valley", value) for value in (-0.1, 1.5, np.nan)],
        ("min_cluster_size", 0),
        ("n_clusters", 2.5),
        ("branching_factor", 1),
        ("leaf_size", 1),
        ("max_microclusters", 0),
        ("metric", "manhattan"),
        ("assign_all", "yes"),
        ("n_jobs", 0),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(CoveyError, match=name):
        CFPlus(**{name: value}).fit(np.zeros((9, 2)))


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1], [0, 0]])
def test_bad_weights_are_named(weights):
    with pytest.raises(CoveyError, match=r"sample.weight"):
        CFPlus().fit([[0], [1]], sample_weight=weights)


@pytest.mark.parametrize("threshold", [2.0, "auto"])
@pytest.mark.parametrize("n_columns", [2, 5])
def test_one_wild_row_is_noise(n_columns, threshold):
    rows, truth = three_blobs(n_columns)
    labels = CFPlus(threshold).fit_predict(np.r_[np.full((1, n_columns), 1e30), rows])
    assert same_partition(labels, np.r_[-1, truth])


def test_geo_distances_are_metres_and_columns_are_not_swapped():
    frame = pd.DataFrame({"lat": [60.0, 60.0], "lon": [10, 10.001]})
    assert [exact(metres, metric="geo").fit(frame).n_clusters_ for metres in (55, 57)] == [2, 1]
    assert exact(57, metric="geo").fit(frame[["lon", "lat"]]).n_clusters_ == 1
    with pytest.raises(CoveyError, match=r"Row 0 .* latitude"):
        exact(57, metric="geo").fit([[120, 30]])


def test_the_antimeridian_and_the_poles_have_no_seam():
    table = exact(50, metric="geo").fit([[0, 179.9999], [0, -179.9999]]).clusters_
    assert abs(table["center_lon"]).tolist() == pytest.approx([180])
    assert table["radius"].tolist() == pytest.approx([11.1], abs=0.1)
    assert exact(50, metric="geo").fit([[89.9999, 0], [89.9999, 170], [90, 5]]).n_clusters_ == 1


@pytest.mark.parametrize("n_columns", [2, 20])
def test_cosine_ignores_length(n_columns):
    random = np.random.default_rng(0)
    truth = np.arange(300) % 2
    rows = np.eye(n_columns)[truth] + random.normal(0, 0.02, (300, n_columns))
    rows *= 10.0 ** random.uniform(-9, 9, (300, 1))
    assert same_partition(CFPlus(0.02, metric="cosine").fit_predict(rows), truth)


def test_any_layout_gives_the_same_labels_and_is_untouched():
    rows, _ = three_blobs()
    frozen = rows.copy()
    frozen.flags.writeable = False
    columns = {"x": rows[:, 0], "y": rows[:, 1]}
    forms = [np.asfortranarray(rows), np.repeat(rows, 2, axis=1)[:, ::2], frozen, rows.tolist()]
    expected = CFPlus(0.1).fit_predict(rows)
    for form in [*forms, pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]:
        assert np.array_equal(CFPlus(0.1).fit_predict(form), expected)
    assert np.array_equal(rows, frozen)


def fit_many_rows(n_jobs=None, n_columns=2):
    rows = np.random.default_rng(0).normal(size=(1_200_000 // (n_columns - 1), n_columns))
    return CFPlus(0.02 * n_columns**2, valley=0.99, n_jobs=n_jobs).fit_predict(rows)


@pytest.mark.parametrize("n_columns", [2, 6])
def test_the_thread_count_changes_no_label(n_columns):
    assert np.array_equal(fit_many_rows(1, n_columns), fit_many_rows(3, n_columns))


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_forks_and_concurrent_callers_finish():
    expected = fit_many_rows()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(fit_many_rows).get(120), expected)
    with ThreadPoolExecutor(2) as threads:
        assert all(np.array_equal(found, expected) for found in threads.map(fit_many_rows, [2, 2]))


@pytest.mark.parametrize("n_columns", [2, 5])
def test_max_microclusters_fails_a_given_threshold_and_grows_an_automatic_one(n_columns):
    rows, _ = three_blobs(n_columns)
    with pytest.raises(CoveyError, match="max_microclusters=4 "):
        CFPlus(0.1, max_microclusters=4).fit(rows)
    assert len(CFPlus(max_microclusters=4).fit(rows).microclusters_.weights) <= 4


@pytest.mark.parametrize("threshold", [0.25, 0.5, 1])
@pytest.mark.parametrize(("shape", "least"), [("disc", 0.99), ("gaussian", 0.98)])
def test_the_papers_grid(shape, least, threshold):
    rows, truth = Pattern("grid", shape=shape).generate()
    labels = CFPlus(threshold).fit_predict(rows)
    assert min(purity(truth, labels), inverse_purity(truth, labels)) >= least
