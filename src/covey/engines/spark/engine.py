"""The Spark engine. It uses DataFrames only, so one path serves classic Spark and Spark Connect."""

import gc
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, partial, reduce
from itertools import groupby
from typing import Any, cast

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from covey.core.arrays import Rows
from covey.core.errors import CoveyError
from covey.engines.base import (
    Engine,
    Mail,
    Packet,
    PartWork,
    Reader,
    ScanWork,
    Splits,
    read_in_turn,
)
from covey.jit.threads import spans, use_threads

Batches = Iterator[pa.RecordBatch]

# A packet travels in pieces: the JVM copies a row several times, and Spark 3 sends 10,000 rows in
# a batch whatever their size.
PIECE_BYTES, _BATCH_BYTES = 1 << 14, 4 << 20
SCHEMA = "kind string, part int, sender int, serial int, piece int, payload binary"


class SparkEngine(Engine):
    """Turns rounds into a DataFrame's plan."""

    is_lazy = True

    def __init__(self, session: SparkSession) -> None:
        self.session = session
        if not hasattr(session, "_jsparkSession"):
            self.largest_shared = 120 << 20  # Connect takes messages of up to 128 MiB

    @cached_property
    def workers(self) -> int:
        # Connect hides the default parallelism, but a range has that many partitions.
        last = self.session.range(1 << 16).select(sql.spark_partition_id()).tail(1)
        return int(last[0][0]) + 1

    def read(self, readers: Sequence[Reader]) -> Splits:
        numbers = self.session.range(len(readers), numPartitions=max(len(readers), 1))
        scan = partial(scan_frame, numbers, partial(_read, readers))
        return Splits(self, scan, partial(read_in_turn, readers))

    def upload(self, packet: Packet) -> "SparkMail":
        """Return a packet of the driver's as mail."""
        rows = [row for batch in _cut_pieces(packet) for row in batch.to_pylist()]
        return SparkMail(self.session.createDataFrame(rows, SCHEMA))

    def exchange(self, work: PartWork, parts: int, inputs: Sequence[Mail]) -> "SparkMail":
        packets = reduce(lambda a, b: a.union(b), (cast(SparkMail, mail).frame for mail in inputs))
        keys = ", ".join(map(str, self._keys(parts)))
        placed = packets.where(sql.col("part").between(0, parts - 1)).repartition(
            parts, sql.expr(f"array({keys})[part]")
        )
        return SparkRound(placed, partial(_deliver, work))

    def _keys(self, parts: int) -> list[int]:
        """Return a key that hashes to each partition, as the parts' own numbers would collide."""
        if parts not in _KEYS:
            key = sql.col("id").cast("int")
            candidates = self.session.range(40 * parts, numPartitions=1)
            found = candidates.select(sql.pmod(sql.hash(key), sql.lit(parts)), key).collect()
            keys = {row[0]: row[1] for row in found}
            _KEYS[parts] = [keys.get(part, 0) for part in range(parts)]
        return _KEYS[parts]


_KEYS: dict[int, list[int]] = {1: [0]}


class SparkMail(Mail):
    """Packets as the rows of a DataFrame."""

    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame
        self._held = False

    def only(self, kinds: Collection[str]) -> "SparkMail":
        return SparkMail(self.frame.where(sql.col("kind").isin(*kinds)))

    def fetch(self, part: int | None = None) -> list[Packet]:
        frame = self.frame if part is None else self.frame.where(sql.col("part") == part)
        with task_errors():
            return list(_join_pieces(frame.collect()))

    def hold(self) -> None:
        # On disk, packets never compete with tasks for the heap; the system caches the files.
        if not self._held:
            self.frame = self.frame.persist(StorageLevel.DISK_ONLY)
        self._held = True

    def release(self) -> None:
        if self._held:
            self.frame.unpersist()
            self._held = False


