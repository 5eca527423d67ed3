"""Row labels: that of the nearest microcluster centre, or noise if beyond twice the threshold.

Most rows need no search. In few dimensions each grid cell is judged once: either one label holds
for all of it, or a short list of centres can be nearest. In many dimensions a descent usually meets
a centre less than half as far as its nearest centre of another label.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.cfplus.grid import (
    MAX_DIMENSIONS,
    CellTable,
    Grid,
    Triple,
    cell_center,
    cell_key,
    locate,
    make_grid,
    make_table,
    triple,
)
from covey.cfplus.nodes import ZERO, square_between
from covey.cfplus.search import Hits, descend, make_hits, within
from covey.cfplus.tree import Index, Tree
from covey.core.arrays import Floats, Indices, Labels, Points
from covey.core.kernel import inline, kernel, step
from covey.core.labels import NOISE
from covey.core.threads import parallel_map, spans

_VERDICT = 3  # follows a cell's key: a label, or -2 minus where its list of centres starts
_MOST_CELLS = 1 << 19


class Centers(NamedTuple):
    """The labelled centres that rows are matched to, by position in the tree."""

    means: Points
    labels: Labels
    ranks: Indices  # of two centres equally near, the lower rank wins
    reach: float
    cleared: Floats  # squared distances within which a row surely has the centre's label


class _Memo(NamedTuple):
    """The cells that one thread has judged."""

    table: CellTable
    lists: Indices  # each is a length, then that many positions
    used: Indices  # how many cells, and how much of `lists`
    center: Floats


def make_centers(tree: Tree, labels: Labels, ranks: Indices, reach: float) -> Centers:
    means, weights, _ = tree.microclusters
    centers = Centers(means, labels, ranks, reach, np.zeros(len(means)))
    if means.shape[1] > MAX_DIMENSIONS:
        # A query to clear a centre pays only if it spares several rows theirs.
        busy = np.flatnonzero(weights > 2 * weights.min(initial=np.inf))
        chosen = busy if len(means) > 2048 else np.arange(len(means))
        parallel_map(
            lambda span: _clear(
                tree.search, centers, chosen[span], make_hits(tree.search, len(means))
            ),
            spans(len(chosen), 256),
        )
    return centers


def labeller(
    index: Index, centers: Centers, threshold: float, n_rows: int
) -> Callable[[Points, Labels], None]:
    """Return a function that writes the labels of a block of points; threads may share it."""
    size, dimensions = centers.means.shape
    own = threading.local()

    def label(points: Points, labels: Labels) -> None:
        hits = make_hits(index, size)
        if centers.labels.max(initial=NOISE) == NOISE:
            labels[:] = NOISE
        elif dimensions > MAX_DIMENSIONS:
            _label_by_descent(index, centers, points, labels, hits)
        else:
            if not hasattr(own, "memo"):
                own.memo = _make_memo(min(n_rows, 16 * size + 1024, _MOST_CELLS), size, dimensions)
            grid = make_grid(threshold, np.zeros(dimensions))
            _label_by_cell(index, centers, grid, own.memo, points, labels, hits)

    return label


def _make_memo(cells: int, centers: int, dimensions: int) -> _Memo:
    lists = np.empty(4 * cells + centers + 1, np.int64)
    return _Memo(make_table(cells, 4), lists, np.zeros(2, np.int64), np.empty(dimensions))


@inline
def _nearer(centers: Centers, position: int, square: float, best: int, least: float) -> bool:
    if square != least:
        return square < least
    return best < 0 or bool(centers.ranks[position] < centers.ranks[best])


@inline
def _nearest_hit(centers: Centers, hits: Hits, count: int, least: float) -> tuple[int, float]:
    """Return the nearest hit at a squared distance of at most `least`, or -1."""
    best = -1
    for hit in range(count):
        if _nearer(centers, hits.positions[hit], hits.squares[hit], best, least):
            best, least = hits.positions[hit], hits.squares[hit]
    return best, least


@kernel
def _clear(index: Index, centers: Centers, positions: Indices, hits: Hits) -> None:
    for position in positions:
        least = (2 * centers.reach) ** 2
        count = within(index, centers.means[position], 2 * centers.reach, ZERO, hits, ZERO)
        for hit in range(count):
            if centers.labels[hits.positions[hit]] != centers.labels[position]:
                least = min(least, hits.squares[hit])
        centers.cleared[position] = least / 4 * (1 - 1e-9)


@kernel
def _label_by_descent(
    index: Index, centers: Centers, points: Points, labels: Labels, hits: Hits
) -> None:
    for row in range(len(points)):
        best, square = descend(index, points[row], centers.reach**2)
        if best < 0 or square >= centers.cleared[best]:
            count = within(index, points[row], np.sqrt(square), ZERO, hits, ZERO)
            best, _ = _nearest_hit(centers, hits, count, centers.reach**2)
        labels[row] = centers.labels[best] if best >= 0 else NOISE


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
        if count == len(memo.table.cells):
            for slot in range(len(memo.table.slots)):
                memo.table.slots[slot] = 0
            count = memo.used[1] = 0
        key = cell_key(grid, triple(points, row))
        cell = np.uint32(locate(memo.table, key, count))
        if cell == count:
            memo.table.cells[cell, _VERDICT] = _judge(index, centers, grid, memo, key, hits)
            has_room = memo.used[1] + len(centers.means) < len(memo.lists)
            count = count + 1 if has_room else len(memo.table.cells)
        verdict = int(memo.table.cells[cell, _VERDICT])
        if verdict < NOISE:
            verdict = _label_from_list(centers, memo.lists[-2 - verdict :], points[row])
        labels[row] = verdict
    memo.used[0] = count


@inline
def _label_from_list(centers: Centers, listed: Indices, point: Floats) -> int:
    best, least = -1, centers.reach**2
    for item in range(1, listed[0] + 1):
        square = square_between(point, centers.means[np.uint64(listed[item])])
        if _nearer(centers, listed[item], square, best, least):
            best, least = listed[item], square
    return int(centers.labels[best]) if best >= 0 else NOISE


@step
def _judge(index: Index, centers: Centers, grid: Grid, memo: _Memo, key: Triple, hits: Hits) -> int:
    """Return the verdict on a cell, having listed the centres that can be nearest if need be."""
    center, side = memo.center, grid.side
    for dimension in range(len(center)):
        center[dimension] = cell_center(grid, key, dimension)
        side += 1e-14 * (abs(center[dimension]) + grid.side)  # rounding blurs a cell's edges
    corner = side / 2 * np.sqrt(len(center))
    _, square = descend(index, center, centers.reach**2)
    reach = min(np.sqrt(square) + corner, centers.reach) + corner
    count = within(index, center, reach, ZERO, hits, ZERO)
    best, least = _nearest_hit(centers, hits, count, np.inf)
    if best < 0:
        return NOISE
    start, length = memo.used[1], 0
    label = int(centers.labels[best])
    settled = label == NOISE or np.sqrt(least) + corner < centers.reach
    for hit in range(count):
        rival, lead = hits.positions[hit], hits.squares[hit] - least
        for dimension in range(len(center)):  # the most that a corner of the cell can make up
            lead -= side * abs(centers.means[rival, dimension] - centers.means[best, dimension])
        if lead <= 1e-14 * hits.squares[hit]:
            length += 1
            memo.lists[start + length] = rival
            settled &= centers.labels[rival] == label
    if settled:
        return label
    memo.lists[start] = length
    memo.used[1] += length + 1
    return -2 - int(start)
