"""The Spark engine. It uses DataFrames only, so one path serves classic Spark and Spark Connect."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial, reduce
from itertools import groupby
from typing import Any, cast

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from covey.core.arrays import Rows
from covey.core.errors import CoveyError
from covey.core.threads import spans, use_threads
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

Batches = Iterator[pa.RecordBatch]

PIECE_BYTES = 4 << 20  # the JVM copies a row several times, so a packet travels in small pieces
SCHEMA = "kind string, part int, sender int, serial int, piece int, payload binary"


class SparkEngine(Engine):
    """Runs a round only when something needs its packets."""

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
        splits = self.frame(numbers, partial(_read, readers))
        return splits._replace(head=partial(read_in_turn, readers))

    def frame(self, frame: DataFrame, to_rows: Callable[[Batches], Iterable[Rows]]) -> Splits:
        """Return an input with one split for each partition of a DataFrame."""
        return Splits(
            self,
            lambda work: send(frame, partial(_scan, work, to_rows)),
            lambda count: to_rows(iter(_to_arrow(frame.limit(count)).to_batches())),
        )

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
        return send(placed, partial(_deliver, work))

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

    def only(self, kinds: Collection[str]) -> Mail:
        return SparkMail(self.frame.where(sql.col("kind").isin(*kinds)))

    def fetch(self, part: int | None = None) -> list[Packet]:
        frame = self.frame if part is None else self.frame.where(sql.col("part") == part)
        with task_errors():
            return list(_join_pieces(frame.collect()))

    def hold(self) -> None:
        # On disk, packets never compete with tasks for the heap; the system caches the files.
        self.frame = self.frame.persist(StorageLevel.DISK_ONLY)
        self._held = True

    def release(self) -> None:
        if self._held:
            self.frame.unpersist()
            self._held = False


def send(frame: DataFrame, produce: Callable[[Batches], Iterator[Packet]]) -> SparkMail:
    """Return the packets that `produce` makes of each partition."""
    return SparkMail(frame.mapInArrow(partial(_task, produce), SCHEMA))


def receive(batches: Batches) -> Iterator[Packet]:
    """Return the packets in a partition of a `SparkMail` frame that holds all pieces of each."""
    return _join_pieces(
        row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True)
    )


@contextmanager
def task_threads() -> Iterator[None]:
    """Use only the cores that Spark gave this task."""
    with use_threads(_context().cpus()):
        yield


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


def _to_arrow(frame: DataFrame) -> pa.Table:
    if hasattr(type(frame), "toArrow"):  # from Spark 4
        return frame.toArrow()
    return pa.Table.from_pandas(frame.toPandas())


def _task(produce: Callable[[Batches], Iterator[Packet]], batches: Batches) -> Batches:
    with task_threads():
        for packet in produce(batches):
            yield from _cut_pieces(packet)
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
    for part, packets in groupby(receive(batches), lambda packet: packet.part):
        yield from work(part, packets)


def _cut_pieces(packet: Packet) -> Batches:
    header = [pa.array([packet.kind]), *(pa.array([each], pa.int32()) for each in packet[1:4])]
    payload = pa.py_buffer(packet.payload)
    for piece, span in enumerate(spans(payload.size, PIECE_BYTES)):
        offsets = pa.py_buffer(np.array([0, span.stop - span.start], np.int32))
        data = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, payload[span]])
        yield pa.record_batch(
            [*header, pa.array([piece], pa.int32()), data],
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
