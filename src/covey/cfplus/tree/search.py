"""Range queries on a finished tree, pruned by covering radius."""

from typing import NamedTuple

import numpy as np

from covey.cfplus.tree.build import Index
from covey.cfplus.tree.nodes import groups_of, squares_to
from covey.core.arrays import Floats, Indices
from covey.jit.decorators import inline, step
from covey.jit.lanes import (
    WIDTH,
    Lanes,
    below,
    convert,
    count_bits,
    load,
    pack,
    splat,
    store,
)

_SLACK = 1 + 1e-9  # so that rounding never prunes a true answer


class Hits(NamedTuple):
    """One thread's space for the results of range queries."""

    positions: Indices
    squares: Floats  # squared distances between centres
    stack: Indices


def make_hits(index: Index, capacity: int | None = None) -> Hits:
    """Return space for `capacity` hits, or by default for whatever one query can find."""
    capacity = capacity or len(index.ends)
    stack = np.empty((index.levels[index.root] + 2) * index.slots, np.int64)
    return Hits(np.empty(capacity, np.int64), np.empty(capacity), stack)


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
