"""From what the user named (files, folders, globs, URLs, pipes) to files that can be read again."""

import glob
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, NamedTuple

from covey.core.errors import CoveyError
from covey.core.words import listed
from covey.io import folders
from covey.io.archives import unpack
from covey.io.compression import DAMAGE, compression_within, decompressed
from covey.io.formats import SNIFFED_BYTES, STANDARD_STREAM, format_of, format_within
from covey.io.locations import Location, locate

Constants = dict[str, str | None]


class Part(NamedTuple):
    """One input file."""

    location: Location  # of its bytes: a temporary copy, unless they can be read where they are
    origin: Location
    format: str
    constants: Constants  # the columns that folders such as year=2020/ stand for
    stamp: tuple[int, ...]

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def path(self) -> Path:
        """Where it is on this machine, as all but Parquet are."""
        return Path(self.location.path)

    def check_unchanged(self) -> None:
        if not self.location.exists() or self.location.stamp() != self.stamp:
            raise CoveyError(f"{self.name} changed while it was being read. Run again.")


@contextmanager
def open_parts(inputs: Sequence[str], member: str | None) -> Iterator[tuple[list[Part], list[str]]]:
    """Yield the files that the inputs stand for, and a note on those that were passed over.

    `member` picks a file in an archive. Temporary copies last until the block ends.
    """
    with tempfile.TemporaryDirectory(prefix="covey-") as scratch:
        finder = _Finder(Path(scratch), member)
        for name in inputs:
            finder.add(name, alone=len(inputs) == 1)
        yield finder.parts(listed(inputs)), finder.notes()


@contextmanager
def local_copy(name: str) -> Iterator[Location]:
    """Yield where a file can be read on this machine: in its place, or in a temporary copy."""
    location = locate(name)
    with tempfile.TemporaryDirectory(prefix="covey-") as scratch:
        with reading(name):
            fetch = location.is_remote and location.exists()
            copy = _fetched(location, Path(scratch)) if fetch else location
        yield copy


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Name the file in whatever goes wrong with it."""
    try:
        yield
    except UnicodeError as error:
        raise CoveyError(f"Cannot read {name}: {error}. Give --encoding.") from error
    except (CoveyError, *DAMAGE) as error:
        cause = getattr(error, "strerror", None) or error
        raise CoveyError(f"Cannot read {name}: {cause}") from error


@dataclass
class _Finder:
    scratch: Path
    member: str | None
    files: list[tuple[Location, Constants]] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)

    def add(self, name: str, alone: bool) -> None:
        if name == STANDARD_STREAM or Path(name).is_fifo() or Path(name).is_char_device():
            self._add_pipe(name)
            return
        location = locate(name)
        with reading(name):
            exists = location.exists()
            found = [location] if exists else folders.matches(location)
            whole = not exists and not PurePath(location.path).name.strip("*")
            if whole and found:  # all that is in some folders, which is what they stand for
                self._add_contents(location, found)
            for each in [] if whole else found:
                self._add_named(each, alone and exists)
        if not found:
            raise CoveyError(f"{name} does not exist.")

    def parts(self, inputs: str) -> list[Part]:
        folders.check_no_table_format([location for location, _ in self.files])
        parts = []
        for location, constants in self.files:
            with reading(location.name):
                part = self._part(location, constants)
                if part is None and len(self.files) == 1:
                    raise CoveyError("it is empty.")
            parts += [part] if part else []
            self.passed += [] if part else [f"{location.name} (empty)"]
        if not parts:
            passed = f" It has {listed(self.passed)}." if self.passed else ""
            raise CoveyError(f"{inputs} holds no file that covey reads.{passed}")
        return parts

    def notes(self) -> list[str]:
        return [f"Passed over {listed(self.passed, 20)}."] if self.passed else []

    def _add_pipe(self, name: str) -> None:
        standard = name == STANDARD_STREAM
        with nullcontext(sys.stdin.buffer) if standard else Path(name).open("rb") as pipe:
            copy = self._kept(pipe, "pipe")
        self.files.append((Location(str(copy), "standard input" if standard else name), {}))

    def _add_named(self, location: Location, alone: bool) -> None:
        """Add a file or a folder. One of several may have come from the shell's own `folder/*`."""
        path = PurePath(location.path)
        if not alone and folders.is_bookkeeping(path):
            return
        if not alone and not format_of(path) and folders.is_hidden(path.name):
            self.passed.append(location.name)
        elif location.is_folder():
            self._add_tables(location, folders.contents(location))
        elif not alone and folders.is_prose(path):
            self.passed.append(location.name)
        else:
            constants = {} if alone else folders.partition_values(path.parent, PurePath())
            self.files.append((location, constants))

    def _add_contents(self, pattern: Location, found: list[Location]) -> None:
        root = next(up for up in PurePath(pattern.path).parents if not glob.has_magic(str(up)))
        paths = [
            PurePath(each.path).relative_to(root) / below
            for each in found
            for below in (folders.contents(each) if each.is_folder() else [PurePath()])
        ]
        self._add_tables(pattern.at(str(root)), paths)

    def _add_tables(self, folder: Location, paths: list[PurePath]) -> None:
        root, tables = PurePath(folder.path), set(folders.tables_among(paths))
        for path in paths:
            location = folder.at(str(root / path))
            if path in tables:
                self.files.append((location, folders.partition_values(root, path.parent)))
            elif not folders.is_bookkeeping(path):
                self.passed.append(location.name)

    def _part(self, origin: Location, constants: Constants) -> Part | None:
        """Return a file in a form that its reader takes, or None if it is empty."""
        if origin.is_remote and format_of(PurePath(origin.path)) in ("parquet", "geoparquet"):
            stamp = origin.stamp()
            return Part(origin, origin, "parquet", constants, stamp) if stamp[0] else None
        path = Path((_fetched(origin, self._folder()) if origin.is_remote else origin).path)
        if (start := _start(path)).startswith((b"PK\x03\x04", b"PK\x05\x06")):
            path, passed = unpack(path, self._folder(), self.member)
            self.passed += [f"{name} in {origin.name}" for name in passed]
            start = _start(path)
        if len(start) < SNIFFED_BYTES and not start.strip(b"\xef\xbb\xbf \t\r\n"):
            return None
        kind = format_within(start, path)
        if compression_within(path) and kind not in ("csv", "jsonl"):
            with decompressed(path) as stream:
                path = self._kept(stream, f"{path.stem}.{kind}")
        location = Location(str(path), origin.name)
        return Part(location, origin, kind, constants, location.stamp())

    def _kept(self, stream: IO[bytes], name: str) -> Path:
        with (path := self._folder() / name).open("wb") as file:
            shutil.copyfileobj(stream, file)
        return path

    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))


def _start(path: Path) -> bytes:
    with decompressed(path) as stream:
        return stream.read(SNIFFED_BYTES)


def _fetched(origin: Location, folder: Path) -> Location:
    """Copy a remote file, and the other files of a Shapefile, into a folder."""
    path = PurePath(origin.path)
    copy = Location(str(folder / path.name), origin.name)
    origin.copy_to(copy)
    for suffix in folders.SIDECARS if format_of(path) == "shp" else ():
        sidecar = path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)
        if origin.at(str(sidecar)).exists():
            origin.at(str(sidecar)).copy_to(locate(folder / sidecar.name))
    return copy
