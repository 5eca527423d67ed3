"""From rows to entries to microclusters, at one threshold."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.grid import MAX_DIMENSIONS, Grid, add_up_cells, insertion_order, make_grid
from covey.cfplus.tree.build import CFTree, build_tree
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Indices, Points, distinct_values
from covey.core.metrics import to_chord
from covey.core.params import Metric
from covey.hierarchy.constants import SAMPLE_SIZE

_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


@dataclass(frozen=True)
class Summariser:
    """Shrinks entries: to grid cells in few dimensions, to a tree's microclusters in many."""

    distance: float  # the threshold in the user's units
    anchor: Floats  # from `anchor_of`; summaries that share it have the same cells
    params: CFPlusParams
    halvings: int = 0  # of the threshold, down to the width of an entry

    @property
    def threshold(self) -> float:
        """The threshold as a chord."""
        return to_chord(self.distance, self.params.metric)

    @property
    def has_grid(self) -> bool:
        return len(self.anchor) <= MAX_DIMENSIONS

    @property
    def grid(self) -> Grid:
        return make_grid(self.threshold, self.anchor, self.halvings)

    def at_least(self, distance: float) -> "Summariser":
        """Return the summariser of a threshold that is no shorter, with entries about as wide."""
        if distance <= self.distance:
            return self
        more = round(math.log2(distance / self.distance))
        return replace(self, distance=distance, halvings=self.halvings + more)

    def condense(self, entries: Entries) -> Entries:
        gathered = self.gather(entries)
        return gathered if self.has_grid else self.tree(gathered).microclusters

    def affordable(self, entries: Entries) -> tuple["Summariser", Entries]:
        """Condense entries, as finely as costs little.

        Returns the summariser that does so too, as finer ones cannot come back.
        """
        most = min(SAMPLE_SIZE, self.params.microcluster_limit(len(self.anchor)))
        if entries.size <= most:
            return self, self.condense(entries)
        best = replace(self, halvings=0)
        condensed = best.condense(entries)
        while best.halvings < self.halvings and condensed.size <= most:
            finer = replace(self, halvings=best.halvings + 1)
            if (tried := finer.condense(entries)).size > most:
                break
            best, condensed = finer, tried
        return best, condensed

    def pooled(self, entries: Entries, least: float) -> Entries:
        """Pool the entries lighter than `least` in ever wider ones, up to the threshold."""
        heavy = []
        for halvings in reversed(range(self.halvings)):
            heavy.append(entries.take(np.flatnonzero(entries.weights >= least)))
            entries = entries.take(np.flatnonzero(entries.weights < least))
            if entries.size:
                entries = replace(self, halvings=halvings).condense(entries)
        entries = Entries.join([*heavy, entries])
        return entries.take(_scrambled(entries.means))

    def gather(self, entries: Entries) -> Entries:
        """Drop the entries without weight, and add up the rest by grid cell if there is a grid."""
        if self.has_grid:
            return add_up_cells(entries, self.grid)
        return entries if entries.weights.all() else entries.take(np.flatnonzero(entries.weights))

    def tree(self, gathered: Entries) -> CFTree:
        """Return the CF+ tree of gathered entries, inserted in an order of their own."""
        width = self.threshold / 2**self.halvings
        if not self.has_grid:
            return build_tree(gathered.take(_scrambled(gathered.means)), width, self.params)
        cells = gathered.take(insertion_order(gathered, self.grid, self.anchor))
        # A cell joins only if its rows would. Else microclusters grow so long that a dense line of
        # them is not linked.
        return build_tree(cells, (width - cells.radii).clip(0), self.params)


def chunk_rows(dimensions: int) -> int:
    """Return how many rows are condensed together: tens of milliseconds of work."""
    if dimensions <= MAX_DIMENSIONS:
        return 1 << 19
    return min(max((1 << 21) // dimensions, 1 << 12), 1 << 16)


def anchor_of(points: Points, metric: Metric) -> Floats:
    """Return a place amid the points, which moves with them and ignores copies and wild ones."""
    if metric != "euclidean" or points.shape[1] > MAX_DIMENSIONS or not len(points):
        return np.zeros(points.shape[1])  # a sphere does not move, and only grids need an anchor
    return np.array([values[(len(values) - 1) // 2] for values in map(distinct_values, points.T)])


def _places_on_a_line(points: Points) -> Floats:
    """Project the points on a line, to put them in an order that does not depend on the rows'."""
    # No whole-number combination of these is zero, so distinct rounded rows do not tie.
    direction = np.sin(np.arange(1.0, points.shape[1] + 1) ** 2)
    places: Floats = np.einsum("ij,j->i", points, direction)
    return places


def _scrambled(points: Points) -> Indices:
    """Return an order that is as good as random. For few points, row order and copies don't matter.

    In sorted order a microcluster's centre trails its newest rows, so it grows twice as long.
    """
    if len(points) > 1 << 14:
        return _shuffle(len(points))
    places = _places_on_a_line(points)
    order = np.argsort(places)
    ranks = np.cumsum(np.diff(places[order], prepend=np.nan) != 0, dtype=np.uint64)
    scrambled: Indices = order[np.argsort(ranks * _SCRAMBLER)]
    return scrambled


@lru_cache(2)  # all chunks but the last are of one size
def _shuffle(count: int) -> Indices:
    return np.argsort(np.arange(count, dtype=np.uint64) * _SCRAMBLER)
