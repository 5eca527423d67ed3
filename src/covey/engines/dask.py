"""The Dask engine. It runs on whichever scheduler Dask is set to use."""

from collections import defaultdict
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
from covey.jit.threads import use_threads


class DaskEngine(Engine):
    """Persists every round. Dask spills what does not fit, and reruns what a lost worker held."""

    @property
    def workers(self) -> int:
        try:
            return max(sum(distributed.get_client().nthreads().values()), 1)
        except ValueError:  # no cluster, so Dask uses threads
            return int(CPU_COUNT)

    def read(self, readers: Sequence[Reader]) -> Splits:
        return self.partitions([_opaque(reader) for reader in readers], _call)

    def partitions(
        self, partitions: Sequence[Delayed], to_batches: Callable[[Any], Iterable[Rows]]
    ) -> Splits:
        """Return an input with one split for each partition of a Dask collection."""

        def scan(work: ScanWork) -> Mail:
            shared = _opaque(partial(_scan, work, to_batches))
            return _run(shared, dict(enumerate(partitions)))

        def head(count: int) -> Iterator[Rows]:
            for partition in partitions:
                yield from delayed(_first_rows)(_opaque(to_batches), partition, count).compute()

        return Splits(self, scan, head)

    def exchange(self, work: PartWork, parts: int, inputs: Sequence[Mail]) -> Mail:
        addressed = defaultdict(list)
        for mail in inputs:
            for part, packets in cast(DaskMail, mail).bundles():
                if 0 <= part < parts:
                    addressed[part].append(packets)
        return _run(_opaque(partial(_deliver, work)), addressed)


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

    def addresses(self) -> set[tuple[str, int]]:
        return {(packet.kind, packet.part) for packet in self.packets}

    def pick(self, addresses: frozenset[tuple[str, int]]) -> "Bundle":
        return Bundle(each for each in self.packets if (each.kind, each.part) in addresses)


class _Sent(NamedTuple):
    output: Delayed
    addresses: Collection[tuple[str, int]]


class DaskMail(Mail):
    def __init__(self, sent: list[_Sent]) -> None:
        self._sent = sent

    def only(self, kinds: Collection[str]) -> Mail:
        return DaskMail(
            [
                _Sent(output, [address for address in addresses if address[0] in kinds])
                for output, addresses in self._sent
            ]
        )

    def bundles(self) -> Iterator[tuple[int, Delayed]]:
        """Yield what each task sent to each part, cut out on the worker that holds it."""
        for output, addresses in self._sent:
            by_part = defaultdict(list)
            for address in addresses:
                by_part[address[1]].append(address)
            for part, wanted in by_part.items():
                yield part, delayed(Bundle.pick)(output, frozenset(wanted))

    def fetch(self, part: int | None = None) -> list[Packet]:
        bundles = compute(*(bundle for to, bundle in self.bundles() if part in (None, to)))
        return [packet for bundle in bundles for packet in bundle.packets]

    def hold(self) -> None:
        """Every round is persisted as it runs."""

    def release(self) -> None:
        self._sent = []


def _run(work: Delayed, arguments: dict[int, Any]) -> Mail:
    outputs = persist(*(delayed(_task)(work, *item) for item in arguments.items()))
    addresses = compute(*(delayed(Bundle.addresses)(output) for output in outputs))
    return DaskMail([_Sent(*sent) for sent in zip(outputs, addresses, strict=True)])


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


def _call(reader: Reader) -> Iterable[Rows]:
    return reader()
