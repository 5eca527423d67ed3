"""The Spark engine. It uses DataFrames only, so one path serves classic Spark and Spark Connect."""

import uuid
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import Any, cast

import pyarrow as pa
import pyspark
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from covey.core.arrays import Rows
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
from covey.engines.spark import tasks
from covey.engines.spark.failures import ClusterWatch
from covey.engines.spark.tasks import SCHEMA, Batches
from covey.jit.threads import spans

_CONNECT_MESSAGE_BYTES = 120 << 20  # it takes up to 128 MiB
_UPLOADED_BATCHES = 4  # in one closure
_COPIES_IN_HEAP = 12  # of a model, as it is sent, totalled and saved; with 7 a JVM ran out


class SparkEngine(Engine):
    """Turns rounds into a DataFrame's plan.

    Rounds that are needed again stay on the executors' disks, or in `folder` if one is given.
    """

    is_lazy = True

    def __init__(self, session: SparkSession, folder: str | None = None) -> None:
        self.session, self.folder = session, folder
        self.is_classic = hasattr(session, "_jsparkSession")  # and not Connect
        self.watch = ClusterWatch(session if self.is_classic else None)
        if not self.is_classic:
            self.largest_message = _CONNECT_MESSAGE_BYTES

    @cached_property
    def largest_shared(self) -> float:  # type: ignore[override]
        if not self.is_classic:
            return self.largest_message
        context: Any = self.session.sparkContext
        heap, scala = context._jvm.Runtime.getRuntime().maxMemory(), context._jsc.sc()
        if not scala.isLocal():
            heap = min(heap, scala.executorMemory() << 20)
        return float(min(heap / _COPIES_IN_HEAP, Engine.largest_shared))

    @cached_property
    def workers(self) -> int:
        if self.is_classic:
            return self.session.sparkContext.defaultParallelism
        # Connect hides the default parallelism, but a range has that many partitions.
        with self.watch.acting():
            last = self.session.range(1 << 16).select(sql.spark_partition_id()).tail(1)
        return int(last[0][0]) + 1

    @cached_property
    def persists(self) -> bool:
        """Whether rounds stay on the executors. Serverless Spark refuses that."""
        if self.folder:
            return False
        try:
            self.session.range(-1).persist(StorageLevel.DISK_ONLY).unpersist()
        except Exception:  # nothing was computed, so this is a refusal, in a vendor's own class
            warnings.warn(
                "This Spark refuses persist, so each round computes the ones before it again. "
                "It is much faster with workDir set to a folder that Spark can write.",
                stacklevel=2,
            )
            return False
        return True

    def read(self, readers: Sequence[Reader]) -> Splits:
        numbers = self.session.range(len(readers), numPartitions=max(len(readers), 1))
        scan = partial(self.scan, numbers, partial(tasks.read_numbered, readers))
        return Splits(self, scan, partial(read_in_turn, readers))

    def scan(
        self, frame: DataFrame, to_rows: Callable[[Batches], Iterable[Rows]], work: ScanWork
    ) -> "SparkMail":
        """Serve as `Splits.scan`, with one split for each partition."""
        return SparkRound(self, frame, partial(tasks.scan_partition, work, to_rows))

    def upload(self, packet: Packet) -> "SparkMail":
        """Return a packet of the driver's as mail."""
        batches = list(tasks.cut_pieces(packet))
        if not self.is_classic:  # Connect caches large rows, and limits a closure
            rows = [row for batch in batches for row in batch.to_pylist()]
            return SparkMail(self, self.session.createDataFrame(rows, SCHEMA))
        # A JVM copies the rows of a plan at every step, and holds a closure whole.
        one = self.session.range(1, numPartitions=1)
        frames = (
            one.mapInArrow(partial(tasks.emit, batches[span]), SCHEMA)
            for span in spans(len(batches), _UPLOADED_BATCHES)
        )
        return SparkMail(self, _union(frames))

    def exchange(self, work: PartWork, parts: int, inputs: Sequence[Mail]) -> "SparkMail":
        packets = _union(cast(SparkMail, mail).frame for mail in inputs)
        keys = ", ".join(map(str, self._keys(parts)))
        placed = packets.where(sql.col("part").between(0, parts - 1)).repartition(
            parts, sql.expr(f"array({keys})[part]")
        )
        return SparkRound(self, placed, partial(tasks.deliver, work))

    def _keys(self, parts: int) -> list[int]:
        """Return a key that hashes to each partition, as the parts' own numbers would collide."""
        if parts not in _KEYS:
            key = sql.col("id").cast("int")
            candidates = self.session.range(40 * parts, numPartitions=1)
            with self.watch.acting():
                found = candidates.select(sql.pmod(sql.hash(key), sql.lit(parts)), key).collect()
            keys = {row[0]: row[1] for row in found}
            _KEYS[parts] = [keys.get(part, 0) for part in range(parts)]
        return _KEYS[parts]


