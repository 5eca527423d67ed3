import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from covey.core.labels import number_clusters, relabel
from covey.core.unionfind import components


@pytest.mark.parametrize("seed", range(10))
def test_components_are_named_by_their_smallest_member(seed):
    first, second = np.random.default_rng(seed).integers(60, size=(2, 5 * seed))
    found = connected_components(coo_array((np.ones(len(first)), (first, second)), (60, 60)))[1]
    expected = [np.flatnonzero(found == group)[0] for group in found]
    assert components(60, first, second).tolist() == expected


@pytest.mark.parametrize("seed", range(10))
def test_numbers_go_by_size_and_then_by_coordinates(seed):
    random = np.random.default_rng(seed)
    sizes, coordinates = random.integers(4, size=20), random.integers(3, size=(20, 3)) * 1.0
    order = sorted(np.flatnonzero(sizes), key=lambda group: (-sizes[group], *coordinates[group]))
    expected = [order.index(group) if sizes[group] else -1 for group in range(20)]
    assert number_clusters(sizes, coordinates).tolist() == expected


def test_relabelling_keeps_noise():
    assert relabel(np.array([0, -1, 2, 1], "i4"), np.array([1, -1, 0])).tolist() == [1, -1, 0, -1]
