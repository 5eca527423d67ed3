from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from benchmarks.families import draw
from covey.datasets import Pattern, blobs
from covey.hierarchy.constants import SAMPLE_SIZE
from covey.jit.threads import use_threads
from covey.scores import adjusted_rand_index
from covey.snn.fit import cluster
from covey.snn.params import SNNParams

AUTO = SNNParams()
PAPER = {"n_neighbors": 30, "min_shared": 13, "min_density": 18}


def score(rows, truth, params=AUTO):
    return adjusted_rand_index(truth, cluster(rows, params).labels, noise="singletons")


@pytest.fixture(scope="module", params=[3_000, 3 * SAMPLE_SIZE])
def rows(request):
    """Touching clusters with many tied distances, fewer and more than are sampled."""
    pattern = Pattern(n_clusters=9, n_rows=request.param, shape="gaussian")
    return np.round(pattern.generate().rows * 32)


@pytest.mark.parametrize("count", [200, 2_000, 50_000])
@pytest.mark.parametrize("kind", ["standard_normal", "random"])
def test_one_gaussian_or_square_is_one_cluster(kind, count):
    fit = cluster(getattr(np.random.default_rng(0), kind)((count, 2)), AUTO)
    assert fit.model.n_clusters == 1
    assert (fit.labels == 0).mean() > 0.98


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_bumps_in_a_large_gaussian_are_no_clusters(columns):
    random = np.random.default_rng(1)
    fits = (cluster(random.normal(size=(20_000, columns)), AUTO) for _ in range(10))
    assert [fit.model.n_clusters for fit in fits] == [1] * 10


@pytest.mark.parametrize("count", [2_000, 20_000])
@pytest.mark.parametrize("columns", [2, 10, 64])
def test_separated_blobs_are_all_found(count, columns):
    rows, truth = blobs(count, columns)
    fit = cluster(rows, AUTO)
    assert fit.model.n_clusters == 100
    assert adjusted_rand_index(truth, fit.labels, noise="singletons") > 0.95


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_rounded_gaussians_are_two_clusters(columns):
    truth = np.arange(200_000) % 2
    rows = np.random.default_rng(0).normal(size=(200_000, columns))
    rows[:, 0] += 6 * truth
    fit = cluster(np.round(rows * 3) / 3, AUTO)
    assert fit.model.n_clusters == 2
    assert adjusted_rand_index(truth, fit.labels) > 0.98


def test_a_pile_beside_a_blob_is_a_cluster():
    blob = np.random.default_rng(0).normal(8, 1, (1_000, 2))
    assert (
        score(np.vstack([np.zeros((50_000, 2)), blob]), np.repeat([0, 1], [50_000, 1_000])) > 0.99
    )


def test_order_threads_scale_and_shift_change_nothing(rows):
    labels = cluster(rows, AUTO).labels
    order = np.argsort(rows[:, 1])
    with use_threads(1):
        assert np.array_equal(cluster(rows[order], AUTO).labels, labels[order])
    assert np.array_equal(cluster(rows / 1024 + 1e8, AUTO).labels, labels)


def test_a_few_far_rows_are_noise_and_change_nothing(rows):
    far = [[1e30, 0], [-1e6, 1e6], [0, 1e9]]
    labels = cluster(np.vstack([rows, far]), AUTO).labels
    assert labels.tolist() == [*cluster(rows, AUTO).labels, -1, -1, -1]


@pytest.mark.parametrize("density", ["count", "sum"])
@pytest.mark.parametrize("assign_all", [False, True])
def test_chosen_values_give_the_same_labels(rows, density, assign_all):
    params = SNNParams(density=density, assign_all=assign_all)
    fit = cluster(rows, params)
    assert fit.model.n_clusters == 9
    assert np.array_equal(cluster(rows, replace(params, **fit.model.chosen)).labels, fit.labels)


@pytest.mark.parametrize("names", [*combinations(PAPER, 1), *combinations(PAPER, 2)])
def test_the_rest_adapts_to_what_is_given(names):
    given = {name: PAPER[name] for name in names}
    rows, truth = draw("few_gaussians")
    fit = cluster(rows, SNNParams(**given))
    assert given.items() <= fit.model.chosen.items()
    assert fit.model.chosen["valley"] > 0
    assert adjusted_rand_index(truth, fit.labels, noise="singletons") > 0.9


@pytest.mark.parametrize("count", range(1, 13))
def test_tiny_inputs_give_labels_that_the_chosen_values_repeat(count):
    rows = np.random.default_rng(count).normal(size=(count, 2))
    fit = cluster(rows, AUTO)
    assert np.array_equal(cluster(rows, SNNParams(**fit.model.chosen)).labels, fit.labels)


@pytest.mark.parametrize("piles", [1, 2, 3])
def test_a_few_piles_are_each_a_cluster(piles):
    rows = np.repeat(np.arange(piles) ** 2.0, 200)[:, None]
    assert cluster(rows, AUTO).labels.tolist() == np.repeat(range(piles), 200).tolist()
