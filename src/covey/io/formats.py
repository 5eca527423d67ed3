"""What a file's name says about its format, and streams that undo or apply its compression."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from covey.core.errors import CoveyError

STANDARD_STREAM = "-"
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
"""What the libraries raise on a file that is cut short or is not what it claims to be."""

_FORMATS = {
    ".csv": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".npy": "npy",
    ".geojson": "geojson",
}
_COMPRESSIONS = {
    ".gz": b"\x1f\x8b",
    ".bz2": b"BZh91AY",
    ".xz": b"\xfd7zXZ",
    ".zst": b"\x28\xb5\x2f\xfd",
    ".zip": b"PK\x03\x04",
}


def compression_of(path: Path) -> str | None:
    """Return the extension that names the file's compression, if it has one."""
    return path.suffix.lower() if path.suffix.lower() in _COMPRESSIONS else None


def format_of(path: Path) -> str | None:
    """Return the format that the extension names, looking past that of a compression."""
    return _FORMATS.get((path.with_suffix("") if compression_of(path) else path).suffix.lower())


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


@contextmanager
def decompressed(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading. Its first bytes tell its compression, as a pipe has no name."""
    start = first_bytes(path)
    marked = (suffix for suffix, mark in _COMPRESSIONS.items() if start.startswith(mark))
    compression = next(marked, compression_of(path) if start.startswith(b"BZh") else None)
    with path.open("rb") as file, _decompress(file, compression) as stream:
        yield stream


def _decompress(file: IO[bytes], compression: str | None) -> Any:
    if compression == ".zip":
        return _only_member(zipfile.ZipFile(file))
    if compression == ".xz":
        return lzma.LZMAFile(file)
    if compression == ".bz2":
        return bz2.BZ2File(file)
    if compression:
        return pa.CompressedInputStream(file, "gzip" if compression == ".gz" else "zstd")
    return file


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    tables = [name for name in names if format_of(Path(name)) == "csv"]
    if len(names) != 1 and len(tables) != 1:
        raise CoveyError(
            "it is a workbook or an archive, and not one table. Save or unpack the table as CSV."
        )
    return archive.open((tables or names)[0])


def compressed(file: IO[bytes], path: Path) -> Any:
    """Return a stream that writes to `file` with the compression that `path` names."""
    compression = compression_of(path)
    if compression == ".gz":
        return gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)
    if compression == ".bz2":
        return bz2.BZ2File(file, "wb")
    if compression == ".xz":
        return lzma.LZMAFile(file, "wb", preset=1)
    return pa.CompressedOutputStream(file, "zstd") if compression == ".zst" else file
