"""Modularity optimisation by the Louvain method (Blondel et al. 2008), refined at every level.

Nodes are visited in the order of their numbers, and weights are whole numbers whose sums are exact,
so the result depends on nothing but the graph.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Labels, Mask
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import prefetch
from covey.jit.threads import spans

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SWEEPS = 32  # moves settle long before; this only bounds the time
_AHEAD = 4  # a community's nodes are scattered, so their links are fetched early
_NODES = 1 << 16  # in one call, so that Ctrl-C gets in


class Graph(NamedTuple):
    """An undirected graph, with each link listed at both its ends, and no loops."""

    starts: Indices  # node i has the links from starts[i] to starts[i + 1]
    ends: Labels
    weights: NDArray[Any]
    volumes: Floats  # the weight of each node's links, and of those contracted into it


class _Tally(NamedTuple):
    """Scratch space for adding up link weights by community."""

    weights: Floats
    touched: Labels


def renumbered(labels: NDArray[Any]) -> Labels:
    """Return labels from 0 up with no number unused, in the same order."""
    return (np.cumsum(np.bincount(labels) > 0) - 1).astype(np.int32).take(labels)


def louvain(graph: Graph, resolution: float, start: Labels | None = None) -> Labels:
    """Return the community of each node, going on from `start` or else from single nodes."""
    n_nodes = len(graph.volumes)
    labels = move_nodes(graph, resolution, np.arange(n_nodes) if start is None else start)
    if labels.max() + 1 == n_nodes:
        return labels
    return move_nodes(graph, resolution, louvain(contract(graph, labels), resolution)[labels])


def move_nodes(graph: Graph, resolution: float, start: NDArray[Any]) -> Labels:
    """Move single nodes to neighbouring communities for as long as modularity rises."""
    labels, active = start.astype(np.int32), np.ones(len(start), np.bool_)
    totals = np.bincount(labels, graph.volumes).astype(np.float64)
    price, tally = resolution / max(totals.sum(), 1), _new_tally(len(totals))
    for _ in range(_SWEEPS):
        for span in spans(len(labels), _NODES):
            _move(graph, span.start, span.stop, price, labels, totals, active, tally)
        if not active.any():
            break
    return renumbered(labels)


def contract(graph: Graph, labels: Labels) -> Graph:
    """Return the graph in which each community is one node. Labels may go on past the nodes."""
    size, labels = labels.max() + 1, labels[: len(graph.volumes)]
    volumes = np.bincount(labels, graph.volumes, size).astype(np.float64)
    room = min(len(graph.ends), len(volumes) ** 2)
    starts = np.zeros(len(volumes) + 1, np.int64)
    small = Graph(starts, np.empty(room, np.int32), np.empty(room), volumes)
    _contract(graph, labels, np.argsort(labels, kind="stable"), small, _new_tally(len(volumes)))
    np.maximum.accumulate(starts, out=starts)  # for the communities with no node
    return Graph(starts, small.ends[: starts[-1]], small.weights[: starts[-1]], volumes)


def added(first: Graph, second: Graph) -> Graph:
    """Return the graph that has the links of two graphs on the same nodes."""
    return _from_matrix(_as_matrix(first) + _as_matrix(second), first.volumes + second.volumes)


def _from_matrix(matrix: "csr_array", volumes: Floats) -> Graph:
    ends = matrix.indices.astype(np.int32, copy=False)
    return Graph(matrix.indptr.astype(np.int64), ends, matrix.data, volumes)


def _as_matrix(graph: Graph) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array((graph.weights, graph.ends, graph.starts), shape=2 * graph.volumes.shape)


def within(graph: Graph, labels: Labels) -> Graph:
    """Return the graph with no weight on the links between communities."""
    inside = graph._replace(weights=np.empty_like(graph.weights))
    _keep_inside(graph, labels, inside.weights)
    return inside


def subgraph(graph: Graph, kept: Mask) -> Graph:
    """Return the graph of some of the nodes, which keep their volumes."""
    return _from_matrix(_as_matrix(graph)[kept][:, kept], graph.volumes[kept])


def components(graph: Graph) -> Labels:
    """Return the connected component of each node."""
    return louvain(graph, 0.0)


def _new_tally(size: int) -> _Tally:
    return _Tally(np.zeros(size), np.empty(size + 1, np.int32))


@inline
def _add_links(graph: Graph, node: int, labels: Labels, tally: _Tally, count: int) -> int:
    """Add a node's links to the tally, and return how many communities it now holds."""
    for link in range(graph.starts[node], graph.starts[node + 1]):
        label, weight = np.uint32(labels[np.uint32(graph.ends[link])]), graph.weights[link]
        tally.touched[count] = label
        count += (tally.weights[label] == 0) & (weight > 0)
        tally.weights[label] += weight
    return count


@kernel
def _move(
    graph: Graph,
    first: int,
    stop: int,
    price: float,
    labels: Labels,
    totals: Floats,
    active: Mask,
    tally: _Tally,
) -> None:
    for node in range(first, stop):
        if not active[node]:
            continue
        active[node] = False
        count = _add_links(graph, node, labels, tally, 0)
        own = best = labels[node]
        totals[own] -= graph.volumes[node]
        cost = price * graph.volumes[node]
        most = tally.weights[own] - cost * totals[own]
        for label in tally.touched[:count]:
            gain = tally.weights[label] - cost * totals[label]
            tally.weights[label] = 0
            if gain > most:
                best, most = label, gain
        labels[node] = best
        totals[best] += graph.volumes[node]
        if best != own:
            for other in graph.ends[graph.starts[node] : graph.starts[node + 1]]:
                active[np.uint32(other)] |= labels[np.uint32(other)] != best


@kernel
def _keep_inside(graph: Graph, labels: Labels, weights: NDArray[Any]) -> None:
    for node in range(len(labels)):
        for link in range(graph.starts[node], graph.starts[node + 1]):
            is_inside = labels[np.uint32(graph.ends[link])] == labels[node]
            weights[link] = graph.weights[link] * is_inside


@kernel
def _contract(graph: Graph, labels: Labels, order: Indices, small: Graph, tally: _Tally) -> None:
    count = written = 0
    for place in range(len(order)):
        own, coming = labels[order[place]], order[min(place + _AHEAD, len(order) - 1)]
        prefetch(graph.starts, order[min(place + 2 * _AHEAD, len(order) - 1)])
        for link in range(graph.starts[coming], graph.starts[coming + 1], 16):
            prefetch(graph.ends, link)
            prefetch(graph.weights, link)
        count = _add_links(graph, order[place], labels, tally, count)
        if place + 1 == len(order) or labels[order[place + 1]] != own:
            for label in tally.touched[:count]:
                if label != own:
                    small.ends[written], small.weights[written] = label, tally.weights[label]
                    written += 1
                tally.weights[label] = 0
            small.starts[own + 1], count = written, 0
