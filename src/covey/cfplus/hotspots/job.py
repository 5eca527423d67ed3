"""Hotspots on an engine: tasks add up the cells of their splits, and the driver takes the discs."""

from collections.abc import Iterable
from functools import partial, reduce

from covey.cfplus.hotspots.cells import CellStream
from covey.cfplus.hotspots.model import HotspotModel
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.summary import NO_ROWS, TooManyMicroclusters
from covey.core.arrays import Rows
from covey.core.errors import CoveyError
from covey.engines.base import Splits
from covey.engines.job import DRIVER, Inbox, Job, Outbox, of
from covey.engines.rows import check_widths, usable_blocks

_JOINERS = 4  # tasks that join the cells of the splits, which can be many
_BLOCK_VALUES = 1 << 21


def find_hotspots(job: Job, splits: Splits, params: CFPlusParams) -> HotspotModel:
    """Return the model that a fit in memory gives, however the rows are split."""
    added = job.scan(splits, partial(_add_up, params))
    joined = job.exchange(_join, _JOINERS, of(added, CellStream, TooManyMicroclusters))
    reports = job.collect("cells", joined, CellStream, TooManyMicroclusters, hold=False)
    for refusal in reports.all(TooManyMicroclusters):
        raise refusal
    if not (streams := reports.all(CellStream)):
        raise CoveyError(NO_ROWS)
    check_widths([stream.n_columns for stream in streams])
    return HotspotModel.find(reduce(CellStream.merged, streams))


def _add_up(params: CFPlusParams, split: int, batches: Iterable[Rows]) -> Outbox:
    stream = None
    try:
        for rows in usable_blocks(batches, params.metric, _BLOCK_VALUES):
            stream = (stream or CellStream(params, rows.shape[1])).plus(rows)
        if stream:
            yield split % _JOINERS, stream.finished()
    except TooManyMicroclusters as refusal:
        yield 0, refusal  # an engine would retry a task that raised it


def _join(_: int, inbox: Inbox) -> Outbox:
    yield from ((DRIVER, refusal) for refusal in inbox.all(TooManyMicroclusters))
    streams = inbox.all(CellStream)
    try:
        for width in {stream.n_columns for stream in streams}:  # of several, the driver tells
            alike = (stream for stream in streams if stream.n_columns == width)
            yield DRIVER, reduce(CellStream.merged, alike).finished()
    except TooManyMicroclusters as refusal:
        yield DRIVER, refusal
