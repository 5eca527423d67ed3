import numpy as np
import pytest

from benchmarks.families import draw
from covey.datasets import blobs
from covey.scores import adjusted_rand_index, purity
from covey.snn.fit import cluster
from covey.snn.params import SNNParams
from tests.awkward import KINDS, awkward
from tests.naive.snn_guard import guarded_groups
from tests.support import SEEDS, awkward_rows


def assert_like_the_twin(rows, k, valley):
    labels = cluster(rows, SNNParams(k, k // 4, k // 3, valley=valley)).labels
    groups = guarded_groups(rows, k, k // 4, k // 3, valley)
    assert adjusted_rand_index(groups, labels) == 1
    return labels


@pytest.mark.parametrize("columns", [1, 2, 3, 14])
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_points_are_grouped_as_by_the_twin(kind, columns):
    rows = awkward(kind, 300, columns)
    if len(np.unique(rows, axis=0)) <= 9:
        rows = rows + np.arange(300)[:, None] % 20
    assert_like_the_twin(rows, 9, 0.6)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_random_points_are_grouped_as_by_the_twin(seed):
    random = np.random.default_rng(seed)
    rows, k = awkward_rows(random)[0], int(random.integers(4, 25))
    while len(np.unique(rows, axis=0)) <= k:
        rows = awkward_rows(random)[0]
    assert_like_the_twin(rows, k, random.uniform(0.1, 1))


@pytest.mark.parametrize(("k", "valley"), [(8, 0.9), (20, 0.6), (20, 0.2)])
@pytest.mark.parametrize(
    "family", ["many_gaussians", "moons", "touching_balls", "rounded_gaussians"]
)
def test_the_guard_only_splits_clusters_and_as_the_twin_does(family, k, valley):
    rows = draw(family).rows
    labels = assert_like_the_twin(rows, k, valley)
    unguarded = cluster(rows, SNNParams(k, k // 4, k // 3)).labels
    assert purity(unguarded, labels) == 1
    assert np.array_equal(labels == -1, unguarded == -1)


@pytest.mark.parametrize("columns", [10, 64])
def test_large_blobs_in_many_columns_stay_whole(columns):
    rows, truth = blobs(13_000, columns, 3)
    labels = cluster(np.vstack([rows, rows[0] + 5]), SNNParams()).labels
    assert adjusted_rand_index(truth, labels[:-1]) > 0.999
    assert labels[-1] == -1


def test_a_thin_bridge_joins_clusters_only_without_the_guard():
    rows, truth = draw("bridged")
    assert cluster(rows, SNNParams(40, 10, 10)).model.n_clusters == 1
    guarded = cluster(rows, SNNParams(40, 10, 10, valley=0.6)).labels
    assert adjusted_rand_index(truth, guarded, noise="singletons") == 1


@pytest.mark.parametrize("scale", [1e-170, 1e-160, 1e148])
def test_squares_out_of_range_still_give_labels_in_any_order(scale):
    rows = draw("touching_balls").rows * scale
    labels = cluster(rows, SNNParams()).labels
    assert np.array_equal(cluster(rows[::-1], SNNParams()).labels[::-1], labels)
