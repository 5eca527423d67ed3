"""Streams that undo or apply a file's compression."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from covey.core.errors import CoveyError

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
"""What the libraries raise on a file that is cut short or is not what it claims to be."""

ALWAYS_UNPACKED = 256_000_000
MOST_GROWTH = 100  # real tables shrink 3 to 30 times, and bombs by 1,000 or more

_MARKS = {
    ".gz": b"\x1f\x8b",
    ".bz2": b"BZh91AY",
    ".xz": b"\xfd7zXZ",
    ".zst": b"\x28\xb5\x2f\xfd",
}


def compression_of(path: PurePath) -> str | None:
    """Return the extension that names the file's compression, if it has one."""
    return suffix if (suffix := path.suffix.lower()) in (*_MARKS, ".zip") else None


def compression_within(path: Path) -> str | None:
    """Return the compression that a file's first bytes tell, as a pipe has no name."""
    with path.open("rb") as file:
        start = file.read(8)
    marked = (suffix for suffix, mark in _MARKS.items() if start.startswith(mark))
    return next(marked, compression_of(path) if start.startswith(b"BZh") else None)


def check_growth(packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED, MOST_GROWTH * packed):
        raise CoveyError(
            f"it unpacks to over {ALWAYS_UNPACKED // 10**6} MB and over {MOST_GROWTH} times its "
            "size, which is the limit. If you trust it, unpack it yourself or save it as CSV."
        )


@contextmanager
def decompressed(path: Path) -> Iterator[IO[bytes]]:
    compression = compression_within(path)
    with path.open("rb") as file:
        if compression is None:
            yield file
            return
        with _decompress(file, compression) as stream:
            yield io.BufferedReader(_Bounded(stream, path.stat().st_size))


def _decompress(file: IO[bytes], compression: str) -> Any:
    if compression == ".xz":
        return lzma.LZMAFile(file)
    if compression == ".bz2":
        return bz2.BZ2File(file)
    return pa.CompressedInputStream(file, "gzip" if compression == ".gz" else "zstd")


class _Bounded(io.RawIOBase):
    """A decompressed stream that stops at the limit."""

    def __init__(self, stream: Any, packed: int) -> None:
        self._stream, self._packed, self._unpacked = stream, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._unpacked += count
        check_growth(self._packed, self._unpacked)
        return count


def compressed(file: IO[bytes], path: PurePath) -> Any:
    """Return a stream that writes to `file` with the compression that `path` names."""
    compression = compression_of(path)
    if compression == ".gz":
        return gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)
    if compression == ".bz2":
        return bz2.BZ2File(file, "wb")
    if compression == ".xz":
        return lzma.LZMAFile(file, "wb", preset=1)
    return pa.CompressedOutputStream(file, "zstd") if compression == ".zst" else file
