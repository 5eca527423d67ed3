"""Queries on a finished tree, pruned by covering radius."""

from typing import NamedTuple

import numpy as np

from covey.cfplus.tree.build import Index
from covey.cfplus.tree.nodes import ZERO, groups_of, squares_to
from covey.core.arrays import Floats, Indices, Labels, Points
from covey.jit.decorators import inline, step
from covey.jit.lanes import (
    WIDTH,
    Lanes,
    below,
    convert,
    count_bits,
    load,
    lowest_bit,
    pack,
    splat,
    store,
)

NO_LABEL = ZERO - 2
_SLACK = 1 + 1e-9  # so that rounding never prunes a true answer


class Centers(NamedTuple):
    """The labelled centres that rows are matched to, by position in the tree."""

    means: Points
    labels: Labels
    ranks: Indices  # of two centres equally near, the lower rank wins
    reach: float
    cleared: Floats  # squared distances within which a row surely has the centre's label
    guides: Indices  # the heaviest centre of each large cluster, which are tried before the tree
    guide_means: Floats  # in groups, as in the tree
    guide_cleared: Floats


class Hits(NamedTuple):
    """One thread's space for the results of range queries, or for the queue of `nearest`."""

    positions: Indices
    squares: Floats  # squared distances between centres
    stack: Indices
    lanes: Floats


def make_hits(index: Index, capacity: int | None = None) -> Hits:
    """Return space for `capacity` hits, or by default for whatever one query can find."""
    capacity = capacity or len(index.ends)
    stack = np.empty((index.levels[index.root] + 2) * index.slots, np.int64)
    return Hits(np.empty(capacity, np.int64), np.empty(capacity), stack, np.empty(WIDTH))


@step
def within(index: Index, point: Floats, reach: float, start: int, hits: Hits, count: int) -> int:
    """Find the microclusters from position `start` on whose edge is within `reach` of the point.

    They follow the `count` hits already there. Returns the new count, or -1 if there is no room.
    A few that are beyond reach by a rounding error may be among them.
    """
    hits.stack[0] = index.root
    depth = 1
    while depth:
        depth -= 1
        node = hits.stack[depth]
        is_leaf = index.levels[node] == 0
        if is_leaf and count + index.slots > len(hits.positions):
            return -1
        first, last = groups_of(index.slots, node, index.sizes[node])
        for group in range(first, last):
            wanted, squares = _reachable(index, group, point, reach, start)
            if is_leaf:  # hits are packed rather than looped over, which would be mispredicted
                positions = convert(load(index.ends, group * WIDTH) - 1.0, hits.positions)
                store(hits.positions, count, pack(positions, wanted))
                store(hits.squares, count, pack(squares, wanted))
                count += count_bits(wanted)
            else:
                store(hits.stack, depth, pack(load(index.children, group * WIDTH), wanted))
                depth += count_bits(wanted)
    return count


@step
def nearest(
    index: Index, centers: Centers, point: Floats, bound: float, ignored: int, hits: Hits
) -> tuple[int, float]:
    """Return the position and squared distance of the nearest centre whose label is not `ignored`.

    Returns -1 and `bound` if none is within that. Nodes are opened nearest first, and the search
    stops at any centre that has cleared the point, as that one has the label of the nearest.
    """
    best, node, waiting = -1, index.root, 0
    while True:
        first, last = groups_of(index.slots, node, index.sizes[node])
        if index.levels[node]:
            waiting = _queue_children(index, first, last, point, np.sqrt(bound), hits, waiting)
            first = last
        for group in range(first, last):
            squares = squares_to(index.means, group, point, splat(bound))
            wanted = (squares <= bound) & below(squares, np.inf)
            store(hits.lanes, 0, squares)
            while wanted:
                lane = lowest_bit(wanted)
                wanted &= wanted - 1
                position = int(index.ends[np.uint64(group * WIDTH + lane)]) - 1
                square = hits.lanes[lane]
                if centers.labels[position] != ignored and _beats(
                    centers, position, square, best, bound
                ):
                    best, bound = position, square
                    if square <= centers.cleared[position] and ignored == NO_LABEL:
                        return best, bound
        node, waiting = _next_node(index, np.sqrt(bound), hits, waiting)
        if node < 0:
            return best, bound


@inline
def _beats(centers: Centers, position: int, square: float, best: int, least: float) -> bool:
    """Whether a centre at a squared distance is nearer than the best so far, which may be -1."""
    if square != least:
        return square < least
    return best < 0 or bool(centers.ranks[position] < centers.ranks[best])


@inline
def _queue_children(
    index: Index, first: int, last: int, point: Floats, reach: float, hits: Hits, waiting: int
) -> int:
    for group in range(first, last):
        wanted, squares = _reachable(index, group, point, reach, ZERO)
        store(hits.squares, waiting, pack(squares, wanted))
        while wanted:
            hits.positions[waiting] = group * WIDTH + lowest_bit(wanted)
            wanted &= wanted - 1
            waiting += 1
    return waiting


@inline
def _next_node(index: Index, reach: float, hits: Hits, waiting: int) -> tuple[int, int]:
    """Take the nearest of the entries queued last that is still within reach; -1 if none is."""
    while waiting:
        pick = waiting = waiting - 1
        square = hits.squares[pick]
        for other in range(max(waiting - 2 * index.slots, 0), waiting):
            pick = other if hits.squares[other] < square else pick
            square = min(square, hits.squares[other])
        entry = hits.positions[pick]
        hits.positions[pick], hits.squares[pick] = hits.positions[waiting], hits.squares[waiting]
        if square <= ((index.radii[entry] + reach) * _SLACK) ** 2:
            return index.children[entry], waiting
    return -1, waiting


@inline
def _reachable(
    index: Index, group: int, point: Floats, reach: float, start: int
) -> tuple[int, Lanes]:
    """Return a bit for each entry that can hold a hit from `start` on, and squared distances."""
    wanted = below(splat(start), load(index.ends, group * WIDTH))
    if wanted == 0:
        return wanted, splat(np.inf)
    limit = (load(index.radii, group * WIDTH) + reach) * _SLACK
    squares = squares_to(index.means, group, point, limit * limit)
    return wanted & (squares <= limit * limit), squares
