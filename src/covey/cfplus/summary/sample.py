"""Bounded samples of a stream of rows, which do not depend on how the stream is batched."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey.cfplus.summary.grid import MAX_DIMENSIONS
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Indices, Points, Rows, distinct_values, is_among
from covey.core.metrics import check_rows, dimensions, embed, usable
from covey.core.params import Metric
from covey.core.table import NO_WEIGHTS
from covey.jit.threads import parallel_map, spans
from covey.neighbors.distinct import HASHES, first_copies, hashes_of

_GOLDEN = (1 + math.sqrt(5)) / 2
_WHOLE_ROWS, _LEAST_SIZE = 1 << 18, 1 << 16  # in few dimensions
_SIZE_IN_MANY = 1 << 13
_GAUGE = 1024  # the smallest hashes, which tell how many distinct places there are


@dataclass(frozen=True)
class RowSample:
    """All rows of a short stream; of a long one, those at the positions ⌊i · stride · φ⌋.

    The stride doubles as the stream grows, so each sample holds the next. The golden ratio φ keeps
    the positions out of step with any period in the data. Neither scale nor shift changes them.
    """

    metric: Metric
    entries: Entries
    positions: Indices
    seen: int = 0

    def plus(self, rows: Rows, weights: Floats) -> "RowSample":
        """Return the sample of the stream that goes on with these rows."""
        seen = self.seen + len(rows)
        wanted = sample_positions(seen, self.entries.means.shape[1])
        new = wanted[np.searchsorted(wanted, self.seen) :] - self.seen
        if len(weights):
            new = new[weights[new] > 0]
        picked = _take(rows, new)
        if not usable(picked, self.metric).all():
            check_rows(rows, self.metric)  # names the row by its place in `rows`
        added = sampled_entries(
            embed(picked, self.metric), weights[new] if len(weights) else weights
        )
        kept = np.flatnonzero(is_among(self.positions, wanted))
        positions = np.concatenate([self.positions[kept], new + self.seen])
        return RowSample(
            self.metric, Entries.join([self.entries.take(kept), added]), positions, seen
        )

    def joined(self, other: Self) -> "RowSample":
        """Return the sample of this stream followed by another, filled from the two samples."""
        seen = self.seen + other.seen
        wanted = sample_positions(seen, self.entries.means.shape[1])
        held = np.concatenate([self.positions, other.positions + self.seen])
        found, first = np.unique(np.searchsorted(held, wanted), return_index=True)
        entries = Entries.join([self.entries, other.entries]).take(found[found < len(held)])
        return RowSample(self.metric, entries, wanted[first[: entries.size]], seen)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {**self.entries.to_arrays("sample"), "sample_positions": self.positions}


@dataclass(frozen=True)
class PlaceSample:
    """All geo rows of a short stream; of a long one, the places with the smallest hashes.

    Each place weighs as much as all its rows. So neither the order of the rows nor a few more of
    them change the sample, and with it the threshold.
    """

    entries: Entries
    seen: int = 0

    def plus(self, rows: Rows, weights: Floats) -> "PlaceSample":
        """Return the sample of the stream that goes on with these rows."""
        sample = self
        for span in spans(len(rows), 1 << 21):
            sample = sample._plus(rows[span], weights[span], span.start)
        return sample

    def joined(self, other: Self) -> "PlaceSample":
        """Return the sample of both streams."""
        entries, seen = Entries.join([self.entries, other.entries]), self.seen + other.seen
        if seen <= _WHOLE_ROWS or not entries.size:
            return PlaceSample(entries, seen)
        hashes = hashes_of(entries.means)
        return PlaceSample(
            _piled(entries.take(np.flatnonzero(hashes < _bound(hashes, seen)))), seen
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return self.entries.to_arrays("sample")

    def _plus(self, rows: Rows, weights: Floats, first_row: int) -> "PlaceSample":
        def hash_block(span: slice) -> Indices:
            hashes = hashes_of(embed(rows[span], "geo", first_row + span.start))
            return np.where(weights[span] > 0, hashes, HASHES) if len(weights) else hashes

        def pick(span: slice) -> Entries:
            picked = span.start + np.flatnonzero(hashes[span] < bound)
            entries = sampled_entries(
                embed(_take(rows, picked), "geo"), weights[picked] if len(weights) else weights
            )
            return entries if seen <= _WHOLE_ROWS else _piled(entries)

        seen, blocks = self.seen + len(rows), spans(len(rows), 1 << 17)
        hashes = np.concatenate(parallel_map(hash_block, blocks))
        bound = _bound(hashes, seen)
        return self.joined(PlaceSample(Entries.join(parallel_map(pick, blocks)), len(rows)))


Sample = RowSample | PlaceSample


def empty_sample(columns: int, metric: Metric) -> Sample:
    """Return the sample of a stream that has not begun."""
    entries = Entries.blank(0, dimensions(columns, metric))
    if metric == "geo":
        return PlaceSample(entries)
    return RowSample(metric, entries, np.empty(0, np.int64))


def sample_from(arrays: dict[str, NDArray[Any]], seen: int, columns: int, metric: Metric) -> Sample:
    """Undo `to_arrays`."""
    entries = Entries.from_arrays(arrays, "sample", dimensions(columns, metric))
    if metric == "geo":
        return PlaceSample(entries, seen)
    positions = np.array(arrays["sample_positions"], np.int64).reshape(entries.size)
    return RowSample(metric, entries, positions, seen)


def sample_positions(n_rows: int, dimensions: int) -> Indices:
    """Return which rows to sample."""
    step = _step(n_rows, dimensions)
    positions = (np.arange(math.ceil(n_rows / step)) * step).astype(np.int64)
    return positions[: np.searchsorted(positions, n_rows)]


def _step(n_rows: int, dimensions: int) -> float:
    """Return for how many rows one is sampled. More can hold more clusters, so the sample grows."""
    few = dimensions <= MAX_DIMENSIONS
    if n_rows <= (_WHOLE_ROWS if few else _SIZE_IN_MANY):
        return 1.0
    size = (_LEAST_SIZE if few else _SIZE_IN_MANY) * math.sqrt(max(n_rows / (1 << 20), 1))
    return _GOLDEN * 2.0 ** max(math.ceil(math.log2(n_rows / size / _GOLDEN)), 0)


def _bound(hashes: Indices, n_rows: int) -> int:
    """Return the hash below which places are kept. It can only fall as a stream goes on."""
    for limit in (HASHES >> 8, HASHES * _GAUGE // _LEAST_SIZE):  # the first is less to sort
        smallest = distinct_values(hashes[hashes < limit])
        if len(smallest) > _GAUGE:
            enough = int(smallest[_GAUGE]) * _LEAST_SIZE // _GAUGE
            return max(enough, int(HASHES / _step(n_rows, MAX_DIMENSIONS)))
    return HASHES


def _take(rows: Rows, places: Indices) -> Rows:
    """Return rows[places]. `take` is faster, but first copies rows that are not contiguous."""
    return rows.take(places, axis=0) if rows.flags.c_contiguous else rows[places]


def sampled_entries(points: Points, weights: Floats = NO_WEIGHTS) -> Entries:
    """Return points as entries with every array filled in, so that samples can be joined."""
    return Entries(points, weights if len(weights) else np.ones(len(points)), np.zeros(len(points)))


def _piled(entries: Entries) -> Entries:
    """Make one entry of those at each place."""
    if not entries.size:
        return entries
    weights = np.bincount(first_copies(entries.means), entries.weights).astype(float)
    firsts = np.flatnonzero(weights)
    return sampled_entries(entries.means.take(firsts, axis=0), weights.take(firsts))
