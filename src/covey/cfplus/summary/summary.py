"""The summary of rows, whose size follows the microclusters."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from covey.cfplus.constants import HALVINGS
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.summariser import Summariser, anchor_of, chunk_rows
from covey.cfplus.tree.build import CFTree
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Rows
from covey.core.errors import CoveyError
from covey.core.metrics import BLOCK_VALUES, embed
from covey.core.table import NO_WEIGHTS
from covey.hierarchy.constants import SAMPLE_SIZE
from covey.jit.threads import parallel_stream, spans

Result = TypeVar("Result")

NO_ROWS = "There are no rows to cluster, or every sample weight is zero."
ANCHOR_ROWS = 1 << 14
_FEWEST_POOLED = 4  # a model keeps no finer entries, which would show the rows themselves


class TooManyMicroclusters(CoveyError):
    """The threshold is too small for `max_microclusters`."""


class WeightTotals(NamedTuple):
    """What the weights of a stream add up to."""

    rows: int = 0  # with a weight above zero
    weight: float = 0.0

    @classmethod
    def of(cls, n_rows: int, weights: Floats) -> "WeightTotals":
        if not len(weights):
            return cls(n_rows, float(n_rows))
        return cls(int(np.count_nonzero(weights)), float(weights.sum()))

    def plus(self, other: "WeightTotals") -> "WeightTotals":
        return WeightTotals(self.rows + other.rows, self.weight + other.weight)

    @property
    def unit(self) -> float:
        """The weight that counts as one row. Weights are counts, unless their mean is under 1."""
        return min(self.weight / self.rows, 1.0)


@dataclass(frozen=True)
class Summary:
    """Rows condensed chunk by chunk, at one threshold."""

    summariser: Summariser
    parts: tuple[Entries, ...] = ()
    weight_totals: WeightTotals = field(default_factory=WeightTotals)

    @classmethod
    def start(
        cls, rows: Rows, threshold: float, params: CFPlusParams, weights: Floats = NO_WEIGHTS
    ) -> "Summary":
        """Return an empty summary for a stream that begins with these rows."""
        halvings = 0 if params.follows_paper else HALVINGS
        is_many = halvings and len(rows) >= ANCHOR_ROWS  # then valleys must not depend on the first
        head = slice(0 if is_many else min(ANCHOR_ROWS, BLOCK_VALUES // rows.shape[1] + 1))
        points = embed(rows[head], params.metric)
        counted = points[weights[head] > 0] if len(weights) else points
        return cls(Summariser(threshold, anchor_of(counted, params.metric), params, halvings))

    @property
    def shows_rows(self) -> bool:
        """Whether the entries of the one part hold few rows each, and are finer than needed."""
        is_fine = self.parts[0].size * 2 * _FEWEST_POOLED > self.weight_totals.rows
        return is_fine and self.summariser.halvings > 0

    def to_keep(self) -> Entries:
        """Return the entries of the one part, pooled if they show the rows."""
        least = _FEWEST_POOLED * self.weight_totals.weight / self.weight_totals.rows
        return self.summariser.pooled(self.parts[0], least) if self.shows_rows else self.parts[0]

    def plus(self, rows: Rows, weights: Floats = NO_WEIGHTS) -> "Summary":
        """Condense the rows. The result depends on batching unless batches are whole chunks."""
        summariser = self._coarse_enough(rows, weights)

        def condense(span: slice) -> tuple[Entries, WeightTotals]:
            points = embed(rows[span], summariser.params.metric, span.start)
            part = summariser.condense(Entries.of_points(points, weights[span]))
            return part, WeightTotals.of(len(points), weights[span])

        summary = replace(self, summariser=summariser)
        chunks = spans(len(rows), chunk_rows(len(summariser.anchor)))
        for part, weight_totals in parallel_stream(condense, chunks, "Summarising"):
            summary = summary.with_part(part, weight_totals)
        return summary

    def with_part(self, part: Entries, weight_totals: WeightTotals) -> "Summary":
        summary = replace(
            self, parts=(*self.parts, part), weight_totals=self.weight_totals.plus(weight_totals)
        )
        # Parts pile up until they outweigh the first, so each entry is condensed only a few times.
        waiting = sum(part.size for part in summary.parts[1:])
        allowed = (1 << 23) // (len(self.summariser.anchor) + 14)
        return summary.compacted() if waiting > max(2 * summary.parts[0].size, allowed) else summary

    def compacted(self) -> "Summary":
        """Return the same rows in one part, checked against `max_microclusters`."""
        summary = self._in_one_part()
        return summary.finished()[0] if summary.parts[0].size > self._limit else summary

    def joined(self, other: "Summary") -> "Summary":
        """Return the summary of both, which is as coarse as either."""
        ours = self.summariser.at_least(other.summariser.distance)
        halvings = min(ours.halvings, other.summariser.at_least(ours.distance).halvings)
        summary = replace(self, summariser=replace(ours, halvings=halvings))
        part = Entries.join(other.parts)
        return summary.growing(lambda grown: grown.with_part(part, other.weight_totals))

    def growing(self, attempt: Callable[["Summary"], Result]) -> Result:
        """Return `attempt(self)`. An automatic threshold grows until the microclusters fit."""
        summary, factor = self, max(2 ** (1 / len(self.summariser.anchor)), 1.1)
        while True:
            try:
                return attempt(summary)
            except TooManyMicroclusters:
                distance = summary.summariser.distance * factor
                coarser = replace(
                    summary, summariser=replace(summary.summariser, distance=distance)
                )
                spans_sphere = coarser.summariser.threshold == summary.summariser.threshold
                if self.summariser.params.threshold != "auto" or spans_sphere:
                    raise
            summary, factor = coarser, factor**1.25

    def finished(self) -> tuple["Summary", CFTree | None]:
        """Return the summary in one part, and under the paper's rule the tree of that part."""
        if self.weight_totals.rows == 0:
            raise CoveyError(NO_ROWS)
        summariser, tree = self.summariser, None
        if summariser.params.follows_paper:
            summariser = replace(summariser, halvings=0)
            cells = summariser.gather(Entries.join(self.parts))
            tree = summariser.tree(cells)
            kept = cells if summariser.has_grid else tree.microclusters
            summary = replace(self, summariser=summariser, parts=(kept,))
        else:
            summary = self._in_one_part()
        if (summary.parts[0] if tree is None else tree.microclusters).size <= self._limit:
            return summary, tree
        raise TooManyMicroclusters(
            f"threshold={self.summariser.distance:g} needs more than "
            f"max_microclusters={self._limit:,} "
            'microclusters. Raise either one, or use threshold="auto".'
        )

    def _in_one_part(self) -> "Summary":
        summariser, part = self.summariser.affordable(Entries.join(self.parts))
        return replace(self, summariser=summariser, parts=(part,))

    def _coarse_enough(self, rows: Rows, weights: Floats) -> Summariser:
        """Try the first rows, so as not to summarise them all more finely than can be kept."""
        summariser, head = self.summariser, slice(4 * SAMPLE_SIZE)
        if summariser.halvings and len(rows) > SAMPLE_SIZE:
            points = embed(rows[head], summariser.params.metric)
            return summariser.affordable(Entries.of_points(points, weights[head]))[0]
        return summariser

    @property
    def _limit(self) -> int:
        return self.summariser.params.microcluster_limit(len(self.summariser.anchor))
