"""A DataFrame as the input of a job.

Turning rows into Arrow batches costs the JVM more than all that a task does with them, and the
frame may be costly to compute. So a job's first pass leaves the rows packed for the later ones.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from tempfile import SpooledTemporaryFile

import numpy as np
from pyspark.sql import DataFrame

from covey.core.arrays import Floats, Rows
from covey.core.metrics import BLOCK_VALUES
from covey.engines.base import Packet, ScanWork, Splits
from covey.engines.job import DRIVER
from covey.engines.rows import even_blocks
from covey.engines.spark.engine import SparkEngine, SparkMail, to_arrow
from covey.engines.spark.tasks import Batches

ToRows = Callable[[Batches], Iterable[Rows]]

_KIND = "rows"
_HELD_BYTES = 64 << 20  # of a task's rows; the rest wait on disk


def frame_splits(
    engine: SparkEngine, frame: DataFrame, to_rows: ToRows, passes_again: bool
) -> Splits:
    """Return an input with one split for each partition."""
    scan, head = partial(engine.scan, frame, to_rows), partial(_head, engine, frame, to_rows)
    replays = passes_again and engine.persists
    width = len(frame.columns) if len(frame.columns) > 1 else None  # a lone one may hold arrays
    return Splits(engine, _Replay(engine, scan).scan if replays else scan, head, width)


class _Replay:
    """Scans the frame once. The rows are part of that round's mail, and are freed with it."""

    def __init__(self, engine: SparkEngine, scan: Callable[[ScanWork], SparkMail]) -> None:
        self._engine, self._scan_frame = engine, scan
        self._packed: SparkMail | None = None

    def scan(self, work: ScanWork) -> SparkMail:
        if self._packed:
            return self._engine.scan(self._packed.frame, _unpack, work)
        mail = self._scan_frame(partial(_work_and_pack, work))
        mail.hold()
        self._packed = mail.only([_KIND])
        return mail


def _work_and_pack(work: ScanWork, split: int, batches: Iterable[Rows]) -> Iterator[Packet]:
    folder = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
    with SpooledTemporaryFile(_HELD_BYTES, dir=folder) as spool:
        shapes = []

        def spooled() -> Iterator[Floats]:
            for rows in even_blocks(batches, BLOCK_VALUES, None):
                spool.write(rows.data)
                shapes.append(rows.shape)
                yield rows

        blocks = spooled()
        yield from work(split, blocks)
        deque(blocks, 0)  # the work may have stopped early
        spool.seek(0)
        for count, columns in shapes:
            yield Packet(_KIND, DRIVER, split, columns, spool.read(8 * count * columns))


def _unpack(batches: Batches) -> Iterator[Floats]:
    """Yield the rows in order. A packet's `serial` is their width, and a piece may end in a row."""
    rest = np.empty(0)
    for batch in batches:
        pieces, columns = batch.column("payload"), batch.column("serial")[0].as_py()
        values = np.concatenate([rest, *(np.frombuffer(each.as_buffer()) for each in pieces)])
        whole = len(values) - len(values) % columns
        rest = values[whole:]
        yield values[:whole].reshape(-1, columns)


def _head(engine: SparkEngine, frame: DataFrame, to_rows: ToRows, count: int) -> Iterable[Rows]:
    with engine.watch.acting():
        table = to_arrow(frame.limit(count))
    return to_rows(iter(table.to_batches()))
