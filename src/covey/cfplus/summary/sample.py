"""A sample of the distinct points of lowest hash, for the automatic threshold and for wide rows.

It has a bounded size, and is the same for any order, batching or partitioning of the rows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Rows, concatenated
from covey.core.metrics import BLOCK_VALUES, dimensions, embed
from covey.core.params import Metric
from covey.core.table import NO_WEIGHTS
from covey.jit.threads import parallel_map, spans
from covey.neighbors.distinct import point_type
from covey.neighbors.hashes import Fingerprints, lowest_runs, row_fingerprints
from covey.neighbors.tree import Stored

ALL = 2**64 - 1
_VALUES, _FEWEST, MOST_POINTS = 1 << 23, 1 << 15, 1 << 17


class Sampled(NamedTuple):
    points: Stored
    hashes: Fingerprints
    weights: Floats


def sample_size(columns: int) -> int:
    """Return how many points a sample holds: more where they are cheap to search."""
    return min(max(_VALUES // columns, _FEWEST), MOST_POINTS)


@dataclass(frozen=True)
class Sample:
    """Holds all the points whose hashes are at most `cutoff`. Operations return a new sample."""

    metric: Metric
    parts: tuple[Sampled, ...] = ()
    cutoff: int = ALL
    size: int | None = None  # by default, `sample_size`
    n_rows: int = 0  # that it was drawn from

    def plus(self, rows: Rows, weights: Floats = NO_WEIGHTS) -> "Sample":
        """Take in rows. Their hashes come first, so that only the sampled rows are copied."""
        if not len(rows):
            return self
        dtype = point_type(rows, self.metric, rough=True)
        width = dimensions(rows.shape[1], self.metric)
        hashes = row_fingerprints(rows, self.metric, dtype)
        chosen, totals, cutoff = self._lowest(hashes, weights, width)
        points = np.empty((len(chosen), width), dtype)
        parallel_map(
            lambda span: np.copyto(points[span], embed(rows[chosen[span]], self.metric)),
            spans(len(chosen), BLOCK_VALUES // width + 1),
        )
        part = Sampled(points, hashes[chosen], totals)
        return self.merged(Sample(self.metric, (part,), cutoff, n_rows=len(rows)))

    def merged(self, other: "Sample") -> "Sample":
        """Return the sample of the rows of both."""
        parts, cutoff = self.parts + other.parts, min(self.cutoff, other.cutoff)
        # A part is joined to the one before unless it is far smaller, so each is copied seldom.
        while len(parts) > 1 and 2 * len(parts[-1].hashes) >= len(parts[-2].hashes):
            last = replace(self, parts=parts[-2:], cutoff=cutoff).compact()
            parts, cutoff = parts[:-2] + last.parts, last.cutoff
        return replace(self, parts=parts, cutoff=cutoff, n_rows=self.n_rows + other.n_rows)

    def compact(self) -> "Sample":
        """Return the same sample as one part, in order of hash. It must have some part."""
        points, hashes, weights = concatenated(self.parts) if self.parts[1:] else self.parts[0]
        kept, totals, cutoff = self._lowest(hashes, weights, points.shape[1])
        if not np.array_equal(kept, np.arange(len(points))):
            points = points[kept]
        return replace(self, parts=(Sampled(points, hashes[kept], totals),), cutoff=cutoff)

    @property
    def points(self) -> Stored:
        """The points, by rising hash."""
        return (self.compact() if self.parts[1:] else self).parts[0].points

    def _lowest(
        self, hashes: Fingerprints, weights: Floats, width: int
    ) -> tuple[Indices, Floats, int]:
        """Return where the lowest hashes occur, the total weight of each, and their cutoff."""
        size, rest = self.size or sample_size(width), None
        if len(weights) or self.cutoff < ALL:
            is_low = hashes <= np.uint64(self.cutoff)
            rest = np.flatnonzero(is_low & (weights > 0) if len(weights) else is_low)
        order, starts = lowest_runs(hashes if rest is None else hashes[rest], size)
        order = order if rest is None else rest[order]
        cutoff = int(hashes[order[-1]]) if len(starts) == size else self.cutoff
        if len(weights):
            return order[starts], np.add.reduceat(weights[order], starts), cutoff
        return order[starts], np.diff(starts, append=len(order)).astype(np.float64), cutoff
