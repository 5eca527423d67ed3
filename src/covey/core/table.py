"""The table of clusters, measured on their rows in two passes: centres, then extents.

Both passes take the rows in any number of batches, so files of any size can be measured.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Points, Rows
from covey.core.metrics import BLOCK_VALUES, from_chord, map_blocks, onto_surface, spatial, unembed
from covey.core.params import Metric
from covey.jit.decorators import inline, kernel

NO_WEIGHTS = np.empty(0)
"""Stands for a weight of 1 on every row, as kernels take no None."""

HEAVIEST = 1e100
"""The largest weight of a row."""

N_REPRESENTATIVES = 5
NO_RUNNERS_UP = np.empty((0, N_REPRESENTATIVES - 1), np.int64)
"""Stands for none in any cluster, in a table that was not measured on rows."""

_ROUNDING = 1e-12  # the relative error of a mean of millions of equal values
# A cluster's squared distances: the least few, rising, and then the greatest and the total.
_LAST, _FARTHEST, _TOTAL = range(N_REPRESENTATIVES - 1, N_REPRESENTATIVES + 2)


class ClusterTable(NamedTuple):
    """One entry for each cluster, in label order and in the user's units."""

    sizes: Floats  # rows, or the sum of their weights
    centers: Floats  # (clusters, columns): the mean, on the sphere for cosine and geo
    radii: Floats  # from the centre to the farthest row
    rms_radii: Floats  # root mean square distance to the centre
    representatives: Indices  # the position of the row nearest to the centre
    runners_up: Indices = NO_RUNNERS_UP  # (clusters, 4): those of the next nearest, and then -1

    def take(self, clusters: Indices | slice) -> "ClusterTable":
        return ClusterTable._make(part[clusters] if len(part) else part for part in self)

    @property
    def nearest(self) -> Indices:
        """For each cluster, the positions of the rows nearest to its centre, and then -1."""
        firsts = self.representatives[:, None]
        return np.hstack([firsts, self.runners_up]) if len(self.runners_up) else firsts

    def with_nearest(self, positions: Indices) -> "ClusterTable":
        others = positions[:, 1:] if len(self.runners_up) else NO_RUNNERS_UP
        return self._replace(representatives=positions[:, 0], runners_up=others)

    def among(self, positions: Indices) -> "ClusterTable":
        """Return the table with its rows counted in a larger set, given their positions there."""
        nearest = self.nearest
        return self.with_nearest(np.where(nearest >= 0, positions[nearest], -1))

    def fits(self, n_clusters: int, n_columns: int) -> bool:
        """Whether every part has the shape that so many clusters and columns give it."""
        each = (n_clusters,)
        *shapes, last = (part.shape for part in self)
        is_whole = shapes == [each, (*each, n_columns), each, each, each]
        return is_whole and last in (NO_RUNNERS_UP.shape, (*each, N_REPRESENTATIVES - 1))


class Totals(NamedTuple):
    """The weight and the sum of the points of each cluster."""

    sizes: Floats
    sums: Points

    def plus(self, other: "Totals") -> "Totals":
        return Totals(self.sizes + other.sizes, self.sums + other.sums)

    def means(self) -> Points:
        return self.sums / np.where(self.sizes > 0, self.sizes, 1)[:, None]


def total_points(
    points: Points, labels: Labels, n_clusters: int, weights: Floats = NO_WEIGHTS
) -> Totals:
    """Add up one block of labelled points."""
    totals = Totals(np.zeros(n_clusters), np.zeros((n_clusters, points.shape[1])))
    _add_up(points, labels, weights, *totals)
    return totals


def total_rows(
    rows: Rows, labels: Labels, n_clusters: int, metric: Metric, weights: Floats = NO_WEIGHTS
) -> Totals:
    """Add up labelled rows, of which there is at least one."""
    parts = iter(
        map_blocks(
            lambda points, span: total_points(points, labels[span], n_clusters, weights[span]),
            rows,
            metric,
            size=block_rows(rows, n_clusters),
        )
    )
    totals = next(parts)
    for part in parts:
        totals = totals.plus(part)
    return totals


