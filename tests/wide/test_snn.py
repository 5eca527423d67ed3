"""SNN's searches, sparse rows and distances."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, csr_matrix, hstack
from sklearn.datasets import make_moons
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph

import covey
from covey.scores import adjusted_rand_index
from tests.engines.support import fit_snn, predict_snn
from tests.support import same_partition
from tests.wide.inputs import documents, groups


def test_search_is_approximate_only_for_many_wide_rows_and_automatic_values():
    rows, _ = groups([2100] * 10, 10, noise=0.2)
    assert covey.SNN().fit(rows).search_ == "approximate"
    assert covey.SNN().fit(rows[:5000]).search_ == "exact"
    assert covey.SNN().fit(rows[:, :3]).search_ == "exact"
    assert covey.SNN(10, 2, 2).fit(rows).search_ == "exact"
    with pytest.raises(covey.CoveyError, match="search"):
        covey.SNN(search="fast").fit(rows)


@pytest.mark.parametrize("search", ["exact", "approximate"])
def test_a_graph_gives_the_labels_of_a_fresh_fit(search):
    rows, _ = groups([400] * 9, 20, noise=1.2)
    graph = covey.neighbor_graph(rows, 30, metric="cosine", search=search)
    model = covey.SNN(metric="cosine", search=search)
    assert_array_equal(model.fit_predict(rows, graph=graph), model.fit_predict(rows))


def test_the_approximate_search_keeps_nearly_all_small_groups():
    rows, truth = groups(np.arange(1000) % 7 + 6, lone=500)
    model = covey.SNN(metric="cosine", search="approximate").fit(rows)
    assert model.n_clusters_ == pytest.approx(1000, abs=10)
    assert adjusted_rand_index(truth, model.labels_, noise="alone") > 0.98


def test_stricter_links_make_more_noise():
    rows, _ = groups([200] * 4, 30)
    noise = [(covey.SNN(min_shared=least).fit_predict(rows) < 0).sum() for least in (0, 6)]
    assert noise[0] < noise[1]


def test_sparse_texts_give_their_topics_and_stay_sparse(tmp_path):
    rows, topics = documents()
    rows = hstack([rows, csr_matrix((1200, 200_000))], "csr")
    covey.SNN(metric="cosine").fit(rows[:50])
    tracemalloc.start()
    model = covey.SNN(metric="cosine").fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # the dense form takes 2 GB
    assert model.n_clusters_ == 6
    assert adjusted_rand_index(topics, model.labels_) > 0.97
    assert_array_equal(covey.SNN(metric="cosine").fit_predict(rows[::-1]), model.labels_[::-1])
    model.save(tmp_path / "model.covey")
    loaded = covey.load(tmp_path / "model.covey")
    assert_array_equal(loaded.predict(rows), model.labels_)
    assert_array_equal(loaded.cut(2).table_.sizes, model.cut(2).table_.sizes)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("settings", [(), (15, 4, 5)])
def test_sparse_rows_give_the_clusters_of_their_dense_form(metric, settings):
    rows = groups([90, 100, 110], 40, noise=0.3)[0].clip(0)
    dense, sparse = (covey.SNN(*settings, metric=metric).fit(X) for X in (rows, csr_array(rows)))
    assert_array_equal(sparse.labels_, dense.labels_)
    for part, expected in zip(sparse.table_, dense.table_, strict=True):
        assert_allclose(part, expected, atol=1e-9)
    assert_array_equal(sparse.predict(rows), dense.predict(csr_array(rows)))


@pytest.fixture(params=["dense", "sparse"])
def distances(request):
    if request.param == "dense":
        return pairwise_distances
    return lambda rows: kneighbors_graph(rows, 30, mode="distance")


def test_distances_give_the_papers_clusters(distances):
    rows = make_moons(500, noise=0.08, random_state=0)[0]
    labels = covey.SNN(20, 8, 10, metric="precomputed").fit_predict(distances(rows))
    assert same_partition(labels, covey.SNN(20, 8, 10).fit_predict(rows))


@pytest.mark.parametrize(
    "made", [make_moons(1000, noise=0.06, random_state=1), groups([100] * 7)], ids=["2", "128"]
)
def test_distances_need_no_tuning(distances, made, tmp_path):
    rows, truth = made
    model = covey.SNN(metric="precomputed").fit(distances(rows))
    assert adjusted_rand_index(truth, model.labels_) > 0.97
    assert model.probabilities_[model.labels_ >= 0].min() > 0
    model.save(tmp_path / "model.covey")
    assert covey.load(tmp_path / "model.covey").cut(1).labels_.max() == 0
    for refused in lambda: model.predict(distances(rows)), lambda: model.clusters_:
        with pytest.raises(covey.CoveyError, match="precomputed"):
            refused()


@pytest.mark.parametrize("n_rows", [1, 2, 3, 9])
def test_tiny_matrices_give_a_result(n_rows):
    rows = groups([n_rows], 30)[0]
    assert len(covey.SNN().fit_predict(csr_array(rows))) == n_rows
    assert len(covey.SNN(metric="precomputed").fit_predict(pairwise_distances(rows))) == n_rows


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"search": "approximate", "metric": "cosine"},
        {"search": "approximate", "n_clusters": 2, "assign_all": True},
        {"search": "approximate", "n_neighbors": 15, "min_shared": 3, "min_density": 3},
    ],
    ids=str,
)
def test_a_job_gives_the_model_of_a_fit_in_memory(params):
    rows, _ = groups([400, 500, 600, 700, 800, 900], 24, lone=40, noise=0.4)
    rows = np.r_[rows, rows[:50], rows[:300] + 1e-9]
    new = rows[::5] + np.random.default_rng(1).normal(0, 0.5, rows[::5].shape)
    local, model = covey.SNN(**params).fit(rows), fit_snn(rows[::-1], 4, **params).model
    assert model.chosen == local.model_.chosen
    assert_array_equal(model.sizes, local.table_.sizes)
    assert_array_equal(predict_snn(model, rows), local.labels_)
    assert_array_equal(predict_snn(model, new), local.predict(new))
    assert_array_equal(model.gathered().predict(new), local.predict(new))


def test_suggest_reads_the_scales_off_the_tree():
    rows, _ = groups([100] * 8)
    suggestion = covey.suggest(rows, "snn")
    assert suggestion.table["n_clusters"].tolist() == [128, 64, 32, 16, 8, 4, 2, 1]
    assert suggestion.table.query("chosen")["n_clusters"].item() == 8
