"""Settle the threshold and the grid of a job, from the very rows that a fit in memory would use."""

from collections.abc import Iterable
from functools import partial, reduce

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.resolution import choose_threshold
from covey.cfplus.summary.sample import Sample
from covey.cfplus.summary.summary import ANCHOR_ROWS, Summary
from covey.core.arrays import Rows
from covey.core.metrics import BLOCK_VALUES, unembed
from covey.core.params import Metric
from covey.engines.base import Splits
from covey.engines.job import DRIVER, Inbox, Job, Outbox, of
from covey.engines.rows import Count, columns_of, first_batches, usable_blocks
from covey.neighbors.tree import Stored

_JOINERS = 4  # tasks that join the samples of the splits, which can be many


def begin(job: Job, splits: Splits, params: CFPlusParams) -> tuple[Summary, int]:
    """Return an empty summary with its threshold and grid settled, and the number of columns."""
    draw, metric = partial(_draw, job, splits, params.metric), params.metric
    threshold = choose_threshold(draw, params) if params.threshold == "auto" else params.threshold
    batches = first_batches(splits.head(ANCHOR_ROWS), ANCHOR_ROWS)
    blocks = list(usable_blocks(batches, metric, BLOCK_VALUES))
    head = np.concatenate(blocks) if blocks else unembed(draw(ANCHOR_ROWS), metric)
    return Summary.start(head, float(threshold), params), head.shape[1]


def _draw(job: Job, splits: Splits, metric: Metric, size: int) -> Stored:
    sampled = job.scan(splits, partial(_sample_split, metric, size))
    joined = job.exchange(_join_samples, _JOINERS, of(sampled, Count, Sample))
    reports = job.collect("sample", joined, Count, Sample, hold=False)
    columns_of(reports.all(Count))
    return reduce(Sample.merged, reports.all(Sample)).points


def _sample_split(metric: Metric, size: int, split: int, batches: Iterable[Rows]) -> Outbox:
    count, sample = Count(split, 0, 0), Sample(metric, size=size)
    for rows in usable_blocks(batches, metric, 16 * BLOCK_VALUES):
        count, sample = count.plus(rows), sample.plus(rows)
    yield split % _JOINERS, count
    if sample.parts:
        yield split % _JOINERS, sample.compact()


def _join_samples(_: int, inbox: Inbox) -> Outbox:
    yield from ((DRIVER, count) for count in inbox.all(Count))
    samples = inbox.all(Sample)
    if len({sample.points.shape[1] for sample in samples}) == 1:  # else the counts tell the driver
        yield DRIVER, reduce(Sample.merged, samples).compact()
