"""Outputs that appear whole or not at all."""

import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from types import TracebackType
from typing import IO, Self

from covey.core.errors import CoveyError
from covey.io.locations import Location, locate
from covey.io.locations import StrPath as StrPath

STANDARD_OUTPUT = 1
_WHOLE_UPLOADS = ("s3", "gcs")  # where an object appears only once its upload is complete


class Staging:
    """Writes each output to a draft, and moves them all to their places if the block ends well.

    Making one checks that every output can be written, and that none is an input or another output.
    """

    def __init__(
        self, outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | Location] = ()
    ) -> None:
        self._drafts: dict[Path, Location] = {}
        named = [output for output in outputs if output is not None]
        if list(map(descriptor_of, named)).count(STANDARD_OUTPUT) > 1:
            raise CoveyError(
                "Only one output can go to standard output. Name a file for the other."
            )
        files = [output for output in named if output != "-" and not _is_device(output)]
        places = list(map(locate, files))
        sources = [each if isinstance(each, Location) else locate(each) for each in inputs]
        for number, (output, place) in enumerate(zip(files, places, strict=True)):
            if any(map(place.is_same, sources)):
                raise CoveyError(
                    f"{place.name} is an input, and is never replaced. Name another output."
                )
            if any(map(place.is_same, places[:number])):
                raise CoveyError(f"{place.name} is named for two outputs. Give each its own name.")
            if descriptor_of(output) is None:
                (_check_reachable if place.is_remote else _check_writable)(place)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                self._commit()
        finally:
            for draft in self._drafts:
                draft.unlink(missing_ok=True)

    @contextmanager
    def open(self, output: StrPath) -> Iterator[IO[bytes]]:
        """Open an output for writing. "-" is standard output."""
        if (descriptor := descriptor_of(output)) is not None:
            with open(
                sys.stdout.fileno() if output == "-" else descriptor, "wb", -1, closefd=False
            ) as file:
                yield file
            return
        place = locate(output)
        with (
            _naming(place),
            (Path(output) if _is_device(output) else self._draft(place)).open("wb") as file,
        ):
            yield file

    def _draft(self, place: Location) -> Path:
        if place.is_remote:
            draft = Path(tempfile.gettempdir(), _draft_name(PurePath(place.path)))
            self._drafts[draft] = place
            draft.touch(0o600, exist_ok=False)
            return draft
        real = Path(place.path).resolve()
        draft = real.with_name(_draft_name(real))
        self._drafts[draft] = place._replace(path=str(real))
        draft.touch(exist_ok=False)
        if real.exists():
            shutil.copymode(real, draft)
        return draft

    def _commit(self) -> None:
        """Do all that can fail first, so that no local file is replaced unless all are."""
        local = {draft: place for draft, place in self._drafts.items() if not place.is_remote}
        for draft, place in local.items():
            with _naming(place), draft.open("ab") as file:
                os.fsync(file.fileno())
        for draft, place in self._drafts.items():
            if place.is_remote:
                with _naming(place):
                    _upload(draft, place)
        for draft, place in local.items():
            draft.replace(place.path)


def descriptor_of(output: StrPath) -> int | None:
    """Return the open file that a name such as /dev/stdout stands for.

    Opening it again by that name would empty a file to which the shell appends.
    """
    name = os.fspath(output)
    if found := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", name):
        return int(found[1])
    return {"-": STANDARD_OUTPUT, "/dev/stdout": STANDARD_OUTPUT, "/dev/stderr": 2}.get(name)


def is_stream(output: StrPath) -> bool:
    """Whether an output is a terminal or an open file, whose name gives no format."""
    return descriptor_of(output) is not None or Path(output).is_char_device()


@contextmanager
def _naming(place: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), place.name) from error


def _upload(draft: Path, place: Location) -> None:
    if place.remote.type_name in _WHOLE_UPLOADS:
        locate(draft).copy_to(place)
        return
    beside = place.at(str(PurePath(place.path).with_name(draft.name)))
    try:
        locate(draft).copy_to(beside)
        place.remote.move(beside.path, place.path)
    finally:
        with suppress(FileNotFoundError):
            place.remote.delete_file(beside.path)


def _draft_name(place: PurePath) -> str:
    return f".{place.name[:40]}.{secrets.token_hex(4)}.partial"


def _is_device(output: StrPath) -> bool:
    return Path(output).is_char_device() or Path(output).is_fifo()


def _check_reachable(place: Location) -> None:
    try:
        is_folder, exists = place.is_folder(), True
    except OSError as error:
        raise CoveyError(f"Cannot write {place.name}: {error}") from error
    bucket = place.at(place.path.partition("/")[0] or "/")
    with suppress(OSError):  # the right to write need not include the right to see the bucket
        exists = bucket.exists()
    if is_folder or not exists:
        cause = "it is a folder. Name a file" if is_folder else f"{bucket.name} does not exist"
        raise CoveyError(f"Cannot write {place.name}: {cause}.")


def _check_writable(place: Location) -> None:
    path = Path(place.path)
    if path.is_dir():
        raise CoveyError(f"Cannot write {path}: it is a folder. Name a file.")
    if not path.resolve().parent.is_dir():
        raise CoveyError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and not os.access(path, os.W_OK):
        raise CoveyError(f"Cannot write {path}: it is read-only.")
    trial = path.resolve().with_name(_draft_name(path))
    try:
        trial.touch(exist_ok=False)
    except OSError as error:
        raise CoveyError(f"Cannot write {path}: {error.strerror}.") from error
    trial.unlink()
