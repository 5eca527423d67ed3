"""The `covey` command: runs a subcommand, and turns whatever stops it into a line and a code."""

import gc
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

from covey.cli.parser import build_parser
from covey.core.errors import CoveyError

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
    options = build_parser().parse_args(arguments)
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
    """Let SIGTERM unwind the stack as Ctrl-C does, so that unfinished files are removed."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(SIGNALLED + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
