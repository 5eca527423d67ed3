"""A hash of grid cells, which stands in front of the tree when there are few dimensions.

A cell's diagonal is at most the threshold, so its rows belong in one microcluster. Adding them up
costs a few nanoseconds a row, and leaves the tree only the cells, in an order of their own.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Indices, Points, aligned_empty
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import bits_of, prefetch

MAX_DIMENSIONS = 3
CACHED_CELLS, AHEAD = 8192, 128  # beyond so many cells, fetch those of so many rows ahead
_STRAY_CELLS = 8
_OFF_EDGE = 7 / 15  # where the anchor lies in its cell: on no edge at any number of halvings
Triple = tuple[float, float, float]

_ROUNDER = 1.5 * 2.0**52  # adding this rounds to a whole number, which the low bits then hold
LABEL = 3  # where a labeller's cell has its label, after its key
_WEIGHT, _MEAN, _SPREAD = 3, 4, 7  # a cell fills one cache line, starting with its key


class Grid(NamedTuple):
    """Cubic cells, of which one is centred on `offset`. Missing dimensions count as zero."""

    side: float
    offset: Triple


class CellTable(NamedTuple):
    """Open addressing: each slot holds one more than a row of `cells`, or 0 if it is free."""

    slots: NDArray[np.uint32]
    cells: Floats  # the key, then whatever the owner keeps
    shift: int


def make_grid(threshold: float, anchor: Floats, halvings: int = 0) -> Grid:
    """Return a grid that moves with `anchor`. Its cells nest in those of fewer halvings."""
    whole = threshold / math.sqrt(max(len(anchor), 2))
    side = whole / 2**halvings
    shift = side / 2 - whole * _OFF_EDGE
    x, y, z = [math.fmod(value, whole) + shift for value in anchor] + [0.0] * (3 - len(anchor))
    return Grid(side, (x, y, z))


def make_table(capacity: int, width: int) -> CellTable:
    # A table that fits the cache is kept emptier, as each collision is a mispredicted branch.
    bits = (2 * capacity - 1).bit_length() + (capacity <= 2 * CACHED_CELLS)
    return CellTable(
        np.zeros(1 << bits, np.uint32), aligned_empty((capacity, width), np.float64), 64 - bits
    )


def add_up_cells(entries: Entries, grid: Grid) -> Entries:
    """Return one entry for each occupied cell. A table that fits the cache is tried first."""
    for capacity in min(entries.size + 1, 2 * CACHED_CELLS), entries.size + 1:
        table = make_table(capacity, 8)
        if len(cells := table.cells[: _add_up(*entries, grid, table)]) < capacity:
            break
    means = cells[:, _MEAN : _MEAN + entries.means.shape[1]]
    return Entries(means.copy(), cells[:, _WEIGHT].copy(), cells[:, _SPREAD].copy())


def curve_codes(points: Points, grid: Grid, anchor: Floats) -> Indices:
    """Return the place of each point's cell along a Z-shaped curve."""
    codes = np.empty(len(points), np.int64)
    _encode(points, anchor[None].copy(), grid, codes)
    return codes


def insertion_order(cells: Entries, grid: Grid, anchor: Floats) -> Indices:
    """Order blocks of cells along a Z-shaped curve, which keeps the tree's nodes compact.

    In a block the black cells of a chessboard go first, so that microclusters form close together
    and stay linked along thin curves. Of each colour the heavy cells go first, so that they form
    around dense places rather than across gaps. Blocks of a few stray cells come last, where they
    cannot change what the others become.
    """
    codes = curve_codes(cells.means, grid, anchor)
    # Sixteenths of an octave, cut where no ratio of small counts falls.
    octaves = np.log2(cells.weights / cells.weights.min(initial=np.inf))
    lightness = 255 - np.minimum(16 * octaves + 0.3, 255).astype(np.int64)
    white = (codes ^ codes >> 1 ^ codes >> 2) & 1
    order = np.argsort(codes >> 15 << 24 | white << 23 | lightness << 15 | codes & 0x7FFF)
    _defer_strays(codes, order, np.empty_like(order))
    return order


@inline
def triple(points: Points, row: int | np.uint64) -> Triple:
    dimensions = points.shape[1]
    return (
        points[row, 0],
        points[row, 1] if dimensions > 1 else 0.0,
        points[row, 2] if dimensions > 2 else 0.0,
    )


@inline
def cell_key(grid: Grid, point: Triple) -> Triple:
    # Keys stay floats, as a far-off row would overflow an integer.
    scale = 1 / grid.side
    return (
        (point[0] - grid.offset[0]) * scale + _ROUNDER,
        (point[1] - grid.offset[1]) * scale + _ROUNDER,
        (point[2] - grid.offset[2]) * scale + _ROUNDER,
    )


