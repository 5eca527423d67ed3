import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from covey.core.errors import CoveyError
from covey.core.metrics import embed
from covey.core.model import State
from covey.jit.threads import use_threads
from covey.neighbors.shared import count_shared
from covey.snn.fit import cluster
from covey.snn.model import SNNModel
from covey.snn.params import SNNParams
from covey.snn.steps import Links, paper_groups
from tests.awkward import KINDS, awkward, random_rows, random_settings
from tests.naive import snn as naive
from tests.support import SEEDS


def assert_as_naive(rows, settings, metric="euclidean"):
    fit = cluster(rows, SNNParams(**settings, metric=metric))
    labels, core = naive.snn(embed(rows, metric), **settings)
    assert_array_equal(fit.labels, labels)
    assert_array_equal(fit.core, core)
    assert_array_equal(fit.model.predict(rows), labels)
    assert_array_equal(fit.table.sizes, np.bincount(labels[labels >= 0]))


@pytest.mark.parametrize("columns", [1, 2, 3, 8, 20, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_labels_equal_the_naive_twin(kind, columns):
    random = np.random.default_rng([columns, len(kind)])
    for size in (1, 2, 7, 40, 300):
        points = awkward(kind, size, columns, seed=size)
        rows = points[(size * random.random(size * 3 // 2) ** 2).astype(int)]
        assert_as_naive(rows, random_settings(random))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_cases_equal_the_naive_twin(seed):
    random = np.random.default_rng(seed)
    rows, settings = random_rows(random), random_settings(random)
    fit = cluster(rows[::2], SNNParams(**settings | {"assign_all": False}))
    expected = naive.predict(rows[::2], fit.labels, settings["n_neighbors"], rows)
    assert_array_equal(fit.model.predict(rows), expected)
    assert_as_naive(rows, settings)


@pytest.mark.parametrize(("metric", "columns"), [("cosine", 3), ("cosine", 30), ("geo", 2)])
def test_other_metrics(metric, columns):
    random = np.random.default_rng(columns)
    for _ in range(4):
        assert_as_naive(awkward("rounded", 300, columns), random_settings(random), metric)


def test_lists_too_long_for_one_byte():
    settings = {"n_neighbors": 200, "min_shared": 170, "min_density": 60}
    assert_as_naive(awkward("uniform", 450, 2), settings)


def test_negative_zero_is_zero():
    rows = np.array([[0.0, 1], [-0.0, 1], [5, 5], [9, 9]])
    assert len(cluster(rows, SNNParams(1, 0, 0)).model.tree.points) == 3


@pytest.mark.parametrize(("columns", "size"), [(2, 300_000), (20, 5_000)])
def test_row_order_and_threads_change_nothing(columns, size):
    rows, params = (awkward("blobs", size, columns) * 60).round(), SNNParams(12, 2, 4)
    order = np.random.default_rng(0).permutation(size)
    with use_threads(1):
        expected = cluster(rows, params).labels
    with use_threads(3):
        assert_array_equal(cluster(rows[order], params).labels, expected[order])
    assert expected.max() > 0


def test_components_join_across_tasks():
    size = 400_000  # a chain, with one weak link
    neighbors = np.clip(np.arange(size)[:, None] + np.tile([-1, 1], 10), 0, size - 1)
    shared = np.ones(neighbors.shape, np.int8)
    shared[299_999, 1::2] = shared[300_000, ::2] = 0
    links = Links(neighbors.astype(np.int32), shared, 1)
    _, parents = paper_groups(links, np.ones(size, bool), np.ones(size, np.int64), 1)
    assert_array_equal(parents, np.where(np.arange(size) < 300_000, 0, 300_000))


def test_shared_counts_of_a_part_equal_those_of_the_whole():
    lists = naive.nearest_others(awkward("blobs", 200, 2), 9)[0].astype(np.int32)
    whole = count_shared(lists)
    assert_array_equal(count_shared(lists, 50), whole[:50])
    assert_array_equal(count_shared(lists[:90], 50, 200), np.where(lists < 90, whole, -1)[:50])


@pytest.mark.parametrize("columns", [2, 20])
def test_predict_equals_the_naive_twin(columns):
    rows = awkward("rounded", 900, columns)
    fitted, queries = rows[:500], rows[500:] * 1.1
    fit = cluster(fitted, SNNParams(10, 3, 3))
    expected = naive.predict(fitted, fit.labels, 10, queries)
    assert_array_equal(fit.model.predict(queries), expected)
    assert [fit.model.predict(query[None])[0] for query in queries[:20]] == list(expected[:20])
    assert fit.model.predict(queries[:1] + 1e6) == [-1]


@pytest.mark.parametrize("columns", [2, 20])
def test_state_round_trip(columns):
    rows = awkward("float32", 400, columns)
    fit = cluster(rows, SNNParams(np.int64(10), 3, 3))
    values, arrays = fit.model.to_state()
    assert_array_equal(SNNModel.from_state(State(values, arrays)).predict(rows), fit.labels)
    for damaged in (
        State({}, arrays),
        State(values, {**arrays, "leaves": arrays["leaves"][1:]}),
        State(values, {**arrays, "points": arrays["points"] * np.nan}),
    ):
        with pytest.raises(CoveyError, match=r"not whole|not match"):
            SNNModel.from_state(damaged)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("chameleon_t4_8k", (20, 7, 14)),
        ("chameleon_t7_10k", (40, 20, 22)),
        ("complex9", (30, 13, 18)),
    ],
)
def test_agrees_with_r(shared_data, name, settings):
    rows = pd.read_parquet(shared_data / f"shapes/{name}.parquet").drop(columns="label").to_numpy()
    stem = "_".join(map(str, settings))
    reference = pd.read_parquet(shared_data / f"reference/snn_{name}_{stem}.parquet")
    fit = cluster(rows, SNNParams(*settings))
    assert_array_equal(fit.core, reference["core"])
    assert_array_equal(fit.labels < 0, reference["cluster"] < 0)
    assert adjusted_rand_score(fit.labels[fit.core], reference["cluster"][fit.core]) == 1


def test_the_papers_parameters_recover_complex9(shared_data):
    frame = pd.read_parquet(shared_data / "shapes/complex9.parquet")
    fit = cluster(frame.drop(columns="label").to_numpy(), SNNParams(30, 13, 18))
    assert fit.model.n_clusters == 9
    assert adjusted_rand_score(frame["label"], fit.labels) == 1
