"""Cut space into k-d cells, one for each task, from a sample of the distinct points."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Points, Rows, distinct_values
from covey.core.metrics import BLOCK_VALUES, embed
from covey.core.params import Metric
from covey.engines.job import DRIVER, Outbox
from covey.engines.rows import Count, usable_blocks
from covey.hierarchy.constants import SAMPLE_SIZE
from covey.neighbors.distinct import first_copies
from covey.neighbors.hashes import HASHES, hashes_of

_SAMPLED_VALUES = 1 << 17  # from one split
_SLACK = 1 + 1e-9  # a distance to a box is added up in another order than one to a point


class Cells(NamedTuple):
    """A tree of cuts. Its leaves are the cells, which are numbered from `first`."""

    first: int
    size: int
    column: int = 0
    value: float = 0.0  # a point below this goes to the first half
    halves: tuple["Cells", ...] = ()

    @classmethod
    def from_lists(cls, fields: Sequence[Any]) -> "Cells":
        """Rebuild the cells from what JSON makes of them."""
        first, size, column, value, halves = fields
        return cls(first, size, column, value, tuple(map(cls.from_lists, halves)))

    def sort(self, points: Points, rows: Indices | None = None) -> Iterator[tuple[int, Indices]]:
        """Yield each cell that holds any of the points, with their rows."""
        rows = np.arange(len(points)) if rows is None else rows
        if len(rows) and not self.halves:
            yield self.first, rows
        elif len(rows):
            below = points[:, self.column].take(rows) < self.value
            yield from self.halves[0].sort(points, rows.compress(below))
            yield from self.halves[1].sort(points, rows.compress(~below))

    def reached(self, home: int, points: Points, reach: Floats) -> Iterator[tuple[int, Indices]]:
        """Yield each other cell within the squared `reach` of any point, with those points."""
        box = np.full((2, points.shape[1]), [[-np.inf], [np.inf]])
        if self.halves:
            yield from self._reached(home, points, reach, np.arange(len(points)), box)

    def _reached(
        self, home: int, points: Points, reach: Floats, rows: Indices, box: Floats
    ) -> Iterator[tuple[int, Indices]]:
        if not self.halves:
            near = points[rows]
            squares = np.square(near - near.clip(*box)).sum(axis=1)
            rows = rows[squares <= reach[rows] * _SLACK]
            if len(rows):
                yield self.first, rows
            return
        beyond = points[:, self.column].take(rows) - self.value
        crosses = beyond * beyond <= reach.take(rows)
        for side, half in enumerate(self.halves):
            if (half.first, half.size) == (home, 1):
                continue
            inside = rows.compress(crosses | ((beyond >= 0) if side else (beyond < 0)))
            if len(inside):
                part = box.copy()
                part[1 - side, self.column] = self.value
                yield from half._reached(home, points, reach, inside, part)


class Sample(NamedTuple):
    """A split's distinct points with the smallest hashes, whatever their order and copies."""

    hashes: Indices  # rising; enough to tell whether there are more than SAMPLE_SIZE points
    points: Points  # of the first of them


def take_sample(metric: Metric, split: int, batches: Iterable[Rows]) -> Outbox:
    """The task that counts and samples a split."""
    count, sample = Count(split, 0, 0), None
    for rows in usable_blocks(batches, metric, BLOCK_VALUES):
        count = count.plus(rows)
        points = embed(rows, metric)
        sample = _smallest(sample or Sample(np.empty(0, np.int64), points[:0]), points)
    yield DRIVER, count
    if sample:
        yield DRIVER, sample


def estimate_points(samples: Sequence[Sample]) -> tuple[int, int]:
    """Return about how many distinct points there are, and the highest hash to survey."""
    hashes = distinct_values(*(sample.hashes for sample in samples))
    if len(hashes) <= SAMPLE_SIZE:
        return len(hashes), HASHES
    estimate = SAMPLE_SIZE * HASHES // int(hashes[SAMPLE_SIZE])
    return max(estimate, len(hashes)), int(hashes[SAMPLE_SIZE - 1])


def cut_cells(samples: Sequence[Sample], size: int) -> Cells:
    """Return up to `size` cells that are about equal in work."""
    cut_short = [each for each in samples if len(each.points) == _most_points(each.points)]
    bound = min((each.hashes[len(each.points) - 1] for each in cut_short), default=HASHES)
    points = np.concatenate([part[hashes[: len(part)] <= bound] for hashes, part in samples])
    # A cell receives a point from every split that has it, but searches it once: weigh it between.
    weights = np.sqrt(np.bincount(first_copies(points))).round().astype(np.int64)
    return _cut(np.repeat(points[: len(weights)], weights, axis=0), 0, size)


def _smallest(sample: Sample, points: Points) -> Sample:
    hashes = hashes_of(points)
    bound = sample.hashes[-1] if len(sample.hashes) > SAMPLE_SIZE else HASHES
    new = np.flatnonzero(hashes < bound)
    found, places = np.unique(np.concatenate([sample.hashes, hashes[new]]), return_index=True)
    places = places[: _most_points(points)]
    old = places < len(sample.hashes)
    kept = np.empty((len(places), points.shape[1]))
    kept[old], kept[~old] = (
        sample.points[places[old]],
        points[new[places[~old] - len(sample.hashes)]],
    )
    return Sample(found[: SAMPLE_SIZE + 1], kept)


def _most_points(points: Points) -> int:
    return min(max(_SAMPLED_VALUES // int(points.shape[1]), 512), SAMPLE_SIZE)


def _cut(points: Points, first: int, size: int) -> Cells:
    cut = _best_cut(points, size // 2 / size) if size > 1 else None
    if cut is None:
        return Cells(first, 1)
    below = points[:, cut[0]] < cut[1]
    share = min(max(round(size * below.mean()), 1), size - 1)
    low = _cut(points[below], first, share)
    high = _cut(points[~below], first + low.size, size - share)
    return Cells(first, low.size + high.size, *cut, (low, high))


def _best_cut(points: Points, share: float) -> tuple[int, float] | None:
    """Return the column and value that put about `share` of the points below, if any divides them.

    Of the columns whose ties allow a fair cut, the widest makes the shortest border.
    """
    ordered, count = np.sort(points, axis=0), len(points)
    if count < 2:
        return None
    misses = np.abs(np.arange(1, count) / count - share)[:, None]
    misses = np.where(ordered[1:] > ordered[:-1], misses, np.inf)
    least = misses.min(axis=0)
    if least.min() == np.inf:
        return None
    widths = ordered[count - 1 - count // 8] - ordered[count // 8]
    column = int(np.argmax(np.where(least <= least.min() + 0.05, widths, -1)))
    return column, float(ordered[misses[:, column].argmin() + 1, column])
