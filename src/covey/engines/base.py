"""What an engine must do: run work on splits of the input, and on packets grouped by address.

An engine never opens a packet. Jobs use it through `covey.engines.job.Job`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from covey.core.arrays import Rows

LOOPBACK = "127.0.0.1"  # all that an engine listens on when covey starts it


class Packet(NamedTuple):
    """One pickled block on its way from a task to a part of a later round."""

    kind: str
    part: int
    sender: int
    serial: int  # its place among the sender's packets
    payload: bytes


Reader = Callable[[], Iterable[Rows]]
"""Yields one split's rows in batches, on every call. A missing value is NaN."""

ScanWork = Callable[[int, Iterable[Rows]], Iterator[Packet]]
PartWork = Callable[[int, Iterable[Packet]], Iterator[Packet]]


class Mail(ABC):
    """The packets that a round of tasks sends, which stay where the engine put them."""

    @abstractmethod
    def only(self, kinds: Collection[str]) -> "Mail":
        """Return a view of the packets of these kinds. Releasing it leaves them here."""

    @abstractmethod
    def fetch(self, parts: range | None = None) -> list[Packet]:
        """Bring the packets, or those for some parts, to the driver in any order."""

    @abstractmethod
    def size(self) -> int:
        """Return the bytes in the packets."""

    @abstractmethod
    def hold(self) -> None:
        """Keep the packets until `release`, so that their round need not run twice."""

    @abstractmethod
    def release(self) -> None:
        """Free what the packets take up."""


class Splits(NamedTuple):
    """The input of a job: rows in numbered splits, which only tasks read."""

    engine: "Engine"
    scan: Callable[[ScanWork], Mail]
    head: Callable[[int], Iterable[Rows]]  # batches that begin with this many of the first rows
    columns: int | None = None  # if that is known without reading


def read_in_turn(readers: Sequence[Reader], _: int) -> Iterator[Rows]:
    """Serve as `Splits.head`: a reader is called only if its rows are asked for."""
    for read in readers:
        yield from read()


class Engine(ABC):
    """Runs tasks. It may run one late, or more than once, so work must be repeatable."""

    largest_shared: float = 1 << 30
    """How many bytes of arrays a task's closure may hold."""

    largest_message: float = math.inf
    """The bytes past which a pickled closure is refused."""

    is_lazy = False
    """Whether a round runs only when something needs its packets."""

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many tasks run at a time."""

    @abstractmethod
    def read(self, readers: Sequence[Reader]) -> Splits:
        """Return an input with one split for each reader."""

    @abstractmethod
    def exchange(self, work: PartWork, parts: int, inputs: Sequence[Mail]) -> Mail:
        """Run `work` for each part below `parts` to which the inputs hold any packet."""
