"""Counting the neighbours that two points share.

Points are taken a block at a time, one in each lane. A table has a row for every neighbour of the
block, with a 1 in the lanes whose lists hold it. Adding up the rows of a neighbour's own list then
compares that list with all the lists of the block at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Labels, aligned_zeros
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import load, repeat, store
from covey.jit.threads import parallel_map, spans
from covey.neighbors.limits import MOST_NARROW

NOT_MUTUAL = -1

_BLOCK = 32
_MUTUAL = 2**15  # added to a lane when the list holds that lane's own point

Shared = NDArray[np.signedinteger[Any]]
"""(points, k): for each neighbour, the size of the overlap of the two lists, or NOT_MUTUAL."""


class _Table(NamedTuple):
    slots: NDArray[np.uint32]  # where each point's row starts; 0 is a row of zeros
    members: Labels  # the point of each row
    marks: NDArray[np.uint16]
    sums: NDArray[np.uint16]


def count_shared(
    neighbors: Labels, n_own: int | None = None, n_points: int | None = None
) -> Shared:
    """Compare the list of each point, or of the first `n_own`, with its neighbours' lists.

    Lists may name points up to `n_points`. One that has no list is nobody's mutual neighbour.
    """
    n_own = len(neighbors) if n_own is None else n_own
    n_points = len(neighbors) if n_points is None else n_points
    k = neighbors.shape[1]
    shared = np.empty((n_own, k), np.int8 if k <= MOST_NARROW else np.int16)
    rows = _BLOCK * (k + 1) + 2

    def count(span: slice) -> None:
        marks, sums = aligned_zeros((2, rows * _BLOCK), np.uint16)
        table = _Table(np.zeros(n_points, np.uint32), np.empty(rows, np.int32), marks, sums)
        for part in spans(span.stop - span.start, 64 * _BLOCK):
            counts = np.empty((part.stop - part.start, k), np.int16)
            _count(neighbors, span.start + part.start, table, counts)
            shared[span][part] = counts

    # A task pays for its table, so that tasks grow with the points.
    blocks = max((1 << 19) // (k * k + 64), n_points // (64 * _BLOCK), 1)
    parallel_map(count, spans(n_own, blocks * _BLOCK), "similarities")
    return shared


@kernel
def _count(neighbors: Labels, first: int, table: _Table, counts: NDArray[np.int16]) -> None:
    for start in range(0, len(counts), _BLOCK):
        size = min(_BLOCK, len(counts) - start)
        used = _mark(neighbors, first + start, size, table)
        _add_up(neighbors, used, table)
        for lane in range(size):
            for place in range(neighbors.shape[1]):
                slot = table.slots[np.uint32(neighbors[np.uint32(first + start + lane), place])]
                total = table.sums[np.uint32(slot + lane)]
                counts[np.uint32(start + lane), place] = max(total - _MUTUAL, NOT_MUTUAL)
        for row in range(1, used):
            table.slots[np.uint32(table.members[row])] = 0
            store(table.marks, row * _BLOCK, repeat(np.uint16(0), _BLOCK))


@inline
def _mark(neighbors: Labels, first: int, size: int, table: _Table) -> int:
    """Fill the table for a block, and return how many rows it takes."""
    for lane in range(size):
        table.slots[first + lane], table.members[lane + 1] = (lane + 1) * _BLOCK, first + lane
        table.marks[(lane + 1) * _BLOCK + lane] = _MUTUAL
    used = size + 1
    for lane in range(size):
        for place in range(neighbors.shape[1]):  # without branches, as none could be predicted
            point = np.uint32(neighbors[np.uint32(first + lane), place])
            is_new = table.slots[point] == 0
            slot = table.slots[point] + is_new * used * _BLOCK
            table.slots[point], table.members[np.uint32(used)] = slot, point
            table.marks[np.uint32(slot + lane)] = 1
            used += is_new
    return used


@inline
def _add_up(neighbors: Labels, used: int, table: _Table) -> None:
    for row in range(1, used):
        point, sums = np.uint32(table.members[row]), repeat(np.uint16(0), _BLOCK)
        if point < len(neighbors):
            for place in range(neighbors.shape[1]):
                sums += load(table.marks, table.slots[np.uint32(neighbors[point, place])], _BLOCK)
        store(table.sums, row * _BLOCK, sums)


def count_overlaps(neighbors: Labels) -> NDArray[np.int16]:
    """Return for every link, mutual or not, the overlap of the two lists with their own points."""
    overlaps = np.empty(neighbors.shape, np.int16)
    size = max((1 << 23) // (neighbors.shape[1] ** 2 + 1), len(neighbors) // 256, 1)
    parallel_map(
        lambda span: _overlap(
            neighbors, span.start, np.zeros(len(neighbors), np.uint8), overlaps[span]
        ),
        spans(len(neighbors), size),
    )
    return overlaps


@kernel
def _overlap(
    neighbors: Labels, first: int, marks: NDArray[np.uint8], overlaps: NDArray[np.int16]
) -> None:
    for point in range(first, first + len(overlaps)):
        marks[point] = 1
        for other in neighbors[point]:
            marks[np.uint32(other)] = 1
        for place, other in enumerate(neighbors[point]):
            count = 1
            for third in neighbors[np.uint32(other)]:
                count += marks[np.uint32(third)]
            overlaps[point - first, place] = count
        marks[point] = 0
        for other in neighbors[point]:
            marks[np.uint32(other)] = 0
