"""The Dask engine. It runs on whichever scheduler Dask is set to use."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

import dask
import distributed
from dask.base import compute, persist
from dask.delayed import Delayed, delayed
from dask.system import CPU_COUNT

from covey.core.arrays import Rows
from covey.core.errors import CoveyError
from covey.engines.base import LOOPBACK, Engine, Mail, Packet, PartWork, Reader, ScanWork, Splits
from covey.engines.rows import first_batches
from covey.engines.watchdog import Watchdog
from covey.jit.threads import use_threads


class DaskEngine(Engine):
    """Persists every round. Dask spills what does not fit, and reruns what a lost worker held."""

    def __init__(self) -> None:
        self._watchdog = Watchdog(lambda: bool(self._client and self._client.nthreads()))
        try:
            self._client: Any = distributed.get_client()
        except ValueError:  # no cluster, so Dask uses threads
            self._client = None

    @property
    def workers(self) -> int:
        return max(sum(self._client.nthreads().values()), 1) if self._client else int(CPU_COUNT)

    def read(self, readers: Sequence[Reader]) -> Splits:
        return self.partitions(list(map(delayed, range(len(readers)))), partial(_call, readers))

    def partitions(
        self, partitions: Sequence[Delayed], to_batches: Callable[[Any], Iterable[Rows]]
    ) -> Splits:
        """Return an input with one split for each partition of a Dask collection."""

        def scan(work: ScanWork) -> Mail:
            shared = _opaque(partial(_scan, work, to_batches))
            return self._run(shared, dict(enumerate(partitions)))

        def head(count: int) -> Iterator[Rows]:
            for partition in partitions:
                first = delayed(_first_rows)(_opaque(to_batches), partition, count)
                yield from self.compute([first])[0]

        return Splits(self, scan, head)

    def exchange(self, work: PartWork, parts: int, inputs: Sequence[Mail]) -> Mail:
        addressed = defaultdict(list)
        for mail in inputs:
            for part, packets in cast(DaskMail, mail).bundles():
                if 0 <= part < parts:
                    addressed[part].append(packets)
        return self._run(_opaque(partial(_deliver, work)), addressed)

    def compute(self, values: Iterable[Delayed]) -> Sequence[Any]:
        """Return the values, or raise CoveyError if all workers are lost."""
        started = persist(*values)
        futures = [future for value in started for future in distributed.futures_of(value)]
        if not futures:
            return cast(Sequence[Any], compute(*started))
        client = futures[0].client
        with self._watchdog.watching(partial(client.cancel, futures)):
            return cast(Sequence[Any], client.gather(futures))

    def _run(self, work: Delayed, arguments: dict[int, Any]) -> Mail:
        outputs = persist(*(delayed(_task)(work, *item) for item in arguments.items()))
        sizes = self.compute(delayed(Bundle.sizes)(output) for output in outputs)
        return DaskMail(self, [_Sent(*sent) for sent in zip(outputs, sizes, strict=True)])


@contextmanager
def connect(address: str | None, workers: int | None = None) -> Iterator[DaskEngine]:
    """Use the scheduler at `address`, or with none a new cluster of processes on this machine."""
    if address is None:
        with local_cluster(workers) as cluster, distributed.Client(cluster):
            yield DaskEngine()
        return
    try:
        client = distributed.Client(address)
    except (OSError, ValueError) as error:
        raise CoveyError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        yield DaskEngine()


@contextmanager
def local_cluster(workers: int | None = None) -> Iterator[distributed.LocalCluster]:
    """Start worker processes that listen on loopback only, with no dashboard."""
    with (
        TemporaryDirectory(prefix="covey-") as folder,
        dask.config.set({"temporary-directory": folder}),
        distributed.LocalCluster(
            n_workers=workers or CPU_COUNT,
            threads_per_worker=1,
            host=LOOPBACK,
            # With no address at all, the scheduler would serve its health pages on every interface.
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs="CRITICAL",
        ) as cluster,
    ):
        yield cluster


class Bundle:
    """Some packets of one task. It is no tuple or list, so Dask does not look inside."""

    def __init__(self, packets: Iterable[Packet]) -> None:
        self.packets = list(packets)

    def __sizeof__(self) -> int:
        return sum(len(packet.payload) for packet in self.packets)

    def sizes(self) -> Counter[tuple[str, int]]:
        sizes = Counter[tuple[str, int]]()
        for packet in self.packets:
            sizes[packet.kind, packet.part] += len(packet.payload)
        return sizes

    def pick(self, addresses: frozenset[tuple[str, int]]) -> "Bundle":
        return Bundle(each for each in self.packets if (each.kind, each.part) in addresses)


class _Sent(NamedTuple):
    output: Delayed
    sizes: dict[tuple[str, int], int]  # the bytes of each kind for each part


class DaskMail(Mail):
    def __init__(self, engine: DaskEngine, sent: list[_Sent]) -> None:
        self._engine, self._sent = engine, sent

    def only(self, kinds: Collection[str]) -> Mail:
        sent = [
            _Sent(output, {address: size for address, size in sizes.items() if address[0] in kinds})
            for output, sizes in self._sent
        ]
        return DaskMail(self._engine, sent)

    def size(self) -> int:
        return sum(sum(sent.sizes.values()) for sent in self._sent)

    def bundles(self) -> Iterator[tuple[int, Delayed]]:
        """Yield what each task sent to each part, cut out on the worker that holds it."""
        for output, addresses in self._sent:
            by_part = defaultdict(list)
            for address in addresses:
                by_part[address[1]].append(address)
            for part, wanted in by_part.items():
                yield part, delayed(Bundle.pick)(output, frozenset(wanted))

    def fetch(self, parts: range | None = None) -> list[Packet]:
        wanted = (each for part, each in self.bundles() if parts is None or part in parts)
        return [packet for bundle in self._engine.compute(wanted) for packet in bundle.packets]

    def hold(self) -> None:
        """Every round is persisted as it runs."""

    def release(self) -> None:
        self._sent = []


def _opaque(value: object) -> Delayed:
    """Put a value in the graph once, however many tasks use it."""
    return cast(Delayed, delayed(value, traverse=False))


def _task(work: Callable[[int, Any], Iterator[Packet]], part: int, argument: Any) -> Bundle:
    with use_threads(1):  # Dask has a task running for each core
        return Bundle(work(part, argument))


def _scan(
    work: ScanWork, to_batches: Callable[[Any], Iterable[Rows]], split: int, partition: Any
) -> Iterator[Packet]:
    return work(split, to_batches(partition))


def _deliver(work: PartWork, part: int, bundles: list[Bundle]) -> Iterator[Packet]:
    return work(part, chain.from_iterable(bundle.packets for bundle in bundles))


def _first_rows(
    to_batches: Callable[[Any], Iterable[Rows]], partition: Any, count: int
) -> list[Rows]:
    return first_batches(to_batches(partition), count)


def _call(readers: Sequence[Reader], number: int) -> Iterable[Rows]:
    return readers[number]()
