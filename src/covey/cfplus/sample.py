"""A bounded sample of a stream of rows, which does not depend on how the stream is batched."""

import math
from typing import NamedTuple

import numpy as np

from covey.cfplus.entries import Entries
from covey.cfplus.grid import MAX_DIMENSIONS
from covey.core.arrays import Floats, Indices, Rows, is_among
from covey.core.metrics import check_rows, dimensions, embed, usable
from covey.core.params import Metric

_GOLDEN = (1 + math.sqrt(5)) / 2


class Sample(NamedTuple):
    """All rows of a short stream; of a long one, those at the positions ⌊i · stride · φ⌋.

    The stride doubles as the stream grows, so each sample holds the next. The golden ratio φ keeps
    the positions out of step with any period in the data.
    """

    entries: Entries
    positions: Indices
    seen: int

    @classmethod
    def empty(cls, dimensions: int) -> "Sample":
        return cls(Entries.blank(0, dimensions), np.empty(0, np.int64), 0)

    def plus(self, rows: Rows, weights: Floats, metric: Metric) -> "Sample":
        """Return the sample of the stream that goes on with these rows."""
        seen = self.seen + len(rows)
        wanted = sample_positions(seen, dimensions(rows.shape[1], metric))
        new = wanted[np.searchsorted(wanted, self.seen) :] - self.seen
        picked = rows[new]
        if not usable(picked, metric).all():
            check_rows(rows, metric)  # names the row by its place in `rows`
        counts = np.ones(len(new))
        if len(weights):
            counts, new = weights[new], new[weights[new] > 0]
            counts, picked = counts[counts > 0], picked[counts > 0]
        added = Entries(embed(picked, metric), counts, np.zeros(len(new)))
        kept = np.flatnonzero(is_among(self.positions, wanted))
        return Sample(
            Entries.join([self.entries.take(kept), added]),
            np.concatenate([self.positions[kept], new + self.seen]),
            seen,
        )

    def joined(self, other: "Sample") -> "Sample":
        """Return the sample of this stream followed by another, filled from the two samples."""
        seen = self.seen + other.seen
        wanted = sample_positions(seen, self.entries.means.shape[1])
        held = np.concatenate([self.positions, other.positions + self.seen])
        found, first = np.unique(np.searchsorted(held, wanted), return_index=True)
        entries = Entries.join([self.entries, other.entries]).take(found[found < len(held)])
        return Sample(entries, wanted[first[: entries.size]], seen)


def sample_positions(n_rows: int, dimensions: int) -> Indices:
    """Return which rows to sample. More rows can hold more clusters, so the sample grows."""
    whole, least = (1 << 18, 1 << 16) if dimensions <= MAX_DIMENSIONS else (1 << 13, 1 << 13)
    if n_rows <= whole:
        return np.arange(n_rows)
    size = least * math.sqrt(max(n_rows / (1 << 20), 1))
    step = _GOLDEN * 2 ** max(math.ceil(math.log2(n_rows / size / _GOLDEN)), 0)
    positions = (np.arange(math.ceil(n_rows / step)) * step).astype(np.int64)
    return np.extract(positions < n_rows, positions)