@inline
def cell_center(grid: Grid, key: Triple, dimension: int) -> float:
    return grid.offset[dimension] + (key[dimension] - _ROUNDER) * grid.side


@inline
def fetch_ahead(table: CellTable, grid: Grid, points: Points) -> None:
    """Start loading the points' cells. With no branch in the way, the cache misses overlap."""
    for row in range(len(points)):
        slot = _first_slot(table, cell_key(grid, triple(points, row)))
        prefetch(table.cells, max(np.int64(table.slots[slot]) - 1, 0) * table.cells.shape[1])


@inline
def _first_slot(table: CellTable, key: Triple) -> np.uint64:
    mixed = (  # from √3, √2 and √5, so that no short step in the lattice returns to the same slot
        bits_of(key[0]) * 0x5DB3D742C265539D
        + bits_of(key[1]) * 0x6A09E667F3BCC909
        + bits_of(key[2]) * 0x3C6EF372FE94F82B
    )
    return np.uint64(mixed) >> np.uint64(table.shift)


@inline
def slot_of(table: CellTable, key: Triple) -> np.uint64:
    """Return the slot of the cell with this key, or the free one that it would take."""
    slot, cells = _first_slot(table, key), table.cells
    while table.slots[slot]:
        row = np.uint32(table.slots[slot] - 1)
        if (cells[row, 0] == key[0]) & (cells[row, 1] == key[1]) & (cells[row, 2] == key[2]):
            break
        slot = (slot + np.uint64(1)) & np.uint64(len(table.slots) - 1)
    return slot


@inline
def locate(table: CellTable, key: Triple, count: int) -> int:
    """Return the row of the cell with this key. A new cell is put in row `count`."""
    slot = slot_of(table, key)
    if table.slots[slot]:
        return int(table.slots[slot] - 1)
    table.slots[slot] = count + 1
    table.cells[count, 0], table.cells[count, 1], table.cells[count, 2] = key
    return count


@kernel
def _add_up(means: Points, weights: Floats, spreads: Floats, grid: Grid, table: CellTable) -> int:
    count = 0
    for row in range(len(means)):
        if count > CACHED_CELLS and row % AHEAD == 0:
            fetch_ahead(table, grid, means[row : row + AHEAD])
        weight = weights[row] if len(weights) else 1.0
        if count == len(table.cells):
            break
        if weight == 0:
            continue
        spread = spreads[row] if len(spreads) else 0.0
        x, y, z = triple(means, row)
        found = locate(table, cell_key(grid, (x, y, z)), count)
        cell = table.cells[np.uint32(found)]
        if found == count:
            count += 1
            cell[_WEIGHT], cell[_SPREAD] = weight, spread
            cell[_MEAN], cell[_MEAN + 1], cell[_MEAN + 2] = x, y, z
            continue
        share = weight / (cell[_WEIGHT] + weight)
        x, y, z = x - cell[_MEAN], y - cell[_MEAN + 1], z - cell[_MEAN + 2]
        cell[_SPREAD] += spread + (x * x + y * y + z * z) * (cell[_WEIGHT] * share)
        cell[_WEIGHT] += weight
        cell[_MEAN] += x * share
        cell[_MEAN + 1] += y * share
        cell[_MEAN + 2] += z * share
    return count


@kernel
def _encode(means: Points, anchor: Points, grid: Grid, codes: Indices) -> None:
    origin = cell_key(grid, triple(anchor, 0))
    for row in range(len(means)):
        key = cell_key(grid, triple(means, row))
        codes[row] = (
            _every_third_bit(bits_of(key[0]) - bits_of(origin[0])) << 2
            | _every_third_bit(bits_of(key[1]) - bits_of(origin[1])) << 1
            | _every_third_bit(bits_of(key[2]) - bits_of(origin[2]))
        )


@kernel
def _defer_strays(codes: Indices, order: Indices, strays: Indices) -> None:
    kept = deferred = start = 0
    for stop in range(1, len(order) + 1):
        if stop == len(order) or (codes[order[stop]] ^ codes[order[start]]) >> 15:
            for place in range(start, stop):
                if stop - start <= _STRAY_CELLS:
                    strays[deferred], deferred = order[place], deferred + 1
                else:
                    order[kept], kept = order[place], kept + 1
            start = stop
    for place in range(deferred):
        order[kept + place] = strays[place]


@inline
def _every_third_bit(value: int) -> int:
    """Spread out the low 18 bits. The curve wraps beyond them, which costs only locality."""
    value = (value + 16) & 0x3FFFF  # the anchor lies in the middle of a block
    value = (value | value << 32) & 0x1F00000000FFFF
    value = (value | value << 16) & 0x1F0000FF0000FF
    value = (value | value << 8) & 0x100F00F00F00F00F
    value = (value | value << 4) & 0x10C30C30C30C30C3
    return (value | value << 2) & 0x1249249249249249
