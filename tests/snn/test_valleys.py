import numpy as np
import pytest

from benchmarks.families import draw
from covey.datasets import blobs
from covey.scores import adjusted_rand_index
from covey.snn.fit import cluster
from covey.snn.params import SNNParams


@pytest.mark.parametrize("columns", [10, 64])
def test_large_blobs_in_many_columns_stay_whole(columns):
    rows, truth = blobs(13_000, columns, 3)
    labels = cluster(np.vstack([rows, rows[0] + 5]), SNNParams()).labels
    assert adjusted_rand_index(truth, labels[:-1]) > 0.999
    assert labels[-1] == -1


def test_a_thin_bridge_joins_clusters_only_without_the_valley_test():
    rows, truth = draw("bridged")
    assert cluster(rows, SNNParams(40, 10, 10)).model.n_clusters == 1
    parted = cluster(rows, SNNParams(40, 10, 10, valley=0.6)).labels
    assert adjusted_rand_index(truth, parted, noise="singletons") == 1


@pytest.mark.parametrize("scale", [1e-170, 1e-160, 1e148])
def test_squares_out_of_range_still_give_labels_in_any_order(scale):
    rows = draw("touching_balls").rows * scale
    labels = cluster(rows, SNNParams()).labels
    assert np.array_equal(cluster(rows[::-1], SNNParams()).labels[::-1], labels)
