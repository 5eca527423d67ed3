"""The summary that hotspots are found on: rows added up in the cells of a very fine lattice.

A row is labelled by the middle of its cell, so the summary tells exactly which rows a disc holds,
and what their mean is. Cells nest, so neither the order nor the batches of the rows matter.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.stream import Stream
from covey.cfplus.summary.summary import NO_ROWS, TooManyMicroclusters, WeightTotals
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Labels, Points, Rows, concatenated
from covey.core.errors import CoveyError
from covey.core.metrics import map_blocks, to_chord
from covey.core.model import State
from covey.core.table import NO_WEIGHTS, total_points
from covey.neighbors.distinct import first_copies

# `max_radius` over the most that a row is from the middle of its cell. A disc falls short by two.
FINEST = 2048  # costs 0.2% of its area
SAVED = 32  # in a saved model, which holds the middles and so no row
COARSEST = 8  # where finer cells would pass `max_microclusters`
_BLOCK_VALUES = 1 << 21


class Cells(NamedTuple):
    middles: Points
    weights: Floats
    offsets: Points  # the weighted sum of the rows' offsets from the middle

    @classmethod
    def of(cls, points: Points, weights: Floats, side: float) -> "Cells":
        if len(weights):
            points, weights = points[weights > 0], weights[weights > 0]
        else:
            weights = np.ones(len(points))
        return cls(points, weights, np.zeros_like(points)).added_up(side)

    @property
    def means(self) -> Points:
        return self.middles + self.offsets / self.weights[:, None]

    def added_up(self, side: float) -> "Cells":
        """Return the same rows in cells that are as wide or wider, each of them once."""
        if not len(self.weights):
            return self
        middles = snapped(self.middles, side)
        firsts = first_copies(middles)
        is_first = firsts == np.arange(len(firsts))
        cells: Labels = (np.cumsum(is_first, dtype=np.int32) - 1)[firsts]
        offsets = self.middles - middles + self.offsets / self.weights[:, None]
        middles = middles[is_first]
        return Cells(middles, *total_points(offsets, cells, len(middles), self.weights))


def snapped(points: Points, side: float) -> Points:
    """Return the middle of each point's cell. `side` is a power of two, so nothing is rounded."""
    middles: Points = (np.floor(points / side) + 0.5) * side
    return middles


@dataclass(frozen=True)
class CellStream(Stream):
    """The stream of a CFPlus with `max_radius`. No row waits in it."""

    parts: tuple[Cells, ...] = ()
    weight_totals: WeightTotals = WeightTotals()  # noqa: RUF009
    least_side: float = 0.0

    @property
    def unit(self) -> float:
        return self.weight_totals.unit

    @property
    def radius(self) -> float:
        """`max_radius` as a chord."""
        assert self.params.max_radius is not None
        return to_chord(self.params.max_radius, self.params.metric)

    @property
    def side(self) -> float:
        return max(self.least_side, self.side_at(FINEST))

    def side_at(self, fineness: float) -> float:
        """Return the widest side at which half a diagonal is no more than this part of a radius."""
        return math.ldexp(1, math.frexp(self.radius / fineness / math.sqrt(self.dimensions))[1])

    def under(self, params: CFPlusParams) -> Self:
        self.check_same(params, "metric", "max_radius", "window")
        self.check_same(params, *["threshold"] * (params.window is not None))
        return replace(self, params=params)

    def plus(self, rows: Rows, weights: Floats = NO_WEIGHTS) -> Self:
        stream, side = self, self.side
        for part in map_blocks(
            lambda points, span: Cells.of(points, weights[span], side),
            rows,
            self.params.metric,
            "Summarising",
            _BLOCK_VALUES // self.dimensions + 1,
        ):
            stream = stream._with(part)
        totals = self.weight_totals.plus(WeightTotals.of(len(rows), weights))
        return replace(stream, weight_totals=totals)

    def merged(self, other: Stream) -> Self:
        other = self.mergeable(other)
        assert isinstance(other, CellStream)
        totals = self.weight_totals.plus(other.weight_totals)
        stream = replace(self, least_side=max(self.side, other.side), weight_totals=totals)
        return stream._with(concatenated(other.parts)) if other.parts else stream

    def finished(self) -> Self:
        """Return the stream in one part, in the finest cells that `max_microclusters` allows."""
        if not self.weight_totals.rows:
            raise CoveyError(NO_ROWS)
        return self._compacted()

    def to_state(self) -> State:
        state = super().to_state()
        if self.parts:
            side = max(self.side, self.side_at(SAVED))
            cells = concatenated(self.parts).added_up(side)
            state.values.update(cell_side=side, tally=list(self.weight_totals))
            saved = Entries(cells.middles, cells.weights, np.zeros(len(cells.weights)))
            state.arrays.update(saved.to_arrays("cell"))
        return state

    @classmethod
    def from_state(cls, state: State) -> "CellStream":
        values, arrays = state
        stream = cls(CFPlusParams(**values["params"]), int(values["n_columns"]))
        if "cell_side" not in values:
            return stream
        middles, weights, _ = Entries.from_arrays(arrays, "cell", stream.dimensions)
        (rows, weight), side = values["tally"], stream.checked_side(values["cell_side"])
        if not (rows > 0 and weight > 0):
            raise CoveyError("The summary is not consistent.")
        parts, totals = (Cells.of(middles, weights, side),), WeightTotals(int(rows), float(weight))
        return replace(stream, parts=parts, weight_totals=totals, least_side=side)

    def checked_side(self, side: float) -> float:
        """Refuse a side from a file that no fit would have used."""
        if not (math.frexp(side)[0] == 0.5 and self.side <= side <= self.side_at(COARSEST)):
            raise CoveyError("The cells do not match max_radius.")
        return float(side)

    def _with(self, part: Cells) -> Self:
        # Parts pile up until they outweigh the first, so each cell is added up only a few times.
        stream = replace(self, parts=(*self.parts, part))
        first, *later = (len(each.weights) for each in stream.parts)
        return stream._compacted() if sum(later) > first or len(later) > 256 else stream

    def _compacted(self) -> Self:
        side, limit = self.side, self.params.microcluster_limit(self.dimensions)
        cells = concatenated(self.parts).added_up(side)
        while len(cells.weights) > limit:
            if (side := 2 * side) > self.side_at(COARSEST):
                raise TooManyMicroclusters(
                    f"max_radius={self.params.max_radius:g} needs more than "
                    f"max_microclusters={limit:,} cells. Raise either one."
                )
            cells = cells.added_up(side)
        return replace(self, parts=(cells,), least_side=side)
