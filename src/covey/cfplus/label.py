"""Row labels: that of the nearest microcluster centre, or noise if beyond twice the threshold.

Most rows need no search. In few dimensions each grid cell is judged once: either one label holds
for all of it, or a short list of centres can be nearest. In many dimensions the search usually
meets a centre less than half as far as its nearest centre of another label.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.cfplus.grid import (
    AHEAD,
    CACHED_CELLS,
    MAX_DIMENSIONS,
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
from covey.cfplus.nodes import ZERO, square_between, squares_to
from covey.cfplus.search import NO_LABEL, Centers, Hits, beats, make_hits, nearest, within
from covey.cfplus.tree import Index, Tree
from covey.core.arrays import Floats, Indices, Labels, Points, aligned_empty
from covey.core.kernel import inline, kernel, step
from covey.core.labels import NOISE
from covey.core.lanes import WIDTH, below, load, lowest_bit
from covey.core.threads import parallel_map, spans

_VERDICT = 3  # follows a cell's key: a label, or -2 minus where its list of centres starts
_MOST_GUIDES = 256
_MOST_CELLS = 1 << 19


class _Memo(NamedTuple):
    """The cells that one thread has judged."""

    table: CellTable
    lists: Indices  # each is a length, then that many positions
    used: Indices  # how many cells, and how much of `lists`
    center: Floats


def make_centers(tree: Tree, labels: Labels, ranks: Indices, reach: float) -> Centers:
    means, weights, _ = tree.microclusters
    guides = np.zeros(0, np.int64)
    if means.shape[1] > MAX_DIMENSIONS:
        heaviest = np.argsort(-weights, kind="stable")
        guides = heaviest[np.sort(np.unique(labels[heaviest], return_index=True)[1])[:_MOST_GUIDES]]
    padded = np.resize(guides, -(-len(guides) // WIDTH) * WIDTH)
    grouped = aligned_empty((len(padded) // WIDTH, means.shape[1], WIDTH), np.float64)
    grouped[:] = means[padded].reshape(len(grouped), WIDTH, means.shape[1]).transpose(0, 2, 1)
    cleared = np.zeros(len(means))
    centers = Centers(means, labels, ranks, reach, cleared, padded, grouped, np.zeros(len(padded)))
    if len(guides):
        # A query to clear a centre pays only if it spares many rows theirs.
        busy = np.union1d(guides, np.flatnonzero(weights >= 16 * weights.min()))
        parallel_map(
            lambda span: _clear(tree.search, centers, busy[span], make_hits(tree.search)),
            spans(len(busy), 64),
        )
        centers.guide_cleared[:] = cleared[padded]
    return centers


def labeller(
    index: Index, centers: Centers, threshold: float, n_rows: int
) -> Callable[[Points, Labels], None]:
    """Return a function that writes the labels of a block of points; threads may share it."""
    size, dimensions = centers.means.shape
    own, all_noise = threading.local(), centers.labels.max(initial=NOISE) == NOISE
    # Small cells are more often settled, but each must be judged, which few rows do not repay.
    grid = make_grid(threshold * (1 if n_rows > 200 * size else 1.6), np.zeros(min(dimensions, 3)))

    def label(points: Points, labels: Labels) -> None:
        hits = make_hits(index)
        if all_noise:
            labels[:] = NOISE
        elif dimensions > MAX_DIMENSIONS:
            _label_by_search(index, centers, points, labels, hits)
        else:
            if not hasattr(own, "memo"):
                own.memo = _make_memo(min(n_rows, 16 * size + 1024, _MOST_CELLS), size, dimensions)
            _label_by_cell(index, centers, grid, own.memo, points, labels, hits)

    return label


def _make_memo(cells: int, centers: int, dimensions: int) -> _Memo:
    lists = np.empty(4 * cells + centers + 1, np.int64)
    return _Memo(make_table(cells, 4), lists, np.zeros(2, np.int64), np.empty(dimensions))


@kernel
def _clear(index: Index, centers: Centers, positions: Indices, hits: Hits) -> None:
    for position in positions:
        own, farthest = ZERO + centers.labels[position], (2 * centers.reach) ** 2
        _, square = nearest(index, centers, centers.means[position], farthest, own, hits)
        centers.cleared[position] = square / 4 * (1 - 1e-9)


@kernel
def _label_by_search(
    index: Index, centers: Centers, points: Points, labels: Labels, hits: Hits
) -> None:
    credit = 64  # guides are dropped if they mostly fail, which changes no label
    for row in range(len(points)):
        best = _guide(centers, points[row]) if credit > 0 else -1
        credit += 2 if best >= 0 else -1
        if best < 0:
            best, _ = nearest(index, centers, points[row], centers.reach**2, NO_LABEL, hits)
        labels[row] = centers.labels[best] if best >= 0 else NOISE


@inline
def _guide(centers: Centers, point: Floats) -> int:
    """Return the position of a guide that has cleared the point, or -1."""
    for group in range(len(centers.guide_means)):
        cleared = load(centers.guide_cleared, group * WIDTH)
        hit = below(squares_to(centers.guide_means, group, point, cleared), cleared)
        if hit:
            return int(centers.guides[group * WIDTH + lowest_bit(hit)])
    return -1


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
        if beats(centers, listed[item], square, best, least):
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
    reach = centers.reach
    if reach == np.inf:  # noise is assigned too, so the nearest centre bounds the search
        reach = np.sqrt(nearest(index, centers, center, reach, NO_LABEL, hits)[1]) + corner
    count = within(index, center, reach + corner, ZERO, hits, ZERO)
    if count == 0:
        return NOISE
    best, least = hits.positions[0], hits.squares[0]
    for hit in range(count):
        best = hits.positions[hit] if hits.squares[hit] < least else best
        least = min(least, hits.squares[hit])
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
