"""A job is a few rounds of tasks, each of which sends blocks to the parts of a later round.

A block is any value that pickles, and its class is its kind: a task finds its blocks by class, and
a round names the classes that it takes from earlier rounds. Blocks always arrive in the order of
their senders, so a result does not depend on which task finished first.
"""

import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from covey.core.arrays import Indices, Rows
from covey.engines.base import Engine, Mail, Packet, Splits
from covey.jit.threads import spans

Block = TypeVar("Block")

DRIVER = -1
"""The address of a block that only `Job.collect` reads."""

_STREAMED_BYTES = 32 << 20

Outbox = Iterator[tuple[int, Any]]
"""What a task yields: pairs of a part's number and a block for it."""


class Inbox:
    """The blocks that one part, or the driver, received."""

    def __init__(self, packets: Iterable[Packet]) -> None:
        self.size = 0
        found = defaultdict(list)
        for packet in packets:
            self.size += len(packet.payload)
            found[packet.kind].append((packet.sender, packet.serial, pickle.loads(packet.payload)))
        self._blocks = {
            kind: [block for *_, block in sorted(entries, key=lambda entry: entry[:2])]
            for kind, entries in found.items()
        }

    def all(self, kind: type[Block]) -> list[Block]:
        return self._blocks.get(kind.__name__, [])

    def get(self, kind: type[Block]) -> Block | None:
        return self.one(kind) if self.all(kind) else None

    def one(self, kind: type[Block]) -> Block:
        (block,) = self.all(kind)
        return block


ScanTask = Callable[[int, Iterable[Rows]], Outbox]
PartTask = Callable[[int, Inbox], Outbox]


class TaskCost(NamedTuple):
    """What one task took in and gave out."""

    part: int
    received: int  # bytes of blocks; 0 for a task that read a split
    sent: int  # bytes of blocks, those for the driver included
    seconds: float


class RoundCost(NamedTuple):
    """What one round took. The bytes that it exchanged are those that its tasks received."""

    name: str
    tasks: list[TaskCost]
    collected: int  # bytes that reached the driver
    seconds: float  # by the driver's clock

    @property
    def exchanged(self) -> int:
        return sum(task.received for task in self.tasks)

    @property
    def imbalance(self) -> float:
        """The bytes that the largest task received, over the mean."""
        largest = max((task.received for task in self.tasks), default=0)
        return largest * len(self.tasks) / self.exchanged if largest else 1.0


class Job:
    """Runs rounds on an engine, notes their costs, and frees their blocks when it ends."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.costs: list[RoundCost] = []
        self._sent: list[Mail] = []
        self._clock = time.perf_counter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._sent:
            self._sent.pop().release()

    def scan(self, splits: Splits, task: ScanTask) -> Mail:
        """Run `task(split, batches)` on every split."""
        self._sent.append(splits.scan(partial(_scan, task)))
        return self._sent[-1]

    def exchange(self, task: PartTask, parts: int, *inputs: Mail) -> Mail:
        """Run `task(part, inbox)` for every part to which the inputs send something."""
        self._sent.append(self.engine.exchange(partial(_deliver, task), parts, inputs))
        return self._sent[-1]

    def collect(self, name: str, mail: Mail, *kinds: type, hold: bool = True) -> Inbox:
        """Finish a round, and return its blocks of these kinds.

        Without `hold`, an engine may run the round again for a later one that reads its blocks.
        """
        if hold:
            mail.hold()
        inbox = Inbox(of(mail, TaskCost, *kinds).fetch())
        started, self._clock = self._clock, time.perf_counter()
        self.costs.append(RoundCost(name, inbox.all(TaskCost), inbox.size, self._clock - started))
        return inbox

    def pass_on(self, name: str, mail: Mail) -> None:
        """Finish a round that only the next one reads. A lazy engine runs the two as one."""
        if not self.engine.is_lazy:
            self.collect(name, mail)

    def fetch(self, mail: Mail, kind: type[Block]) -> list[Block]:
        """Return more blocks of the round that was collected last."""
        inbox = Inbox(of(mail, kind).fetch())
        self.costs[-1] = self.costs[-1]._replace(collected=self.costs[-1].collected + inbox.size)
        return inbox.all(kind)

    def stream(self, mail: Mail, kind: type[Block], parts: int) -> Iterator[Block]:
        """Like `fetch`, for blocks that go to `parts` parts. It holds only a few parts' at once."""
        wanted = of(mail, kind)
        wanted.hold()  # apart from the round's other blocks, which can be far larger
        try:
            size = wanted.size()
            self.costs[-1] = self.costs[-1]._replace(collected=self.costs[-1].collected + size)
            for span in spans(parts, max(parts * _STREAMED_BYTES // max(size, 1), 1)):
                yield from Inbox(wanted.fetch(range(span.start, span.stop))).all(kind)
        finally:
            wanted.release()

    def keep(self, mail: Mail) -> Mail:
        """Let a round's blocks outlive the job. The caller releases them."""
        self._sent.remove(mail)
        return mail


def of(mail: Mail, *kinds: type) -> Mail:
    """Return a round's blocks of these kinds."""
    return mail.only([kind.__name__ for kind in kinds])


def by_address(addresses: Indices) -> Iterator[tuple[int, Indices]]:
    """Yield each address that occurs, with the positions at which it does."""
    narrow = addresses.astype(np.min_scalar_type(addresses.max(initial=0)))  # for a radix sort
    order, sizes = np.argsort(narrow, kind="stable"), np.bincount(addresses)
    ends = np.cumsum(sizes)
    for address in np.flatnonzero(sizes):
        yield int(address), order[ends[address] - sizes[address] : ends[address]]


def pack(part: int, block: object, sender: int = 0, serial: int = 0) -> Packet:
    return Packet(type(block).__name__, int(part), sender, serial, pickle.dumps(block, protocol=5))


def _scan(task: ScanTask, split: int, batches: Iterable[Rows]) -> Iterator[Packet]:
    return _send(task(split, batches), split, 0, time.perf_counter())


def _deliver(task: PartTask, part: int, packets: Iterable[Packet]) -> Iterator[Packet]:
    started = time.perf_counter()
    inbox = Inbox(packets)
    return _send(task(part, inbox), part, inbox.size, started)


def _send(outbox: Outbox, sender: int, received: int, started: float) -> Iterator[Packet]:
    sent = 0
    for serial, (part, block) in enumerate(outbox):
        packet = pack(part, block, sender, serial)
        sent += len(packet.payload)
        yield packet
    yield pack(DRIVER, TaskCost(sender, received, sent, time.perf_counter() - started), sender)