def block_rows(rows: Rows, n_clusters: int) -> int:
    """Return a block size at which a result for each cluster costs less than the rows do."""
    return max(BLOCK_VALUES // int(rows.shape[1]), 256, 2 * n_clusters)


class Extents:
    """Measures how far the rows of each cluster lie from its centre, and which are nearest.

    Time is no part of a distance. Of rows at one distance only the first is a representative,
    so copies are not repeated.
    """

    def __init__(self, totals: Totals, metric: Metric) -> None:
        self._sizes = totals.sizes
        self._centers = onto_surface(totals.means(), metric)
        self._metric = metric
        self._squares, self._representatives = self._blank()

    def add(
        self, rows: Rows, labels: Labels, first_row: int = 0, weights: Floats = NO_WEIGHTS
    ) -> None:
        """Take in a batch, whose rows are at positions from `first_row` on."""

        def measure(points: Points, span: slice) -> tuple[Floats, Indices]:
            found = self._blank()
            start = first_row + span.start
            # Earlier blocks only ever lower these, so it does not matter which are in yet.
            limits = self._squares[:, _LAST].copy()
            points = spatial(points, self._metric)
            _measure(points, labels[span], weights[span], self._centers, start, limits, *found)
            return found

        size = block_rows(rows, len(self._sizes))
        for squares, representatives in map_blocks(measure, rows, self._metric, size=size):
            _merge(squares, representatives, self._squares, self._representatives)

    def table(self) -> ClusterTable:
        nearest, farthest, total = self._squares[:, [0, _FARTHEST, _TOTAL]].T
        # The mean of a pile is off its rows by rounding alone.
        rounding = _ROUNDING**2 * np.square(self._centers).sum(axis=1)
        is_pile = (nearest == farthest) & (farthest < rounding)
        farthest, total = np.where(is_pile, 0, farthest), np.where(is_pile, 0, total)
        return ClusterTable(
            self._sizes,
            unembed(self._centers, self._metric),
            from_chord(np.sqrt(farthest), self._metric),
            from_chord(np.sqrt(total / np.where(self._sizes > 0, self._sizes, 1)), self._metric),
            self._representatives[:, 0],
            self._representatives[:, 1:],
        )

    def _blank(self) -> tuple[Floats, Indices]:
        squares = np.zeros((len(self._sizes), _TOTAL + 1))
        squares[:, :N_REPRESENTATIVES] = np.inf
        return squares, np.full((len(self._sizes), N_REPRESENTATIVES), -1, np.int64)


def measure_clusters(
    rows: Rows, labels: Labels, totals: Totals, metric: Metric, weights: Floats = NO_WEIGHTS
) -> ClusterTable:
    """Return the table for rows that are all in memory."""
    extents = Extents(totals, metric)
    extents.add(rows, labels, weights=weights)
    return extents.table()


@kernel
def _add_up(points: Points, labels: Labels, weights: Floats, sizes: Floats, sums: Points) -> None:
    for row in range(len(points)):
        if labels[row] >= 0:
            label = np.uint32(labels[row])
            weight = weights[row] if len(weights) else 1.0
            sizes[label] += weight
            for column in range(points.shape[1]):
                sums[label, column] += weight * points[row, column]


@kernel
def _measure(
    points: Points,
    labels: Labels,
    weights: Floats,
    centers: Points,
    first_row: int,
    limits: Floats,
    squares: Floats,
    representatives: Indices,
) -> None:
    for row in range(len(points)):
        weight = weights[row] if len(weights) else 1.0
        if labels[row] < 0 or weight == 0:
            continue
        label = np.uint32(labels[row])
        square = 0.0
        for column in range(points.shape[1]):
            square += (points[row, column] - centers[label, column]) ** 2
        if square < limits[label]:
            _rank(squares, representatives, int(label), square, first_row + row)
            limits[label] = min(limits[label], squares[label, _LAST])
        squares[label, _FARTHEST] = max(squares[label, _FARTHEST], square)
        squares[label, _TOTAL] += weight * square


@kernel
def _merge(later: Floats, rows: Indices, squares: Floats, representatives: Indices) -> None:
    for label in range(len(later)):
        for rank in range(N_REPRESENTATIVES):
            if later[label, rank] < squares[label, _LAST]:
                _rank(squares, representatives, label, later[label, rank], rows[label, rank])
        squares[label, _FARTHEST] = max(squares[label, _FARTHEST], later[label, _FARTHEST])
        squares[label, _TOTAL] += later[label, _TOTAL]


@inline
def _rank(squares: Floats, representatives: Indices, label: int, square: float, row: int) -> None:
    """Insert a row that is nearer than the last of a cluster's representatives."""
    place = 0
    while squares[label, place] < square:
        place += 1
    if squares[label, place] > square:
        for rank in range(_LAST, place, -1):
            squares[label, rank] = squares[label, rank - 1]
            representatives[label, rank] = representatives[label, rank - 1]
        squares[label, place] = square
        representatives[label, place] = row
