"""The engine that needs nothing: one task at a time on all threads, with packets kept on disk."""

import math
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, cast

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
from covey.jit.progress import track


class LocalEngine(Engine):
    """Holds one task's blocks in memory at a time.

    A round's packets spill to a file in `folder` (by default the system's folder for temporary
    files) once they pass `spill_bytes`. The file has no name, so it goes when the process does.
    """

    largest_shared = math.inf

    def __init__(self, folder: str | None = None, spill_bytes: int = 32 << 20) -> None:
        self._folder = folder
        self._spill_bytes = spill_bytes

    @property
    def workers(self) -> int:
        return 1

    def read(self, readers: Sequence[Reader]) -> Splits:
        return Splits(self, partial(self._scan, readers), partial(read_in_turn, readers))

    def exchange(self, work: PartWork, parts: int, inputs: Sequence[Mail]) -> Mail:
        addressed = defaultdict(list)
        for mail in inputs:
            for slot in cast(_LocalMail, mail).slots:
                addressed[slot.header.part].append(slot)
        busy = [part for part in range(parts) if part in addressed]
        tasks = track(busy, "Clustering", len(busy))
        return self._store(work(part, map(_Slot.load, addressed[part])) for part in tasks)

    def _scan(self, readers: Sequence[Reader], work: ScanWork) -> Mail:
        tasks = track(enumerate(readers), "Reading", len(readers))
        return self._store(work(split, read()) for split, read in tasks)

    def _store(self, outputs: Iterable[Iterator[Packet]]) -> Mail:
        spool = _Spool(self._folder, self._spill_bytes)
        try:
            return _LocalMail(spool, [spool.put(packet) for sent in outputs for packet in sent])
        except BaseException:
            spool.close()
            raise


class _Spool:
    """The payloads of one round, end to end."""

    def __init__(self, folder: str | None, spill_bytes: int) -> None:
        self._file = tempfile.SpooledTemporaryFile(spill_bytes, dir=folder)  # noqa: SIM115
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.close)

    def put(self, packet: Packet) -> "_Slot":
        offset = self._file.tell()
        self._file.write(packet.payload)
        return _Slot(packet._replace(payload=b""), self, offset, len(packet.payload))

    def get(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


class _Slot(NamedTuple):
    header: Packet
    spool: _Spool
    offset: int
    size: int

    def load(self) -> Packet:
        return self.header._replace(payload=self.spool.get(self.offset, self.size))


class _LocalMail(Mail):
    def __init__(self, spool: _Spool | None, slots: list[_Slot]) -> None:
        self._spool = spool
        self.slots = slots

    def only(self, kinds: Collection[str]) -> Mail:
        return _LocalMail(None, [slot for slot in self.slots if slot.header.kind in kinds])

    def fetch(self, parts: range | None = None) -> list[Packet]:
        return [slot.load() for slot in self.slots if parts is None or slot.header.part in parts]

    def size(self) -> int:
        return sum(slot.size for slot in self.slots)

    def hold(self) -> None:
        """Every round is stored as it runs."""

    def release(self) -> None:
        if self._spool:
            self._spool.close()
