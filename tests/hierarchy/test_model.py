"""`hierarchy_`, `cut`, `score_samples` and `probabilities_`, also on tiny and awkward inputs."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

from benchmarks.suites import public_sets
from covey import SNN, CFPlus, CoveyError, load
from covey.core.errors import TooFewClusters
from covey.datasets import blobs
from covey.scores import purity
from tests.awkward import KINDS, awkward
from tests.support import SEEDS, in_background, same_partition

pytestmark = [
    pytest.mark.parametrize("method", [CFPlus, SNN]),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


def n_leaves(model):
    return len(model.hierarchy_) - model.hierarchy_["parent"].loc[lambda at: at >= 0].nunique()


def check_fit(model, rows, weights=None):
    """The labels, the table, the tree and the scores all tell one story."""
    labels, nodes = model.labels_, model.hierarchy_
    sizes = np.bincount(labels + 1, weights, model.n_clusters_ + 1)[1:]
    assert_array_equal(model.predict(rows), labels)
    assert (sizes > 0).all()
    assert (np.diff(sizes) <= 1e-9 * sizes[1:]).all()
    assert_allclose(model.clusters_["size"], sizes)
    assert list(nodes) == ["parent", "size", "cluster"]
    assert_allclose(nodes.query("cluster >= 0").sort_values("cluster")["size"], sizes)
    below = nodes.query("parent >= 0").groupby("parent")["size"].sum()
    assert_allclose(nodes["size"][below.index], below)
    assert nodes.query("parent < 0")["size"].sum() == pytest.approx(sizes.sum())
    scores = model.score_samples(rows)
    assert ((scores >= 0) & (scores <= 1)).all()
    if isinstance(model, SNN):
        assert_allclose(model.probabilities_, scores * (labels >= 0))


def check_cuts(model, rows, weights=None):
    most = n_leaves(model)
    counts = sorted({1, 2, model.n_clusters_, most // 2, most} & set(range(1, most + 1)))
    cuts = [model.cut(count) for count in counts]
    assert [cut.n_clusters_ for cut in cuts] == counts
    for cut in cuts:
        check_fit(cut, rows, weights)
        assert_array_equal(cut.labels_ == -1, model.labels_ == -1)
    assert all(purity(coarse.labels_, fine.labels_) == 1 for coarse, fine in pairwise(cuts))
    with pytest.raises(CoveyError, match=f"the {most} leaves"):
        model.cut(most + 1)


def check_all(model, rows, folder, weights=None):
    check_fit(model, rows, weights)
    check_cuts(model, rows, weights)
    model.save(folder / "m")
    assert_array_equal(load(folder / "m").predict(rows), model.labels_)


@pytest.mark.parametrize(
    "params", [{}, {"assign_all": True}, {"n_clusters": 3}, {"valley": 0}], ids=str
)
@pytest.mark.parametrize(
    "rows", [blobs(2_000, 2, 9).rows, in_background()[0]], ids=["blobs", "background"]
)
def test_the_tree_and_its_cuts_agree_with_the_labels(method, rows, params, tmp_path):
    check_all(method(**params).fit(rows), rows, tmp_path)


def test_a_cut_is_a_copy_and_the_fit_that_asks_for_as_many(method):
    rows, truth = blobs(2_000, 2, 9)
    model = method().fit(rows)
    before = pickle.dumps((model.get_params(), model.labels_, model.table_))
    for count in 12, 9:
        again = method(n_clusters=count).fit_predict(rows)  # with microclusters for these borders
        assert purity(model.cut(count).labels_, again) >= (0.97 if method is CFPlus else 1)
    assert_array_equal(model.cut(2).cut(9).labels_, model.labels_)
    assert model.cut(2).get_params()["n_clusters"] == 2
    assert pickle.dumps((model.get_params(), model.labels_, model.table_)) == before
    assert purity(truth, model.labels_) > 0.98


@pytest.mark.parametrize("n_far", [20, 500])
def test_the_nearest_roots_join(method, n_far):
    truth = np.repeat(range(3), [500, 500, n_far])
    rows = np.random.default_rng(0).uniform(-1, 1, (len(truth), 2))
    rows += np.array([[0, 0], [12, 0], [6, 100]])[truth]
    for model in (
        method(assign_all=True).fit(rows).cut(2),
        method(assign_all=True, n_clusters=2).fit(rows),
    ):
        assert same_partition(model.labels_, truth // 2)


def test_mistakes_are_named(method):
    rows = blobs(200, 2, 2).rows
    for call in lambda model: model.cut(2), lambda model: model.score_samples(rows):
        with pytest.raises(NotFittedError):
            call(method())
    assert not hasattr(method(), "hierarchy_")
    model = method().fit(rows)
    for count in 0, -1, 1.5, None, "2":
        with pytest.raises(CoveyError, match="n_clusters"):
            model.cut(count)
    with pytest.raises(CoveyError, match="features"):
        model.score_samples(np.ones((3, 5)))
    with pytest.raises(CoveyError, match="Row 1 holds NaN"):
        model.score_samples([[0, 0], [0, np.nan]])


def test_scores_fall_away_from_a_cluster(method):
    model = method().fit(np.random.default_rng(0).normal(size=(5_000, 2)))
    scores = model.score_samples(np.c_[[0, 2.5, 5, 50, 1e100], np.zeros(5)])
    assert (np.diff(scores) < 0).all()
    assert scores[0] > 0.6 > 0.05 > scores[3]


@pytest.mark.usefixtures("shared_data")
def test_scores_tell_clusters_from_background_in_microscopy(method):
    sets = [each for each in public_sets("background") if each.name.startswith("smlm_dbopt")]
    areas = [
        roc_auc_score(truth >= 0, method().fit(rows).score_samples(rows))
        for _, rows, truth, *_ in sets
    ]
    assert np.mean(areas) >= 0.9


def test_min_cluster_size_makes_noise_of_smaller_clusters_only(method):
    truth = np.repeat(range(3), [400, 200, 100])
    rows = np.random.default_rng(0).uniform(-1, 1, (700, 2)) + 20 * truth[:, None]
    labels = method().fit_predict(rows)
    for least in np.bincount(labels + 1)[1:]:
        for more in 0, 1:
            small = np.bincount(labels + 1)[labels + 1] < least + more
            found = method(min_cluster_size=least + more).fit_predict(rows)
            assert_array_equal(found, np.where(small, -1, labels))


@pytest.mark.parametrize("count", [*range(1, 10), 13, 17, 30])
def test_a_few_rows(method, count, tmp_path):
    rows = np.random.default_rng(count).normal(size=(count, 1 + count % 4))
    for params in {}, {"min_cluster_size": 1}, {"n_clusters": min(count, 2), "assign_all": True}:
        check_all(method(**params).fit(rows), rows, tmp_path)


DEGENERATE = {
    "all equal": np.ones((40, 3)),
    "all zero": np.zeros((40, 1)),
    "two piles": np.repeat([[0.0, 0], [1, 1]], 30, axis=0),
    "a pile and a row": np.r_[np.zeros((50, 2)), [[1, 1]]],
    "near copies": 1 + np.random.default_rng(0).integers(9, size=(200, 2)) * 2.0**-52,
    "doubling gaps": 2.0 ** np.arange(-200, 200)[:, None],
    "huge": awkward("blobs", 300, 2) * 1e148,
    "subnormal squares": awkward("blobs", 300, 2) * 1e-160,
    **{kind: awkward(kind, 300, 1 + place % 4) for place, kind in enumerate(KINDS)},
}


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_rows(method, name, tmp_path):
    check_all(method().fit(DEGENERATE[name]), DEGENERATE[name], tmp_path)


@pytest.mark.parametrize("assign_all", [False, True])
def test_all_noise(method, assign_all, tmp_path):
    rows = blobs(300, 2, 3).rows
    model = method(min_cluster_size=1_000, assign_all=assign_all).fit(rows)
    assert (model.n_clusters_, len(model.hierarchy_), model.score_samples(rows).max()) == (0, 0, 0)
    check_all(model, rows, tmp_path)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_random_rows_and_parameters(method, seed, tmp_path):
    random = np.random.default_rng(seed)
    size, metric = int(600 ** random.random()), random.choice(["euclidean", "cosine", "geo"])
    rows = awkward("rounded", size, 2 if metric == "geo" else random.integers(2, 6), seed) + 0.01
    options = {"valley": random.choice([0, 0.3, 1]), "assign_all": True, "metric": str(metric)}
    options |= {"min_cluster_size": random.integers(1, 30), "n_clusters": random.integers(1, 9)}
    options |= {"min_samples" if method is CFPlus else "min_density": random.integers(1, 12)}
    model, weights = method(**{key: options[key] for key in options if random.random() < 0.5}), {}
    if method is CFPlus and seed % 4:
        weights["sample_weight"] = np.r_[1, random.integers(3, size=size - 1)] * random.choice(
            [1e-9, 1, 1e9]
        )
    try:
        model.fit(rows, **weights)
    except TooFewClusters:
        assert model.n_clusters > 1 or "min_" in repr(model)
    else:
        assert model.n_clusters in (None, model.n_clusters_)
        check_all(model, rows, tmp_path, weights.get("sample_weight"))
