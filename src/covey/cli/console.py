"""What every command does around its work: threads, progress bars, notices and the summary."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, Protocol

import pyarrow as pa
from numba.core import event

from covey.io.staging import STANDARD_OUTPUT, descriptor_of
from covey.jit.progress import show_progress
from covey.jit.threads import thread_count, use_threads


@contextmanager
def running(options: Namespace) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(use_threads(options.threads))
        stack.enter_context(show_progress(sys.stderr.isatty() and not options.quiet))
        if thread_count() != os.cpu_count():
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(thread_count()))
            stack.callback(pa.set_cpu_count, pa.cpu_count())
            pa.set_cpu_count(thread_count())
        if not options.quiet:
            stack.enter_context(event.install_listener("numba:compile", _CompileNotice()))
        yield


class Printable(Protocol):
    def text(self) -> str: ...

    def json(self) -> str: ...


class Facts(NamedTuple):
    """A summary that is only some named values."""

    values: dict[str, object]

    def text(self) -> str:
        return "\n".join(
            f"{name.replace('_', ' ') + ':':<21}{value:{'.4f' if isinstance(value, float) else ''}}"
            for name, value in self.values.items()
        )

    def json(self) -> str:
        return json.dumps(self.values, indent=2)


def show(summary: Printable, options: Namespace, outputs: Sequence[str | None]) -> None:
    """Print the summary: on standard output, unless one of the outputs went there."""
    taken = STANDARD_OUTPUT in map(descriptor_of, filter(None, outputs))
    stream = sys.stderr if taken else sys.stdout
    if options.json or not options.quiet:
        print(summary.json() if options.json else summary.text(), file=stream)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Numba sends this event only for a kernel that is not in its cache."""

    _said = False

    def on_start(self, _: object) -> None:
        if not self._said:
            self._said = True
            print(
                "covey: compiling on first use, for up to 20 s; later runs skip this.",
                file=sys.stderr,
            )

    def on_end(self, _: object) -> None:
        pass