_KEYS: dict[int, list[int]] = {1: [0]}


class SparkMail(Mail):
    """Packets as the rows of a DataFrame."""

    def __init__(self, engine: SparkEngine, frame: DataFrame) -> None:
        self.engine, self.frame = engine, frame
        self._recipe: DataFrame | None = None  # while the packets are held, what computes them
        self._path: str | None = None

    def only(self, kinds: Collection[str]) -> "SparkMail":
        return SparkMail(self.engine, self.frame.where(sql.col("kind").isin(*kinds)))

    def fetch(self, parts: range | None = None) -> list[Packet]:
        frame = self.frame
        if parts is not None:
            frame = frame.where(sql.col("part").between(parts.start, parts.stop - 1))
        with self.engine.watch.acting():
            return list(tasks.join_pieces(tasks.piece_rows(iter(to_arrow(frame).to_batches()))))

    def size(self) -> int:
        with self.engine.watch.acting():
            return int(self.frame.select(sql.sum(sql.length("payload"))).collect()[0][0] or 0)

    def count(self) -> int:
        """Return how many packets there are."""
        with self.engine.watch.acting():
            return self.frame.where("piece = 0").count()

    def hold(self) -> None:
        if self._recipe is not None:
            return
        if self.engine.persists:
            # On disk, packets never compete with tasks for the heap; the system caches the files.
            self._recipe = self.frame = self.frame.persist(StorageLevel.DISK_ONLY)
        elif self.engine.folder:
            self._recipe, self._path = self.frame, f"{self.engine.folder}/covey-{uuid.uuid4().hex}"
            with self.engine.watch.acting():
                self.frame.write.parquet(self._path, compression="none")
            self.frame = self.engine.session.read.schema(SCHEMA).parquet(self._path)

    def release(self) -> None:
        if self._recipe is None:
            return
        self.frame, self._recipe = self._recipe, None
        if self._path:
            empty_folder(self.engine.session, self._path)
        else:
            self.frame.unpersist()

    def detached(self) -> "SparkMail":
        """Return a copy that never reads the source again. Its last resort is the driver."""
        copy = SparkMail(self.engine, self.frame)
        if self.engine.folder:
            copy.hold()
            return copy
        twice = {} if pyspark.__version__ < "4" else {"storageLevel": StorageLevel.DISK_ONLY_2}
        try:
            copy.frame = self.frame.localCheckpoint(False, **twice)
        except Exception:  # as in `SparkEngine.persists`
            frames = (self.engine.upload(packet).frame for packet in self.fetch())
            return SparkMail(self.engine, _union(frames))
        copy.size()  # this computes it
        return copy


class SparkRound(SparkMail):
    """The packets that `produce` makes of each partition of a frame."""

    def __init__(
        self, engine: SparkEngine, source: DataFrame, produce: Callable[[Batches], Iterator[Packet]]
    ) -> None:
        self._source, self._produce = source, produce
        super().__init__(engine, self.table(tasks.cut_pieces, SCHEMA))

    def table(self, to_batches: Callable[[Packet], Batches], schema: str) -> DataFrame:
        """Return the rows that the round's tasks make of their packets."""
        return self._source.mapInArrow(partial(tasks.run_task, self._produce, to_batches), schema)


def _union(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda first, second: first.union(second), frames)


def to_arrow(frame: DataFrame) -> pa.Table:
    """Bring a frame to the driver."""
    from_spark_4 = hasattr(type(frame), "toArrow")
    return frame.toArrow() if from_spark_4 else pa.Table.from_pandas(frame.toPandas())


def empty_folder(session: SparkSession, path: str) -> None:
    """Delete what a folder holds, in the one way that also works on Connect."""
    session.range(0, numPartitions=1).write.mode("overwrite").parquet(path)
