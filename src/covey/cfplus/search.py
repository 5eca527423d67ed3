"""Queries on a finished tree, pruned by covering radius."""

from typing import NamedTuple

import numpy as np

from covey.cfplus.nodes import groups_of, nearest_entry, squares_to
from covey.cfplus.tree import Index
from covey.core.arrays import Floats, Indices
from covey.core.kernel import inline, step
from covey.core.lanes import WIDTH, below, load, lowest_bit, splat, store

_SLACK = 1 + 1e-9  # so that rounding never prunes a true answer


class Hits(NamedTuple):
    """One thread's space for the results of range queries."""

    positions: Indices
    squares: Floats  # squared distances between centres
    stack: Indices
    lanes: Floats


def make_hits(index: Index, capacity: int) -> Hits:
    stack = np.empty((index.levels[index.root] + 1) * index.slots, np.int64)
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
        if is_leaf and count + index.sizes[node] > len(hits.positions):
            return -1
        first, last = groups_of(index.slots, node, index.sizes[node])
        for group in range(first, last):
            wanted = below(splat(start), load(index.ends, group * WIDTH))
            if wanted == 0:
                continue
            limit = (load(index.radii, group * WIDTH) + splat(reach)) * splat(_SLACK)
            squares = squares_to(index.means, group, point, limit * limit)
            wanted &= ~below(limit * limit, squares)
            store(hits.lanes, 0, squares)
            while wanted:
                lane = lowest_bit(wanted)
                wanted &= wanted - 1
                entry = np.uint64(group * WIDTH + lane)
                if is_leaf:
                    hits.positions[count] = int(index.ends[entry]) - 1
                    hits.squares[count] = hits.lanes[lane]
                    count += 1
                else:
                    hits.stack[depth] = index.children[entry]
                    depth += 1
    return count


@inline
def descend(index: Index, point: Floats, bound: float) -> tuple[int, float]:
    """Follow the nearest centres down to a microcluster, which need not be the nearest of all.

    Returns its position and squared distance, or -1 and `bound` if it is not below that.
    """
    node = index.root
    for level in range(index.levels[node], -1, -1):
        groups = groups_of(index.slots, node, index.sizes[node])
        entry, square = nearest_entry(index.means, groups, point, np.inf if level else bound)
        if level:
            node = index.children[entry]
    return (int(index.ends[entry]) - 1 if entry >= 0 else -1), square
