"""CFPlus on an engine, for rows that fill many dimensions. It gives the model of a local fit."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce

from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.sample import ALL, sample_size
from covey.cfplus.wide.fit import wide_model
from covey.cfplus.wide.model import WideCFPlusModel
from covey.cfplus.wide.summary import WideSummary, may_be_wide
from covey.core.arrays import Rows
from covey.engines.base import Splits
from covey.engines.job import DRIVER, Job, Outbox
from covey.engines.rows import check_widths, first_batches, usable_blocks
from covey.neighbors.dimension import SAMPLE

_BLOCK_VALUES = 1 << 22
_SPARE = 1.4  # nine times the error of a cutoff that is judged from the small sample


def wide_draft(job: Job, splits: Splits, params: CFPlusParams) -> WideCFPlusModel | None:
    """Return the microclusters, if the rows are wide. A small sample tells which rows to send."""
    if splits.columns and not may_be_wide(params, splits.columns):
        return None
    head = first_batches(splits.head(1), 1)
    if not (head and may_be_wide(params, head[-1].shape[1])):
        return None
    empty = WideSummary.empty(params.metric)
    small = _gather(
        job, splits, replace(empty, sample=replace(empty.sample, size=SAMPLE)), "extent"
    )
    if not (small.weight_totals.rows and small.extent.is_wide):
        return None
    sample = small.whole_sample
    points = sample.points
    cutoff = min(int(sample.cutoff * _SPARE * sample_size(points.shape[1]) / SAMPLE), ALL)
    whole = _gather(
        job, splits, replace(empty, sample=replace(empty.sample, cutoff=cutoff)), "sample"
    )
    return wide_model(whole, params, points.shape[1]) if whole.suits(params) else None


def _gather(job: Job, splits: Splits, empty: WideSummary, name: str) -> WideSummary:
    scanned = job.scan(splits, partial(_summarise, empty))
    parts = job.collect(name, scanned, WideSummary, hold=False).all(WideSummary)
    check_widths([each.sample.points.shape[1] for each in parts])
    return reduce(WideSummary.joined, parts, empty)


def _summarise(empty: WideSummary, _: int, batches: Iterable[Rows]) -> Outbox:
    blocks = usable_blocks(batches, empty.sample.metric, _BLOCK_VALUES)
    summary = reduce(WideSummary.plus, blocks, empty)
    if summary.weight_totals.rows:
        yield DRIVER, replace(summary, sample=summary.whole_sample)
