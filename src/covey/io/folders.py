"""Which files a folder, a glob or an archive stands for, and what their paths say."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

from covey.core.errors import CoveyError
from covey.io.compression import compression_of
from covey.io.formats import extension_of, format_of
from covey.io.locations import Location

SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_BOOKKEEPING = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(started|committed)_.*|\..*\.crc|\.DS_Store|\._.*"
    r"|.*\.(shx|dbf|prj|cpg|sbn|sbx|qix|qmd|shp\.xml|lax)|.*_\$folder\$",
    re.IGNORECASE,
)
_PROSE = re.compile(
    r"(read_?me|licen[cs]e|copying|notice|changelog|mimetype)(\..*)?", re.IGNORECASE
)
_PLAIN_TABLES = ("csv", "tsv", "parquet", "geoparquet", "npy", "jsonl")
_ICEBERG_VERSION = re.compile(r"(v\d+|\d+-[-\w]+)(\.gz)?\.metadata\.json(\.gz)?")


def is_bookkeeping(path: PurePath) -> bool:
    """Whether a file only marks, checks or completes another."""
    return bool(_BOOKKEEPING.fullmatch(path.name)) or "__MACOSX" in path.parts


def is_prose(path: PurePath) -> bool:
    return bool(_PROSE.fullmatch(path.name))


def is_hidden(step: str) -> bool:
    """Hadoop's rule for what is no part of a table."""
    return step.startswith((".", "_")) and "=" not in step and step != ".."


def tables_among(paths: Sequence[PurePath]) -> list[PurePath]:
    """Return the data files among the contents of a folder, whose paths start below it.

    Beside plain tables a workbook or a map is a by-product, and beside either so is a .txt file.
    Hadoop's parts, which have a number and no extension, are plain tables.
    """
    shown = [
        path
        for path in paths
        if not (is_bookkeeping(path) or is_prose(path) or any(map(is_hidden, path.parts)))
    ]
    bare = {path for path in shown if extension_of(path) in ("", ".txt") and not _is_zip(path)}
    plain = {path for path in shown if format_of(path) in _PLAIN_TABLES} - bare
    rich = {p for p in shown if format_of(p) or _is_zip(p) or extension_of(p) == ".json"} - bare
    numbered = {path for path in bare if not extension_of(path) and re.search(r"\d", path.name)}
    texts = {path for path in bare if extension_of(path)}
    chosen = plain | numbered | texts if plain or numbered else rich or bare
    return [path for path in shown if path in chosen]


def _is_zip(path: PurePath) -> bool:
    return compression_of(path) == ".zip" and not extension_of(path)


def contents(folder: Location) -> list[PurePath]:
    """Return the files at any depth, by their paths below the folder. Each comes once."""
    if not folder.is_remote:
        found = _walk(Path(folder.path), set())
        return sorted(path.relative_to(folder.path) for path in found)
    files = (info.path for info in _listing(folder, recursive=True) if info.is_file)
    return sorted(PurePath(path).relative_to(folder.path) for path in files)


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follow links, but never to a place that was reached by its own name."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path)):
        if is_hidden(path.name):
            yield path  # so that it is named, without a look inside
        elif (real := path.resolve()) not in seen:
            seen.add(real)
            yield from _walk(path, seen) if path.is_dir() else [path]


def _listing(folder: Location, recursive: bool = False) -> list[Any]:
    from pyarrow.fs import FileSelector

    selector = FileSelector(folder.path, allow_not_found=True, recursive=recursive)
    return list(folder.filesystem.get_file_info(selector))


def matches(pattern: Location) -> list[Location]:
    """Return the files and folders that a glob matches, less those inside another match."""
    if pattern.is_remote:
        found = set(_remote_matches(pattern))
    else:  # Path.glob takes no absolute pattern
        found = set(map(os.path.normpath, glob.glob(pattern.path, recursive=True)))  # noqa: PTH207
    outermost = (path for path in found if found.isdisjoint(map(str, PurePath(path).parents)))
    return [pattern.at(path) for path in sorted(outermost, key=PurePath)]


def _remote_matches(pattern: Location) -> Iterator[str]:
    steps = pattern.path.split("/")
    fixed = next((index for index, step in enumerate(steps) if glob.has_magic(step)), 0)
    if fixed:
        for info in _listing(pattern.at("/".join(steps[:fixed])), recursive=True):
            if _fits(info.path.split("/"), steps):
                yield info.path


def _fits(steps: list[str], pattern: list[str]) -> bool:
    if not (steps and pattern):
        return not (steps or pattern)
    if pattern[0] == "**":
        return any(_fits(steps[skipped:], pattern[1:]) for skipped in range(len(steps) + 1))
    return fnmatchcase(steps[0], pattern[0]) and _fits(steps[1:], pattern[1:])


def partition_values(folder: PurePath, below: PurePath) -> dict[str, str | None]:
    """Return the columns that folders such as year=2020/ stand for.

    Those count that lie `below` the folder that was named, or that end its own path.
    """
    steps = list(below.parts)
    for step in reversed(folder.parts):
        if "=" not in step:
            break
        steps.insert(0, step)
    pairs = (map(unquote, step.split("=", 1)) for step in steps if "=" in step)
    return {key: None if value == _HIVE_NULL else value for key, value in pairs}


def check_no_table_format(files: Sequence[Location]) -> None:
    """Refuse the files of a table whose log, and not its folder, says which rows are live."""
    seen: set[str] = set()
    for file in files:
        for up in (PurePath(file.path) if file.is_remote else Path(file.path).resolve()).parents:
            if not up.name or (folder := file.at(str(up))).name in seen:
                break
            seen.add(folder.name)
            if kind := _table_format(folder):
                raise CoveyError(
                    f"{file.name} is part of {kind} table, whose files can hold deleted rows. "
                    "Export the table's live rows as Parquet, and give that."
                )


def _table_format(folder: Location) -> str | None:
    try:
        for mark, kind in (("_delta_log", "a Delta"), (".hoodie", "a Hudi")):
            if folder.at(f"{folder.path}/{mark}").is_folder():
                return kind
        path = PurePath(folder.path)
        log = folder.at(str(path.with_name("metadata")))
        if path.name in ("data", "metadata") and log.is_folder():
            versions = (_ICEBERG_VERSION.fullmatch(info.base_name) for info in _listing(log))
            return "an Iceberg" if any(versions) else None
    except OSError:  # the right to read a folder need not reach those above it
        pass
    return None
