"""The borders between basins: exact sums over the mutual neighbours that lie on opposite sides."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Mask, concatenated
from covey.core.labels import NOISE
from covey.hierarchy.density import STEPS, Neighborhoods
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.shared import NOT_MUTUAL, Shared
from covey.neighbors.tree import Stored

# The columns of `Borders.sums`. Over its pairs: their number, how many are linked, what they share,
# and how short they are, from 0 to 1.
CROSSINGS, LINKS, OVERLAPS, SHORTNESS = range(4)

_RECENT = 1 << 12  # how many borders a block remembers; a power of two


class NodeGraph(NamedTuple):
    """A method's nodes and links. Nodes beyond the rows of `shared` belong to another partition."""

    points: Stored
    weights: Floats
    around: Neighborhoods
    core: Mask  # which nodes can carry a cluster
    neighbors: Labels  # (nodes, k), nearest first
    shared: Shared  # what each node shares with each neighbour
    linked: Mask  # which neighbours it may join

    def blocks(self) -> list[slice]:
        """A block's scratch stays under 4 MB, above which NumPy asks for huge pages."""
        return spans(len(self.shared), 100_000 // (self.shared.shape[1] + 1) + 1)


class Borders(NamedTuple):
    """One entry for each two basins that are neighbours."""

    first: Indices
    second: Indices
    heights: Floats  # of the highest saddle
    sums: Floats


def find_borders(graph: NodeGraph, basin: Labels, heights: Floats) -> Borders:
    """Sum up the borders, from each side that is in this partition. NOISE has none."""
    points, _, around, _, neighbors, shared, linked = graph
    nodes = points, heights, np.exp(-around.near_radii), basin

    def find(span: slice) -> Borders:
        most = shared[span].size
        first, second = np.empty((2, most), np.int64)
        found = Borders(first, second, np.empty(most), np.empty((most, SHORTNESS + 1)))
        lists, recent = (neighbors, shared[span], linked[span]), np.zeros(_RECENT, np.int64)
        used = _find_borders(*nodes, *lists, span.start, recent, found)
        return Borders._make(part[:used].copy() for part in found)

    return combine_borders(parallel_map(find, graph.blocks()))


def combine_borders(parts: Sequence[Borders]) -> Borders:
    """Return one entry for each pair of different basins."""
    first, second, heights, sums = concatenated(parts)
    order, starts = group_pairs(first, second)
    ends = first[order[starts]], second[order[starts]]
    return Borders(
        np.minimum(*ends),
        np.maximum(*ends),
        np.maximum.reduceat(heights[order], starts),
        np.add.reduceat(sums.take(order, axis=0), starts),
    )


def group_pairs(first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """Return an order of the pairs of different numbers, and where each run of one pair starts."""
    apart = np.flatnonzero(first != second)
    keys = (np.minimum(first, second) << 32 | np.maximum(first, second))[apart]
    order = np.argsort(keys)
    return apart[order], np.flatnonzero(np.diff(keys[order], prepend=-1))


@inline
def square_between(points: Stored, first: int, second: int) -> float:
    square = 0.0
    for column in range(points.shape[1]):
        square += (points[np.uint32(first), column] - points[np.uint32(second), column]) ** 2
    return square


@kernel
def _find_borders(
    points: Stored,
    heights: Floats,
    closeness: Floats,
    basin: Labels,
    neighbors: Labels,
    shared: Shared,
    linked: Mask,
    first: int,
    recent: Indices,
    found: Borders,
) -> int:
    used = 0
    for node in range(first, first + len(shared)):
        own = basin[node]
        for place in range(shared.shape[1] if own != NOISE else 0):
            other, common = neighbors[node, place], shared[node - first, place]
            theirs = basin[np.uint32(other)]
            if (common != NOT_MUTUAL) & (theirs != own) & (theirs != NOISE):
                entry = _entry_for(min(own, theirs), max(own, theirs), recent, found, used)
                used, total = max(used, entry + 1), found.sums[entry]
                saddle = min(heights[node], heights[other])
                length = square_between(points, node, other) * closeness[node] * closeness[other]
                found.heights[entry] = max(found.heights[entry], saddle)
                total[CROSSINGS] += 1
                total[LINKS] += linked[node - first, place]
                total[OVERLAPS] += common
                total[SHORTNESS] += np.rint(np.exp(-2 * length) * STEPS) / STEPS
    return used


@inline
def _entry_for(first: int, second: int, recent: Indices, found: Borders, used: int) -> int:
    """Return the border's entry if it is remembered, or else a new one."""
    slot = (first * 67 + second) & (_RECENT - 1)
    entry: int = recent[slot]
    if entry < used and found.first[entry] == first and found.second[entry] == second:
        return entry
    recent[slot] = used
    found.first[used], found.second[used], found.heights[used] = first, second, -np.inf
    for column in range(found.sums.shape[1]):
        found.sums[used, column] = 0.0
    return used
