"""From what the user named (files, folders, globs, pipes) to files that can be read again."""

import glob
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from covey.core.errors import CoveyError
from covey.io.formats import DAMAGE, STANDARD_STREAM, format_of

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    """One input file."""

    path: Path
    name: str  # for messages
    constants: dict[str, str | None]  # the columns that folders such as year=2020/ stand for


@contextmanager
def open_parts(inputs: Sequence[str]) -> Iterator[list[Part]]:
    """Yield the files that the inputs stand for. A pipe is kept in a temporary file meanwhile."""
    with tempfile.TemporaryDirectory(prefix="covey-") as scratch:
        yield [part for name in inputs for part in _expand(name, Path(scratch))]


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


def _expand(name: str, scratch: Path) -> list[Part]:
    path = Path(name)
    if name == STANDARD_STREAM or path.is_fifo() or path.is_char_device():
        return [_keep_pipe(name, scratch)]
    if path.is_dir():
        return _folder_parts(path)
    if path.exists():
        return [Part(path, name, {})]
    found = glob.glob(name, recursive=True)  # noqa: PTH207 (Path.glob takes no absolute pattern)
    matches = sorted(match for match in found if Path(match).exists())
    if not matches:
        raise CoveyError(f"{name} does not exist.")
    outermost = [
        match for match in matches if not any(str(up) in matches for up in Path(match).parents)
    ]
    return [part for match in outermost for part in _expand(match, scratch)]


def _keep_pipe(name: str, scratch: Path) -> Part:
    standard = name == STANDARD_STREAM
    with (
        nullcontext(sys.stdin.buffer) if standard else Path(name).open("rb") as pipe,
        tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy,
    ):
        shutil.copyfileobj(pipe, copy)
    return Part(Path(copy.name), "standard input" if standard else name, {})


def _folder_parts(folder: Path) -> list[Part]:
    parts = []
    for path in sorted(folder.rglob("*")):
        steps = path.relative_to(folder).parts
        hidden = any(step.startswith((".", "_")) and "=" not in step for step in steps)
        table = format_of(path) not in (None, "geojson") and path.stem.lower() != "readme"
        if table and not hidden and path.is_file():
            pairs = (map(unquote, step.split("=", 1)) for step in steps[:-1] if "=" in step)
            constants = {key: None if value == _HIVE_NULL else value for key, value in pairs}
            parts.append(Part(path, str(path), constants))
    if not parts:
        raise CoveyError(f"The folder {folder} holds no CSV, TSV, Parquet or .npy file.")
    return parts
