"""The `covey` command: runs a subcommand, and turns whatever stops it into a line and a code."""

import gc
import io
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

from covey.cli.parser import build_parser
from covey.core.errors import CoveyError
from covey.io.locations import Url

FAILED, MISTAKE, SIGNALLED = 1, 2, 128


def command() -> NoReturn:
    """Be the whole process. A third of a short run would go on collecting Numba's many objects."""
    gc.set_threshold(100_000)
    code = main()
    gc.freeze()
    sys.exit(code)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    words = sys.argv[1:] if arguments is None else arguments
    options = build_parser().parse_args(list(_without_credentials(words)))
    try:
        with _termination_as_exit():
            from covey.cli.console import running  # after parsing, so that --help loads no NumPy

            with running(options):
                import_module(f"covey.cli.commands.{options.command}").run(options)
        sys.stdout.flush()
    except CoveyError as error:
        return _stop(MISTAKE, str(error))
    except KeyboardInterrupt:
        return _stop(SIGNALLED + signal.SIGINT, "Interrupted.")
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except OSError as error:
        return _stop(
            FAILED, f"{error.filename}: {error.strerror}." if error.filename else str(error)
        )
    except MemoryError:
        return _stop(FAILED, "Out of memory. Use fewer rows or columns, or --engine local.")
    return 0


def _stop(code: int, message: str) -> int:
    from covey.core.words import printable

    print(f"covey: {printable(message)}", file=sys.stderr)
    return code


@contextmanager
def _termination_as_exit() -> Iterator[None]:
    """Let SIGTERM and a hang-up unwind the stack as Ctrl-C does, so that drafts are removed."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # nohup

    def stop(number: int, _: object) -> None:
        for (
            each
        ) in numbers:  # a closing terminal sends several, which must not cut the removal short
            signal.signal(each, signal.SIG_IGN)
        sys.exit(SIGNALLED + number)

    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _without_credentials(arguments: Sequence[str]) -> Iterator[str]:
    """Make each file's URL one that prints safely, before any message or report can quote it."""
    previous = ""
    for argument in arguments:
        joined = re.fullmatch(r"(--[-\w]+(?==)|-o)=?(\w+://.*)", argument, re.DOTALL)
        for word in joined.groups() if joined else [argument]:
            is_master = len(previous) > 2 and "--master".startswith(previous)
            yield word if is_master else Url.of(word) or word
            previous = word
