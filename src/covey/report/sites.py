"""A bounded number of rows from each cluster, such that every other row is close to one of them.

Each cluster has a quadtree over its own box, and keeps a row from each cell of the deepest level
that has few enough cells. Neither the order of the rows nor their batches change the result.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Rows
from covey.report.plane import Plane

_BITS = 16  # of each coordinate; a key is a label above the interleaved bits of x and y
_SITES = 1 << 17  # the n-th largest cluster may keep an n-th of this, within these bounds:
_LEAST_SITES, _MOST_SITES = 2048, 16_384
_SPREAD = sum(((np.arange(1 << _BITS) >> bit) & 1) << 2 * bit for bit in range(_BITS))


class Boxes:
    """The box around each cluster. One that is narrower across the antimeridian reaches past it."""

    def __init__(self, plane: Plane, n_clusters: int) -> None:
        self.plane = plane
        # For x, y and, on a globe, x from 0 to 360. The last entry takes the noise.
        self._low = np.full((2 + plane.geo, n_clusters + 1), np.inf)
        self._high = -self._low

    def add(self, rows: Rows, labels: Labels) -> None:
        x, y = self.plane.places(rows).T
        for axis, values in enumerate([x, y, x + 360 * (x < 0)] if self.plane.geo else [x, y]):
            np.minimum.at(self._low[axis], labels, values)
            np.maximum.at(self._high[axis], labels, values)

    def corners(self) -> tuple[Floats, Floats]:
        """Return the least and the greatest x and y of each cluster; 0 if it has no row."""
        low, high = np.nan_to_num([self._low, self._high], posinf=0, neginf=0)[..., :-1]
        if self.plane.geo:
            across = high[2] - low[2] < high[0] - low[0] - 1e-9
            low[0, across], high[0, across] = low[2, across], high[2, across]
        return low[:2].T, high[:2].T


class Sites(NamedTuple):
    """The kept rows in label order, on each cluster's own square grid."""

    edges: Indices  # where each cluster's sites start, and where the last ones end
    steps: Indices  # (sites, 2): the grid square that the row is in
    cells: (
        Indices  # for each cluster, how many grid squares wide the cell is that a site stands for
    )
    origins: Floats  # (clusters, 2): x and y of the grid's corner
    squares: Floats  # (clusters, 2): the width and height of a grid square

    def steps_of(self, label: int) -> Indices:
        return self.steps[self.edges[label] : self.edges[label + 1]]

    def to_plane(self, label: int, steps: Floats) -> Floats:
        return np.asarray(self.origins[label] + steps * self.squares[label])


def choose_sites(boxes: Boxes, blocks: Iterable[tuple[Rows, Labels]]) -> Sites:
    """Thin the same rows that the boxes were measured on."""
    plane, (low, high) = boxes.plane, boxes.corners()
    squares = _grid_squares(plane, low, high)
    most = np.clip(_SITES // np.arange(1, len(low) + 1), _LEAST_SITES, _MOST_SITES)
    keys, levels = np.empty(0, np.int64), np.zeros(len(low), np.int64)
    for rows, labels in blocks:
        offsets, labels = plane.places(rows[labels >= 0]), labels[labels >= 0]
        if plane.geo:
            offsets[:, 0] += 360 * (offsets[:, 0] < low[:, 0].take(labels))
        offsets -= low.take(labels, axis=0)
        x, y = (offsets / squares.take(labels, axis=0)).astype(np.int64).T
        fresh = (
            labels.astype(np.int64) << 2 * _BITS | np.take(_SPREAD, x) << 1 | np.take(_SPREAD, y)
        )
        keys = _thinned(np.sort(np.concatenate([keys, fresh])), levels, most)
    even_bits = int(np.take(_SPREAD, -1))
    steps = np.searchsorted(_SPREAD, np.column_stack([keys >> 1, keys]) & even_bits)
    edges = np.searchsorted(keys >> 2 * _BITS, np.arange(len(low) + 1))
    return Sites(edges, steps, 1 << levels, low, squares)


def _grid_squares(plane: Plane, low: Floats, high: Floats) -> Floats:
    """A pile has no size of its own, so it borrows a small one."""
    stretch = np.column_stack([plane.stretch((low[:, 1] + high[:, 1]) / 2), np.ones(len(low))])
    sides = ((high - low) * stretch).max(axis=1)
    usual = np.median(sides[sides > 0]) if sides.any() else 0
    apart = np.ptp(low * stretch, axis=0).max() if len(low) else 0
    borrowed = 1e-3 if plane.geo else usual or apart / 100 or 1
    sides = np.where(sides > 0, sides, borrowed)
    sides = np.maximum(sides, 1e-10 * np.abs(low * stretch).max(axis=1))  # what floats can resolve
    return np.asarray(sides[:, None] / stretch / ((1 << _BITS) - 1))


def _thinned(keys: Indices, levels: Indices, most: Indices) -> Indices:
    """Return the first of the sorted keys in each cell, raising `levels` until few remain."""
    while True:
        cells = np.diff(keys >> 2 * _BITS, prepend=-1) > 0
        cells[1:] |= (keys[1:] ^ keys[:-1]) >> 2 * levels.take(keys[1:] >> 2 * _BITS) > 0
        keys = keys[cells]
        crowded = np.bincount(keys >> 2 * _BITS, minlength=len(levels)) > most
        if not crowded.any():
            return keys
        levels += crowded
