"""From lists of neighbours to weighted links."""

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Labels, Mask
from covey.hierarchy.communities.louvain import Graph
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import prefetch

NEIGHBORS = 20
_UNIT = 1 << 12  # weights are whole multiples of one over this


def count_neighbors(n_points: int) -> int:
    """Return how long the lists should be. Among few points, long ones would span the clusters."""
    return min(NEIGHBORS, int(np.sqrt(n_points)) + 1, n_points - 1)


def rank_weights(k: int) -> NDArray[np.uint16]:
    """Return a weight for each place in a list. Near neighbours weigh most."""
    return (_UNIT // np.arange(2, k + 2) + 1).astype(np.uint16)


def undirected(neighbors: Labels, kept: Mask) -> Graph:
    """Return the union of the lists. Points that list each other have two links."""
    starts = np.zeros(len(neighbors) + 2, np.int64)
    size = 2 * np.count_nonzero(kept)
    graph = Graph(starts, np.empty(size, np.int32), np.empty(size, np.uint16), np.zeros(len(kept)))
    _link(neighbors, kept, rank_weights(neighbors.shape[1]), graph)
    return graph._replace(starts=starts[:-1])


@kernel
def _link(neighbors: Labels, kept: Mask, weights: NDArray[np.uint16], graph: Graph) -> None:
    # A counting sort, in which starts[i + 1] moves from the first link of point i to past its last.
    for point in range(len(neighbors)):
        for place in range(neighbors.shape[1]):
            graph.starts[point + 2] += kept[point, place]
            graph.starts[np.uint32(neighbors[point, place] + 2)] += kept[point, place]
    for point in range(len(neighbors)):
        graph.starts[point + 2] += graph.starts[point + 1]
    for point in range(len(neighbors)):
        for other in neighbors[min(point + 2, len(neighbors) - 1)]:  # so that the misses overlap
            prefetch(graph.ends, graph.starts[np.uint32(other + 1)])
            prefetch(graph.weights, graph.starts[np.uint32(other + 1)])
        for place in range(neighbors.shape[1]):
            if kept[point, place]:
                _append(graph, point, neighbors[point, place], weights[place])
                _append(graph, neighbors[point, place], point, weights[place])


@inline
def _append(graph: Graph, point: int, other: int, weight: int) -> None:
    link = graph.starts[point + 1]
    graph.ends[link], graph.weights[link], graph.starts[point + 1] = other, weight, link + 1
    graph.volumes[point] += weight
