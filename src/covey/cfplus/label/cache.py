"""Row labels in few dimensions, where each grid cell is judged once.

Either one label holds for all of a cell, or a short list of centres can be nearest in it.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.cfplus.summary.grid import (
    AHEAD,
    CACHED_CELLS,
    LABEL,
    CellTable,
    Grid,
    Triple,
    cell_center,
    cell_key,
    fetch_ahead,
    locate,
    make_grid,
    make_table,
    triple,
)
from covey.cfplus.tree.build import Index
from covey.cfplus.tree.nodes import ZERO
from covey.cfplus.tree.search import Hits, make_hits, within
from covey.core.arrays import Floats, Indices, Labels, Points
from covey.core.labels import NOISE
from covey.jit.decorators import inline, kernel, step

Labeller = Callable[[Points, Labels], None]

_MOST_CELLS = 1 << 19
CACHED_CENTERS = 1 << 17  # the cells of more outgrow the memo


class Centers(NamedTuple):
    """The labelled centres that rows are matched to, by position in the tree."""

    means: Points
    labels: Labels
    ranks: Indices  # of two centres equally near, the lower rank wins
    reach: float


class _Memo(NamedTuple):
    """The cells that one thread has judged."""

    table: CellTable  # a cell has a label, or -2 minus where its list of centres starts
    lists: Indices  # each is a length, then that many positions
    used: Indices  # how many cells, and how much of `lists`
    center: Floats


def cell_labeller(index: Index, centers: Centers, threshold: float, n_rows: int) -> Labeller:
    """Return a labeller for about `n_rows` rows, in which each thread remembers its cells."""
    size, dimensions = centers.means.shape
    # Small cells are more often settled, but each must be judged, which few rows do not repay.
    grid = make_grid(threshold * (1 if n_rows > 200 * size else 2), np.zeros(dimensions))
    own = threading.local()

    def label(points: Points, labels: Labels) -> None:
        if not hasattr(own, "memo"):
            own.memo = _blank(centers, min(4 * n_rows + 1, 16 * size + 1024, _MOST_CELLS))
        _label_by_cell(index, centers, grid, own.memo, points, labels, make_hits(index))

    return label


def _blank(centers: Centers, cells: int) -> _Memo:
    size, dimensions = centers.means.shape
    lists, used = np.empty(4 * cells + size + 1, np.int64), np.zeros(2, np.int64)
    return _Memo(make_table(cells, 4), lists, used, np.empty(dimensions))


@kernel
def _label_by_cell(
    index: Index,
    centers: Centers,
    grid: Grid,
    memo: _Memo,
    points: Points,
    labels: Labels,
    hits: Hits,
) -> None:
    count = memo.used[0]
    for row in range(len(points)):
        if count > CACHED_CELLS and row % AHEAD == 0:
            fetch_ahead(memo.table, grid, points[row : row + AHEAD])
        if count == len(memo.table.cells):
            for slot in range(len(memo.table.slots)):
                memo.table.slots[slot] = 0
            count = memo.used[1] = 0
        point = triple(points, row)
        key = cell_key(grid, point)
        cell = np.uint32(locate(memo.table, key, count))
        if cell == count:
            memo.table.cells[cell, LABEL] = _judge(index, centers, grid, memo, key, hits)
            has_room = memo.used[1] + len(centers.means) < len(memo.lists)
            count = count + 1 if has_room else len(memo.table.cells)
        cached = int(memo.table.cells[cell, LABEL])
        if cached < NOISE:
            cached = _label_from_list(centers, memo.lists[-2 - cached :], point)
        labels[row] = cached
    memo.used[0] = count


@inline
def _label_from_list(centers: Centers, listed: Indices, point: Triple) -> int:
    # A list rises in rank, so the first of equals wins, and the loop needs no branch.
    best, least = 0, np.inf
    for item in range(1, listed[0] + 1):
        position = listed[np.uint64(item)]
        square = _square(point, triple(centers.means, np.uint64(position)))
        best, least = (position if square < least else best), min(square, least)
    return int(centers.labels[np.uint64(best)]) if least <= centers.reach**2 else NOISE


@inline
def _square(first: Triple, second: Triple) -> float:
    return (first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2 + (first[2] - second[2]) ** 2


@step
def _judge(index: Index, centers: Centers, grid: Grid, memo: _Memo, key: Triple, hits: Hits) -> int:
    """Return what to cache for a cell, having listed the centres that can be nearest in it."""
    center, side = memo.center, grid.side
    for dimension in range(len(center)):
        center[dimension] = cell_center(grid, key, dimension)
        side += 1e-14 * (abs(center[dimension]) + grid.side)  # rounding blurs a cell's edges
    corner = side / 2 * np.sqrt(len(center))
    count = within(index, center, centers.reach + corner, ZERO, hits, ZERO)
    if count == 0:
        return NOISE
    best, least = hits.positions[0], hits.squares[0]
    for hit in range(count):
        best = hits.positions[hit] if hits.squares[hit] < least else best
        least = min(least, hits.squares[hit])
    start, length = memo.used[1], 0
    label = int(centers.labels[best])
    settled = label == NOISE or np.sqrt(least) + corner < centers.reach
    x, y, z = triple(centers.means, np.uint64(best))
    for hit in range(count):  # without branches, as none could be predicted
        rival = np.uint64(hits.positions[hit])
        other = triple(centers.means, rival)
        # The most that a corner of the cell can make up.
        edge = side * (abs(other[0] - x) + abs(other[1] - y) + abs(other[2] - z))
        can_win = hits.squares[hit] - least - edge <= 1e-14 * hits.squares[hit]
        memo.lists[np.uint64(start + length + 1)] = rival
        length += can_win
        settled &= (centers.labels[rival] == label) | (not can_win)
    if settled:
        return label
    _sort_by_rank(memo.lists[start + 1 : start + 1 + length], centers.ranks)
    memo.lists[start] = length
    memo.used[1] += length + 1
    return -2 - int(start)


@inline
def _sort_by_rank(listed: Indices, ranks: Indices) -> None:
    for item in range(1, len(listed)):
        while item and ranks[listed[item]] < ranks[listed[item - 1]]:
            listed[item], listed[item - 1] = listed[item - 1], listed[item]
            item -= 1
