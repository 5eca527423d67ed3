"""The rows of "Wrong clusters in many columns", and what both methods promise there."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score

import covey
from covey.cli.main import main
from covey.scores import adjusted_rand_index
from tests.support import same_partition
from tests.wide.inputs import blobs, groups


@pytest.fixture(params=[covey.CFPlus, covey.SNN])
def method(request):
    return request.param


@pytest.mark.parametrize(
    ("large", "small", "columns", "lone", "metric"),
    [
        ([200] * 5, 100, 128, 300, "cosine"),
        ([200] * 5, 100, 128, 300, "euclidean"),
        ([200] * 5, 100, 128, 3000, "cosine"),
        ([200] * 5, 100, 64, 300, "cosine"),
        ([500] * 2, 10, 384, 500, "cosine"),
        ([4000] * 3, 200, 96, 600, "cosine"),
    ],
    ids=str,
)
def test_many_small_groups_among_lone_rows(method, large, small, columns, lone, metric):
    rows, truth = groups(large + list(np.arange(small) % 7 + 6), columns, lone)
    assert same_partition(method(metric=metric).fit_predict(rows), truth)


def test_a_rare_cluster_beside_a_large_one(method):
    (rows, truth), r = blobs(19_000, 10, 3, box=30), np.random.default_rng(2)
    rare = rows[::3].mean(axis=0) + 8 * np.eye(10)[0] + r.normal(0, 0.2, (8, 10))
    assert same_partition(method().fit_predict(np.r_[rows, rare]), np.r_[truth, [3] * 8])


@pytest.mark.parametrize("threshold", ["auto", 0.25, 0.35, 0.5])
def test_any_fair_threshold_finds_the_groups(threshold):
    rows, truth = groups([40] * 50)
    assert same_partition(covey.CFPlus(threshold, metric="cosine").fit_predict(rows), truth)


@pytest.mark.parametrize("change", [0, 1e-6])
def test_near_copies_count_as_copies(method, change):
    (rows, truth), r = groups([200] * 6, 64), np.random.default_rng(1)
    taken = np.arange(len(rows)).repeat(r.integers(1, 151, len(rows)))
    rows = rows[taken] + r.normal(0, change, (len(taken), 64))
    model = method(metric="cosine").fit(rows)
    assert same_partition(model.labels_, truth[taken])
    assert_array_equal(model.predict(rows), model.labels_)


def test_a_column_of_vectors_is_a_matrix(method):
    rows, truth = groups([50] * 4)
    assert same_partition(method().fit_predict(pd.Series(list(rows))), truth)


@pytest.mark.parametrize(
    "shape",
    [(30, 30, 3), (9000, 8, 3), (9000, 10, 50, 30), (1000, 768, 100), (100_000, 16, 2000)],
    ids=str,
)
def test_blobs_that_lie_apart_come_out_exactly(method, shape):
    rows, truth = blobs(*shape)
    assert same_partition(method().fit_predict(rows), truth)


@pytest.mark.parametrize("columns", [10, 64, 768])
def test_a_threshold_that_suits_blobs_finds_them(columns):
    rows, truth = blobs(9000 if columns < 100 else 2000, columns, 20, box=30)
    assert same_partition(covey.CFPlus(1.4 * columns**0.5).fit_predict(rows), truth)


@pytest.mark.parametrize("columns", [10, 768])
def test_the_chosen_threshold_gives_the_same_microclusters(columns):
    rows, _ = blobs(1000, columns, 5, box=30)
    model = covey.CFPlus().fit(rows)
    again = covey.CFPlus(model.threshold_, min_samples=model.min_samples_).fit(rows)
    assert_array_equal(again.microclusters_.centers, model.microclusters_.centers)


def test_thousands_of_clusters_can_be_asked_for(method):
    rows = np.random.default_rng(0).random((10_000, 16))
    assert method(n_clusters=2000).fit(rows).n_clusters_ == 2000


@pytest.mark.parametrize("draw", ["random", "normal"])
@pytest.mark.parametrize("shape", [(300, 20), (300, 50), (3000, 8), (10_000, 50)], ids=str)
def test_rows_with_no_structure_are_one_cluster(method, draw, shape):
    rows = getattr(np.random.default_rng(0), draw)(size=shape)
    assert method().fit(rows).n_clusters_ == 1


def test_a_pile_and_a_wild_row_change_nothing_else(method):
    rows, truth = blobs(900, 40, 3)
    labels = method().fit_predict(np.r_[rows, np.zeros((5000, 40)), np.full((1, 40), 1e30)])
    assert same_partition(labels, np.r_[truth, [3] * 5000, -1])


@pytest.mark.parametrize("size", [300, 2500])
def test_order_threads_and_chosen_values_change_no_label(method, size):
    rows, _ = groups([size] * 9, 20, lone=50, noise=1.0)
    model, order = (
        method(metric="cosine").fit(rows),
        np.random.default_rng(1).permutation(len(rows)),
    )
    assert model.n_clusters_ > 1
    chosen = {name: getattr(model, f"{name}_") for name in model.model_.chosen}
    again = method(metric="cosine", n_jobs=1, **chosen).fit(rows[order])
    assert_array_equal(again.labels_, model.labels_[order])
    assert_array_equal(model.predict(rows), model.labels_)


def test_cuts_nest_and_equal_a_fit_for_that_many(method):
    rows, truth = groups([100] * 12, 32)
    model = method().fit(rows)
    coarse, fine = model.cut(3).predict(rows), model.cut(40).predict(rows)
    assert (coarse.max(), fine.max()) == (2, 39)
    assert len(set(zip(fine, truth, coarse, strict=True))) == 40
    assert len(set(zip(truth, coarse, strict=True))) == 12
    assert_array_equal(method(n_clusters=40).fit_predict(rows), fine)
    assert model.hierarchy_["cluster"].max() == 11


def test_a_saved_model_predicts_scores_and_cuts_the_same(method, tmp_path):
    rows, _ = groups([100] * 6, lone=30)
    model = method(metric="cosine").fit(rows[::2])
    model.save(tmp_path / "model.covey")
    for copy in covey.load(tmp_path / "model.covey"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict(rows), model.predict(rows))
        assert_array_equal(copy.score_samples(rows), model.score_samples(rows))
        assert_array_equal(copy.cut(9).predict(rows), model.cut(9).predict(rows))


def test_new_rows_join_their_group_and_strangers_score_low(method):
    rows, truth = groups([100] * 6, lone=60)
    model = method(metric="cosine").fit(rows[:600:2])
    assert same_partition(model.predict(rows), truth)
    assert roc_auc_score(truth >= 0, model.score_samples(rows)) == 1


def test_assign_all_leaves_no_noise(method):
    rows, truth = groups([100] * 6, lone=30)
    labels = method(metric="cosine", assign_all=True).fit_predict(rows)
    assert labels.min() == 0
    assert adjusted_rand_index(truth[:600], labels[:600]) == 1


@pytest.fixture(scope="module")
def requests(shared_data):
    """Embeddings of a third of CLINC's intents and of its requests that are out of scope."""
    frame = pd.read_parquet(shared_data / "text/clinc150.parquet").query("label < 50")
    frame = frame[(frame["label"] >= 0) | (frame.index % 3 == 0)]
    truth = frame.pop("label").to_numpy()
    return frame.to_numpy(np.float32), truth


def test_requests_out_of_scope_score_low(method, requests):
    rows, truth = requests
    assert roc_auc_score(truth >= 0, method(metric="cosine").fit(rows).score_samples(rows)) > 0.9


def test_the_command_needs_no_flag_for_a_column_of_embeddings(requests, tmp_path):
    (rows, truth), (texts, topics) = requests, (tmp_path / f"{name}.parquet" for name in "ab")
    pd.DataFrame({"embedding": list(rows)}).to_parquet(texts)
    assert main(["cluster", str(texts), "-o", str(topics)]) == 0
    labels = pd.read_parquet(topics)["cluster"].to_numpy()
    assert_array_equal(labels, covey.CFPlus(metric="cosine").fit_predict(rows))
    assert adjusted_rand_index(truth, labels, noise="alone") > 0.5
