"""The distinct points of lowest hash: a sample that neither row order nor batching changes."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Points, Rows
from covey.core.metrics import BLOCK_VALUES, embed
from covey.core.params import Metric
from covey.core.table import NO_WEIGHTS
from covey.jit.threads import parallel_map, spans
from covey.neighbors.distinct import HASHES, hashes_of, lowest_hashes


class PointSample(NamedTuple):
    """At most `capacity` points, by rising hash."""

    capacity: int
    points: Points
    hashes: Indices
    n_rows: int = 0  # that it was drawn from

    @classmethod
    def empty(cls, capacity: int, dimensions: int) -> "PointSample":
        return cls(capacity, np.empty((0, dimensions)), np.empty(0, np.int64))

    def plus(self, rows: Rows, metric: Metric, weights: Floats = NO_WEIGHTS) -> "PointSample":
        """Return the sample of these rows too. Those of weight 0 are left out."""

        def pick(span: slice) -> PointSample:
            points = embed(rows[span], metric, span.start)
            hashes = hashes_of(points)
            wanted = hashes < (sample.hashes[-1] if len(sample.hashes) == self.capacity else HASHES)
            picked = np.flatnonzero(wanted & (weights[span] > 0) if len(weights) else wanted)
            return PointSample(self.capacity, points.take(picked, axis=0), hashes[picked])

        # Each wave is larger than all before, and by then knows which hashes are too high.
        sample, size = self, max(BLOCK_VALUES // rows.shape[1] // 2, 256)
        blocks, wave = spans(len(rows), size), 2 * self.capacity // size + 1
        while blocks:
            sample = sample.joined(*parallel_map(pick, blocks[:wave]))
            blocks, wave = blocks[wave:], 8 * wave
        return sample._replace(n_rows=self.n_rows + len(rows))

    def joined(self, *others: "PointSample") -> "PointSample":
        hashes = np.concatenate([each.hashes for each in (self, *others)])
        points = np.concatenate([each.points for each in (self, *others)])
        kept = lowest_hashes(hashes, self.capacity)
        n_rows = sum(each.n_rows for each in (self, *others))
        return PointSample(self.capacity, points.take(kept, axis=0), hashes[kept], n_rows)
