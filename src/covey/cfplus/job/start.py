"""Settle the threshold and the grid of a job, from the very rows that a fit in memory would use."""

from collections.abc import Iterable
from functools import partial, reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.sample import (
    PlaceSample,
    RowSample,
    Sample,
    empty_sample,
    sample_positions,
    sampled_entries,
)
from covey.cfplus.summary.stream import Stream
from covey.cfplus.summary.summary import ANCHOR_ROWS
from covey.core.arrays import Floats, Indices, Rows, distinct_values
from covey.core.errors import CoveyError
from covey.core.metrics import BLOCK_VALUES, dimensions, embed
from covey.core.params import Metric
from covey.core.table import NO_WEIGHTS
from covey.engines.base import Splits
from covey.engines.job import DRIVER, Inbox, Job, Outbox, of
from covey.engines.rows import Count, columns_of, first_batches, usable_blocks

_JOINERS = 4  # tasks that join the samples of the splits, which can be many


class Picked(NamedTuple):
    """The wanted rows of one split."""

    rows: Floats


def begin(job: Job, splits: Splits, params: CFPlusParams) -> Stream:
    """Return a stream with its threshold and grid settled, and nothing summarised yet."""
    automatic, sample = params.threshold == "auto", None
    head = None if automatic else _usable_head(splits, params.metric)
    if head is None:
        head, sample = (
            _sample_places(job, splits)
            if params.metric == "geo"
            else _sample_rows(job, splits, params.metric)
        )
    return Stream.settled(head, sample if automatic else None, params)


def _usable_head(splits: Splits, metric: Metric) -> Floats | None:
    """Return the usable ones of the first rows, which spares a pass over all of them."""
    batches = first_batches(splits.head(ANCHOR_ROWS), ANCHOR_ROWS)
    blocks = list(usable_blocks(batches, metric, BLOCK_VALUES))
    return np.concatenate(blocks) if blocks else None


def _sample_places(job: Job, splits: Splits) -> tuple[Floats, Sample]:
    """Return a stand-in for the first rows, as the grid on the Earth is fixed, and the sample."""
    sampled = job.scan(splits, _sample_split)
    joined = job.exchange(_join_samples, _JOINERS, of(sampled, PlaceSample))
    samples = job.collect("sample", joined, PlaceSample, hold=False).all(PlaceSample)
    columns = columns_of([Count(0, sample.seen, 2) for sample in samples])
    return np.zeros((1, columns)), reduce(PlaceSample.joined, samples)


def _sample_split(split: int, batches: Iterable[Rows]) -> Outbox:
    sample = empty_sample(2, "geo")
    for rows in usable_blocks(batches, "geo", 16 * BLOCK_VALUES):
        sample = sample.plus(rows, NO_WEIGHTS)
    yield split % _JOINERS, sample


def _join_samples(_: int, inbox: Inbox) -> Outbox:
    yield DRIVER, reduce(PlaceSample.joined, inbox.all(PlaceSample))


def _sample_rows(job: Job, splits: Splits, metric: Metric) -> tuple[Floats, Sample]:
    """Count the rows of each split, so that a second pass can pick rows by position."""
    counted = job.scan(splits, partial(_count, metric))
    counts = job.collect("count", counted, Count, hold=False).all(Count)
    columns = columns_of(counts)
    *starts, n_rows = accumulate((count.rows for count in counts), initial=0)
    first = {count.split: start for count, start in zip(counts, starts, strict=True)}

    positions = sample_positions(n_rows, dimensions(columns, metric))
    wanted = distinct_values(np.arange(min(ANCHOR_ROWS, n_rows)), positions)
    sampled = job.scan(splits, partial(_pick, metric, first, wanted))
    picked = job.collect("sample", sampled, Picked, hold=False).all(Picked)
    if sum(len(part.rows) for part in picked) != len(wanted):
        raise CoveyError("The input changed between two passes over it. Cache it or save it first.")
    rows = np.concatenate([part.rows for part in picked])
    points = embed(rows[np.searchsorted(wanted, positions)], metric)
    return rows[:ANCHOR_ROWS], RowSample(metric, sampled_entries(points), positions, n_rows)


def _count(metric: Metric, split: int, batches: Iterable[Rows]) -> Outbox:
    yield (
        DRIVER,
        reduce(Count.plus, usable_blocks(batches, metric, BLOCK_VALUES), Count(split, 0, 0)),
    )


def _pick(
    metric: Metric, first: dict[int, int], wanted: Indices, split: int, batches: Iterable[Rows]
) -> Outbox:
    start, parts = first.get(split, 0), []
    for rows in usable_blocks(batches, metric, BLOCK_VALUES):
        low, high = np.searchsorted(wanted, [start, start + len(rows)])
        parts.append(rows[wanted[low:high] - start])
        start += len(rows)
    if parts:
        yield DRIVER, Picked(np.concatenate(parts))
