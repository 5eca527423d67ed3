"""What runs on Spark's executors: rows of pieces in, work on packets, and rows of pieces out."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from typing import Any, cast
from zipimport import zipimporter

import numpy as np
import pyarrow as pa
from pyspark import TaskContext

from covey.core.arrays import Rows
from covey.engines.base import Packet, PartWork, Reader, ScanWork
from covey.jit.threads import spans, use_threads

Batches = Iterator[pa.RecordBatch]

# A packet travels in pieces: the JVM copies a row several times, and Spark 3 sends 10,000 rows in
# a batch whatever their size.
PIECE_BYTES, _BATCH_BYTES = 1 << 14, 4 << 20
SCHEMA = "kind string, part int, sender int, serial int, piece int, payload binary"


def task_threads() -> AbstractContextManager[None]:
    """Use only the cores that Spark gave this task."""
    return use_threads(_context().cpus())


def run_task(
    produce: Callable[[Batches], Iterator[Packet]],
    to_batches: Callable[[Packet], Batches],
    batches: Batches,
) -> Batches:
    with task_threads():
        for packet in produce(batches):
            yield from to_batches(packet)
    for _ in batches:  # Spark reuses a worker, and its loaded kernels, only if its input is drained
        pass
    _forget_archives()


def scan_partition(
    work: ScanWork, to_rows: Callable[[Batches], Iterable[Rows]], batches: Batches
) -> Iterator[Packet]:
    return work(_context().partitionId(), to_rows(batches))


def read_numbered(readers: Sequence[Reader], batches: Batches) -> Iterator[Rows]:
    for batch in batches:
        for number in batch.column(0).to_pylist():
            yield from readers[number]()


def emit(given: Sequence[pa.RecordBatch], batches: Batches) -> Batches:
    list(batches)  # see `run_task`
    yield from given


def piece_rows(batches: Batches) -> Iterator[Sequence[Any]]:
    return (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))


def deliver(work: PartWork, batches: Batches) -> Iterator[Packet]:
    for part, packets in groupby(join_pieces(piece_rows(batches)), lambda packet: packet.part):
        yield from work(part, packets)


def cut_pieces(packet: Packet) -> Batches:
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


def join_pieces(rows: Iterable[Sequence[Any]]) -> Iterator[Packet]:
    """Yield whole packets in order of their parts, letting go of their pieces on the way."""
    pieces = defaultdict(list)
    for kind, part, sender, serial, piece, payload in rows:
        pieces[part, kind, sender, serial].append((piece, payload))
    for key in sorted(pieces):
        part, kind, sender, serial = key
        payload = b"".join(data for _, data in sorted(pieces.pop(key)))
        yield Packet(kind, part, sender, serial, payload)


def _forget_archives() -> None:
    """Before Python 3.13, each task would read Spark's archives again for each cached importer."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


def _context() -> TaskContext:
    return cast(TaskContext, TaskContext.get())
