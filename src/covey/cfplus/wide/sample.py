"""The summary of a stream in many dimensions: its distinct points of lowest hash.

It has a bounded size, and is the same for any order, batching or partitioning of the rows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Points, Rows, concatenated
from covey.core.metrics import BLOCK_VALUES, dimensions, embed, map_blocks
from covey.core.params import Metric
from covey.core.table import NO_WEIGHTS
from covey.jit.threads import parallel_map, spans
from covey.neighbors.distinct import fingerprints, lowest_runs, point_type
from covey.neighbors.tree import Stored

ALL = 2**64 - 1
_VALUES, _FEWEST, MOST_POINTS = 1 << 23, 1 << 15, 1 << 17


class Sampled(NamedTuple):
    points: Stored
    hashes: NDArray[np.uint64]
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

    def plus(self, rows: Rows, weights: Floats = NO_WEIGHTS) -> "Sample":
        """Take in rows. Their hashes come first, so that only the sampled rows are copied."""
        dtype = point_type(rows, self.metric, rough=True)

        def hashed(points: Points, _: slice) -> NDArray[np.uint64]:
            return fingerprints(points.astype(dtype, copy=False))

        if not len(rows):
            return self
        hashes = np.concatenate(list(map_blocks(hashed, rows, self.metric, "Sampling")))
        weights = weights if len(weights) else np.ones(len(rows))
        rest = np.flatnonzero((hashes <= np.uint64(self.cutoff)) & (weights > 0))
        width = dimensions(rows.shape[1], self.metric)
        firsts, totals, cutoff = _lowest(
            hashes[rest], weights[rest], self.size or sample_size(width)
        )
        chosen, points = rest[firsts], np.empty((len(firsts), width), dtype)
        parallel_map(
            lambda span: np.copyto(points[span], embed(rows[chosen[span]], self.metric)),
            spans(len(chosen), BLOCK_VALUES // width + 1),
        )
        return self.merged(Sample(self.metric, (Sampled(points, hashes[chosen], totals),), cutoff))

    def merged(self, other: "Sample") -> "Sample":
        """Return the sample of the rows of both."""
        parts, cutoff = self.parts + other.parts, min(self.cutoff, other.cutoff)
        # A part is joined to the one before unless it is far smaller, so each is copied seldom.
        while len(parts) > 1 and 2 * len(parts[-1].hashes) >= len(parts[-2].hashes):
            last = replace(self, parts=parts[-2:], cutoff=cutoff).compact()
            parts, cutoff = parts[:-2] + last.parts, last.cutoff
        return replace(self, parts=parts, cutoff=cutoff)

    def compact(self) -> "Sample":
        """Return the same sample as one part, in order of hash. It must have some part."""
        points, hashes, weights = concatenated(self.parts) if self.parts[1:] else self.parts[0]
        rest = np.flatnonzero(hashes <= np.uint64(self.cutoff))
        size = self.size or sample_size(points.shape[1])
        firsts, totals, cutoff = _lowest(hashes[rest], weights[rest], size)
        if not np.array_equal(kept := rest[firsts], np.arange(len(points))):
            points = points[kept]
        part = Sampled(points, hashes[kept], totals)
        return replace(self, parts=(part,), cutoff=min(cutoff, self.cutoff))


def _lowest(hashes: NDArray[np.uint64], weights: Floats, size: int) -> tuple[Indices, Floats, int]:
    """Return where the lowest hashes occur, the total weight of each, and their cutoff."""
    order, starts = lowest_runs(hashes, size)
    cutoff = int(hashes[order[-1]]) if len(starts) == size else ALL
    return order[starts], np.add.reduceat(weights[order], starts), cutoff
