"""Small random graphs of nodes, and small random trees."""

import numpy as np

from covey.hierarchy.borders import NodeGraph
from covey.hierarchy.density import survey
from tests.naive.neighbors import nearest_others
from tests.naive.snn import similarities


def random_graph(random):
    """Weighted blobs, perhaps on a lattice, with some nodes not core and some links cut."""
    count, columns, k = random.integers(40, 160), random.integers(1, 5), random.integers(3, 16)
    points = random.normal(0, 3, (4, columns))[random.integers(4, size=count)]
    points += random.normal(size=points.shape)
    weights = random.integers(1, 9, count).astype(float)
    if random.random() < 0.3:  # where heights tie
        points, weights = np.round(points * 40 / 3**columns), np.ones(count)
    points = random.permutation(np.unique(points, axis=0))
    lists = nearest_others(points, k)[0].astype(np.int32)
    similar = zip(similarities(lists), lists, strict=True)
    shared = np.array([[row.get(other, -1) for other in listed] for row, listed in similar], "i1")
    weights, core = weights[: len(points)], random.random(len(points)) < 0.85
    linked = (shared >= random.integers(2)) & (random.random(shared.shape) < 0.9)
    return NodeGraph(points, weights, survey(points, weights, lists), core, lists, shared, linked)


def random_spanning_pairs(random, n_leaves):
    """Pairs of leaves that join them all, in any order."""
    pairs = [(leaf, random.integers(leaf)) for leaf in range(1, n_leaves)]
    return random.permutation(np.array(pairs, np.int64).reshape(-1, 2))


def groups_of(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels)}