class SparkRound(SparkMail):
    """The packets that `produce` makes of each partition of a frame."""

    def __init__(self, source: DataFrame, produce: Callable[[Batches], Iterator[Packet]]) -> None:
        self._source, self._produce = source, produce
        super().__init__(self.table(_cut_pieces, SCHEMA))

    def table(self, to_batches: Callable[[Packet], Batches], schema: str) -> DataFrame:
        """Return the rows that the round's tasks make of their packets."""
        return self._source.mapInArrow(partial(_task, self._produce, to_batches), schema)


def scan_frame(
    frame: DataFrame, to_rows: Callable[[Batches], Iterable[Rows]], work: ScanWork
) -> SparkMail:
    """Serve as `Splits.scan`, with one split for each partition."""
    return SparkRound(frame, partial(_scan, work, to_rows))


@contextmanager
def task_threads() -> Iterator[None]:
    """Use only the cores that Spark gave this task."""
    with use_threads(_context().cpus()):
        yield
    _freeze_imports()


@cache
def _freeze_imports() -> None:
    """Spare a worker walking all of Numba's objects, as it collects garbage after every task."""
    gc.collect()
    gc.freeze()


@contextmanager
def task_errors() -> Iterator[None]:
    """Raise a CoveyError from a task as itself, without Spark's stack traces around it."""
    try:
        yield
    except Exception as error:  # Spark wraps a task's failure in one of several classes
        found = re.search(rf"^\S*{CoveyError.__name__}: (.+)$", str(error), re.MULTILINE)
        if found is None:
            raise
        raise CoveyError(found[1]) from None


def _task(
    produce: Callable[[Batches], Iterator[Packet]],
    to_batches: Callable[[Packet], Batches],
    batches: Batches,
) -> Batches:
    with task_threads():
        for packet in produce(batches):
            yield from to_batches(packet)
    for _ in batches:  # Spark reuses a worker, and its loaded kernels, only if its input is drained
        pass


def _scan(
    work: ScanWork, to_rows: Callable[[Batches], Iterable[Rows]], batches: Batches
) -> Iterator[Packet]:
    return work(_context().partitionId(), to_rows(batches))


def _read(readers: Sequence[Reader], batches: Batches) -> Iterator[Rows]:
    for batch in batches:
        for number in batch.column(0).to_pylist():
            yield from readers[number]()


def _deliver(work: PartWork, batches: Batches) -> Iterator[Packet]:
    rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
    for part, packets in groupby(_join_pieces(rows), lambda packet: packet.part):
        yield from work(part, packets)


def _cut_pieces(packet: Packet) -> Batches:
    payload = pa.py_buffer(packet.payload)
    for span in spans(payload.size, _BATCH_BYTES):
        edges = np.append(np.arange(span.start, span.stop, PIECE_BYTES), span.stop)
        offsets, count = pa.py_buffer((edges - span.start).astype(np.int32)), len(edges) - 1
        yield pa.record_batch(
            [
                pa.repeat(packet.kind, count),
                *(np.full(count, each, np.int32) for each in packet[1:4]),
                (edges[:-1] // PIECE_BYTES).astype(np.int32),
                pa.Array.from_buffers(pa.binary(), count, [None, offsets, payload[span]]),
            ],
            names=[*Packet._fields[:4], "piece", "payload"],
        )


def _join_pieces(rows: Iterable[Sequence[Any]]) -> Iterator[Packet]:
    """Yield whole packets in order of their parts, letting go of their pieces on the way."""
    pieces = defaultdict(list)
    for kind, part, sender, serial, piece, payload in rows:
        pieces[part, kind, sender, serial].append((piece, payload))
    for key in sorted(pieces):
        part, kind, sender, serial = key
        payload = b"".join(data for _, data in sorted(pieces.pop(key)))
        yield Packet(kind, part, sender, serial, payload)


def _context() -> TaskContext:
    return cast(TaskContext, TaskContext.get())
