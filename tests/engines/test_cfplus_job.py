"""The CF+ job links across regions exactly, and agrees with a fit in memory."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from covey import CFPlus, CoveyError
from covey.cfplus.fit import cluster
from covey.cfplus.job import fit as job
from covey.cfplus.job.regions import Regions
from covey.cfplus.params import CFPlusParams
from covey.datasets import Pattern, blobs
from covey.engines.plan import Plan
from covey.scores import adjusted_rand_index
from tests.awkward import awkward
from tests.engines.support import UnrulyEngine, fit_cfplus
from tests.support import SEEDS, awkward_rows, same_partition

PAPER = {"valley": 0, "min_cluster_size": 1}


def all_pairs(model):
    centers, radii, *_ = model.microclusters
    return connected_components(
        cdist(centers, centers) - radii - radii[:, None] <= model.threshold
    )[1]


@pytest.fixture
def border_at_zero(monkeypatch):
    halves = Regions(np.array([[-1.0, 0.0], [1.0, 0.0]]), np.arange(2))
    monkeypatch.setattr(job, "choose_regions", lambda *_: halves)


@pytest.mark.parametrize("kind", ["blobs", "lattice", "rounded", "wild", "heavy tails"])
@pytest.mark.parametrize(
    ("columns", "threshold"), [(1, 0.02), (2, 0.2), (3, 0.5), (10, 2), (64, 8)]
)
@pytest.mark.parametrize("partitions", [1, 3, 64])
def test_links_equal_an_all_pairs_comparison(kind, columns, threshold, partitions):
    rows = awkward(kind, 900, columns)
    model = fit_cfplus(rows, Plan(partitions), threshold=threshold, **PAPER).model
    assert model.entries.weights.sum() == len(rows)
    assert same_partition(model.labels, all_pairs(model))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_cases_are_grouped_as_in_memory(seed):
    random = np.random.default_rng(seed)
    (rows, threshold), valley = awkward_rows(random), random.choice([0, 0.6, 0.95])
    plan, count = Plan(int(30 ** random.random()), seed=seed), int(random.integers(1, 9))
    fit = fit_cfplus(rows, plan, count, threshold=threshold, valley=valley, min_cluster_size=1)
    model, labels = fit.model, fit.model.predict(rows)
    assert model.entries.weights.sum() == len(rows)
    np.testing.assert_array_equal(fit.totals.sizes, np.bincount(labels + 1)[1:])
    if valley:
        assert adjusted_rand_index(cluster(rows, model.params).labels, labels, noise="alone") > 0.9
    else:
        kept = model.labels >= 0  # a group can lose all its rows to nearer centres
        assert same_partition(model.labels[kept], all_pairs(model)[kept])


def test_a_link_to_a_microcluster_that_straddles_the_border(border_at_zero):
    wide = [[0.01, -0.3], [0.01, 0.3]]
    rows = np.array([*wide, [-1.2, 0.0]])  # farther than T from the border, which the paper tests
    model = fit_cfplus(rows, Plan(2), threshold=1, **PAPER).model
    assert model.entries.size == 2
    assert model.n_clusters == 1


def test_a_u_that_crosses_the_border_twice(border_at_zero):
    along = np.arange(-10, 10, 0.1)
    arms = [np.column_stack([along, np.full(200, y)]) for y in (-10, 10)]
    rows = np.vstack([*arms, np.column_stack([np.full(200, -10), along])])
    assert fit_cfplus(rows, Plan(2), threshold=1, **PAPER).model.n_clusters == 1


@pytest.mark.parametrize(("columns", "threshold"), [(2, 0.6), (3, 1.0), (5, 2.0)])
@pytest.mark.parametrize("extra", [{}, {"min_samples": 20}, {"n_clusters": 2}], ids=str)
def test_valleys_across_regions_are_those_of_memory(columns, threshold, extra):
    rows = blobs(8000, columns, 3, separation=1)[0]
    model = fit_cfplus(rows, Plan(5), threshold=threshold, **extra).model
    expected = cluster(rows, model.params)
    assert model.n_clusters == expected.model.n_clusters > 1
    assert adjusted_rand_index(expected.labels, model.predict(rows), noise="alone") > 0.98


@pytest.mark.parametrize("layout", ["grid", "sine"])
@pytest.mark.parametrize(
    ("shape", "plan"),
    [
        ("disc", Plan()),
        ("gaussian", Plan()),
        ("disc", Plan(4)),
        ("disc", Plan(regions=4, sample_size=200)),
    ],
    ids=str,
)
def test_defaults_agree_with_memory_on_the_papers_sets(layout, shape, plan):
    rows, _ = Pattern(layout, n_rows=100_000, shape=shape).generate()
    expected, fit = cluster(rows, CFPlusParams()), fit_cfplus(rows, plan)
    labels = fit.model.predict(rows)
    assert fit.model.threshold == expected.model.threshold
    assert adjusted_rand_index(expected.labels, labels) >= 0.99
    np.testing.assert_array_equal(fit.totals.sizes, np.bincount(labels[labels >= 0]))
    assert (np.diff(fit.totals.sizes) <= 0).all()


def test_regions_lose_no_accuracy_where_clusters_overlap():
    # Other microclusters move a few rows across the valleys, as another order of the rows does.
    rows, truth = Pattern("grid", n_rows=100_000, shape="gaussian").generate()
    in_memory = adjusted_rand_index(truth, cluster(rows, CFPlusParams()).labels)
    by_region = adjusted_rand_index(truth, fit_cfplus(rows, Plan(4)).model.predict(rows))
    assert by_region == pytest.approx(in_memory, abs=0.005)


@pytest.mark.parametrize("count", [1, 7, 64])
@pytest.mark.parametrize("threshold", [0.3, "auto"])
def test_a_small_summary_of_few_columns_gives_the_very_labels_of_memory(count, threshold):
    rows = awkward("blobs", 40_000, 2)
    model = fit_cfplus(rows, count=count, threshold=threshold).model
    expected = cluster(rows, CFPlusParams(threshold=threshold))
    np.testing.assert_array_equal(model.predict(rows), expected.labels)


def test_unusable_rows_are_left_out_even_if_they_come_first():
    rows = awkward("blobs", 2000, 2)
    model = fit_cfplus(np.vstack([np.full((20_000, 2), np.nan), rows]), threshold=0.5).model
    expected = cluster(rows, CFPlusParams(threshold=0.5)).labels
    np.testing.assert_array_equal(model.predict(rows), expected)


@pytest.mark.parametrize("threshold", [1, "auto"])
def test_no_usable_rows(threshold):
    with pytest.raises(CoveyError, match="no rows to cluster"):
        fit_cfplus(np.full((5, 2), np.nan), threshold=threshold)


@pytest.mark.parametrize("plan", [Plan(), Plan(3)], ids=str)
def test_too_many_microclusters(plan):
    rows = awkward("uniform", 3000, 2)
    with pytest.raises(CoveyError, match="max_microclusters=20"):
        fit_cfplus(rows, plan, threshold=0.01, max_microclusters=20)
    assert fit_cfplus(rows, plan, max_microclusters=20).model.entries.size <= 20


def test_a_model_too_large_to_share():
    engine = UnrulyEngine()
    engine.largest_shared = 10_000
    with pytest.raises(CoveyError, match="send to its tasks"):
        fit_cfplus(awkward("uniform", 3000, 2), Plan(3), engine=engine, threshold=0.01)


@pytest.mark.parametrize("partitions", [4, 16])
def test_reducers_are_even_on_the_uber_file(shared_data, partitions):
    path = shared_data / "geo" / "uber_nyc_2014_04_to_06.parquet"
    rows = pd.read_parquet(path)[["lat", "lon"]].to_numpy()
    costs = fit_cfplus(rows, Plan(partitions), threshold=50, metric="geo").costs
    (reduce,) = (cost for cost in costs if cost.name == "reduce")
    assert len(reduce.tasks) == partitions
    assert reduce.imbalance < 2


def test_the_threshold_of_many_places_is_that_of_memory():
    rows = blobs(300_000, 2, 12).rows / 100 + [45, 9]
    expected = CFPlus(metric="geo").fit(rows)
    model = fit_cfplus(rows, count=7, metric="geo").model
    assert model.threshold == expected.threshold_
    assert adjusted_rand_index(expected.labels_, model.predict(rows)) > 0.999
