"""Outputs that appear whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import IO, Self

from covey.core.errors import CoveyError

StrPath = str | os.PathLike[str]


class Staging:
    """Writes each output beside its place, and moves them all there if the block ends well.

    Making one checks that every output can be written, and that none is an input or another output.
    """

    def __init__(self, outputs: Iterable[StrPath | None], inputs: Iterable[StrPath] = ()) -> None:
        self._drafts: dict[Path, Path] = {}
        named = [output for output in outputs if output is not None]
        if named.count("-") > 1:
            raise CoveyError(
                "Only one output can go to standard output. Name a file for the other."
            )
        paths = [Path(output) for output in named if output != "-"]
        files = [path for path in paths if not _is_device(path)]
        sources = [Path(source) for source in inputs]
        for number, path in enumerate(files):
            if path.exists() and any(path.samefile(source) for source in sources):
                raise CoveyError(f"{path} is an input, and is never replaced. Name another output.")
            if any(path.resolve() == other.resolve() for other in files[:number]):
                raise CoveyError(f"{path} is named for two outputs. Give each its own name.")
            _check_writable(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                for place, draft in self._drafts.items():
                    draft.replace(place)
        finally:
            for draft in self._drafts.values():
                draft.unlink(missing_ok=True)

    @contextmanager
    def open(self, output: StrPath) -> Iterator[IO[bytes]]:
        """Open an output for writing. "-" is standard output."""
        if output == "-":
            with open(sys.stdout.fileno(), "wb", closefd=False) as file:
                yield file
            return
        path = Path(output)
        try:
            with (path if _is_device(path) else self._draft(path.resolve())).open("wb") as file:
                yield file
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error

    def _draft(self, place: Path) -> Path:
        draft = self._drafts[place] = _draft_name(place)
        draft.touch(exist_ok=False)
        if place.exists():
            shutil.copymode(place, draft)
        return draft


def _draft_name(place: Path) -> Path:
    return place.with_name(f".{place.name[:40]}.{secrets.token_hex(4)}.partial")


def _is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise CoveyError(f"Cannot write {path}: it is a folder. Name a file.")
    if not path.resolve().parent.is_dir():
        raise CoveyError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and not os.access(path, os.W_OK):
        raise CoveyError(f"Cannot write {path}: it is read-only.")
    trial = _draft_name(path.resolve())
    try:
        trial.touch(exist_ok=False)
    except OSError as error:
        raise CoveyError(f"Cannot write {path}: {error.strerror}.") from error
    trial.unlink()
