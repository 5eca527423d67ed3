"""What a file's name or first bytes say about its format, and the module that handles each."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import PurePath
from types import ModuleType

from covey.core.errors import CoveyError
from covey.engines.extras import needs_extra
from covey.io.compression import compression_of

STANDARD_STREAM = "-"
SCAN_FORMATS = ("las", "laz", "ply", "pcd")
SNIFFED_BYTES = 1 << 12

_EXTENSIONS = {
    **dict.fromkeys((".csv", ".txt"), "csv"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **{f".{name}": name for name in ("npy", "geoparquet", "geojson", "gpkg", "gpx", "shp")},
    **{f".{name}": name for name in SCAN_FORMATS},
}
_SIGNATURES = {
    "parquet": rb"PAR1",
    "npy": rb"\x93NUMPY",
    "las": rb"LASF",
    "ply": rb"ply\r?\nformat|ply\r?\ncomment",
    "pcd": rb"(#[^\n]*\n)*(VERSION [^\n]*\n)?FIELDS [^\n]*\nSIZE ",
    "gpkg": rb"SQLite format 3\0",
    "shp": rb"\0\0\x27\x0a",
    "xlsx": rb"PK\x03\x04",  # any other archive has been unpacked by now
    "gpx": rb"\s*(<[?!].*)?<gpx\b",
    "geojson": rb'\x1e?\s*\{.*("type"\s*:\s*"Feature(Collection)?"|"features"\s*:.*"geometry")',
    "jsonl": rb'\s*\{\s*"',
}
_FOREIGN = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as plain .xlsx",
    rb"\s*\[\s*\{": "one JSON array. Save it as JSON Lines, with an object on each line",
    rb"ARROW1|ORC[\0-\x1f]|Obj\x01|\x89(PNG|HDF)|%PDF|<\?xml": (
        "in no format that covey reads. Save it as CSV or Parquet"
    ),
}
_MODULES = {
    **dict.fromkeys(("csv", "tsv"), "text"),
    **dict.fromkeys(("gpkg", "gpx", "shp"), "gdal"),
    "geoparquet": "parquet",
    "laz": "las",
    "xlsx": "excel",
}
_EXTRAS = {"excel": "excel", "gdal": "geo", "las": "clouds", "ply": "clouds", "pcd": "clouds"}


def format_of(path: PurePath) -> str | None:
    """Return the format that the extension names, looking past that of a compression."""
    return _EXTENSIONS.get(extension_of(path))


def extension_of(path: PurePath) -> str:
    return (path.with_suffix("") if compression_of(path) else path).suffix.lower()


def format_within(start: bytes, path: PurePath) -> str:
    """Return the format of a file that starts with these bytes, once decompressed."""
    start, named = start.removeprefix(b"\xef\xbb\xbf"), format_of(path)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return "geojson" if kind == "jsonl" and named == "geojson" else kind
    for signature, what in _FOREIGN.items():
        if re.match(signature, start):
            raise CoveyError(f"it is {what}.")
    if named not in (None, "csv", "tsv"):
        raise CoveyError(f"it does not start as a .{named} file does. Save or fetch it again.")
    return "csv"


def handler(kind: str) -> ModuleType:
    """Return a format's module, which has a class `FileReader`, a function `write`, or both."""
    name = _MODULES.get(kind, kind)
    with needs_extra(_EXTRAS.get(name, "geo"), CoveyError):
        return import_module(f"{__name__}.{name}")


@contextmanager
def damaged_if(*errors: type[BaseException]) -> Iterator[None]:
    """Turn what a format's library raises on a bad file into a message."""
    try:
        yield
    except CoveyError:
        raise
    except errors as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise CoveyError(
            f"it is cut short or damaged ({cause}). Save or fetch it again."
        ) from error
