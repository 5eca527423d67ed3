"""The inputs of a command as one table, which can be read in batches as often as needed."""

import difflib
import glob
import shutil
import sys
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from covey.core.arrays import Indices
from covey.core.errors import CoveyError
from covey.core.words import listed
from covey.files.blocks import Batch
from covey.files.encoding import cell_encoding, decode_column
from covey.files.formats import DAMAGE, STANDARD_STREAM, format_of
from covey.files.layout import ReadOptions
from covey.files.readers import Reader, TextStyle, open_reader

HEAD_ROWS = 2000


class Part(NamedTuple):
    """One input file."""

    path: Path
    name: str  # for messages
    constants: dict[str, str]  # the columns that folders such as year=2020/ stand for


@contextmanager
def open_source(inputs: Sequence[str], options: ReadOptions) -> Iterator["Source"]:
    """Open files, folders, globs and "-" as one table. A pipe is kept in a temporary file."""
    with tempfile.TemporaryDirectory(prefix="covey-") as scratch:
        parts = [part for name in inputs for part in _expand(name)]
        kept = [_rereadable(part, Path(scratch, str(number))) for number, part in enumerate(parts)]
        yield Source(kept, options)


def _expand(name: str) -> list[Part]:
    if name == STANDARD_STREAM:
        return [Part(Path("/dev/stdin"), "standard input", {})]
    if Path(name).is_dir():
        return _folder_parts(Path(name))
    if Path(name).exists():
        return [Part(Path(name), name, {})]
    matches = sorted(glob.glob(name, recursive=True))  # noqa: PTH207
    if not matches:
        raise CoveyError(f"{name} does not exist.")
    return [part for match in matches for part in _expand(match)]


def _folder_parts(folder: Path) -> list[Part]:
    parts = []
    for path in sorted(folder.rglob("*")):
        steps = path.relative_to(folder).parts
        hidden = any(step.startswith((".", "_")) and "=" not in step for step in steps)
        table = format_of(path) not in (None, "geojson") and path.stem.lower() != "readme"
        if table and not hidden and path.is_file():
            pairs = (unquote(step).split("=", 1) for step in steps[:-1] if "=" in step)
            parts.append(Part(path, str(path), dict(pairs)))
    if not parts:
        raise CoveyError(f"The folder {folder} holds no CSV, TSV, Parquet or .npy file.")
    return parts


def _rereadable(part: Part, spare: Path) -> Part:
    if part.name != "standard input" and part.path.is_file():
        return part
    with _reading(part), spare.open("wb") as copy:
        if part.name == "standard input":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with part.path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return part._replace(path=spare)


@contextmanager
def _reading(part: Part) -> Iterator[None]:
    """Name the file in whatever goes wrong with it."""
    try:
        yield
    except UnicodeError as error:
        raise CoveyError(f"Cannot read {part.name}: {error}. Give --encoding.") from error
    except (CoveyError, *DAMAGE) as error:
        cause = getattr(error, "strerror", None) or error
        raise CoveyError(f"Cannot read {part.name}: {cause}") from error


class Source:
    """The rows of some files, one file after another. A column that a file lacks is empty there.

    If all the files are text, then `style` is set and every cell is a string that still has the
    file's bytes; `decoded` makes real text of them.
    """

    def __init__(self, parts: list[Part], options: ReadOptions) -> None:
        self._parts = parts
        self._readers: list[Reader] = []
        for part in parts:
            with _reading(part):
                self._readers.append(open_reader(part.path, options))
        self.options = options
        self.paths = [part.path for part in parts]
        self.name = parts[0].name + (f" and {len(parts) - 1} more" if len(parts) > 1 else "")
        self.style = _common_style([reader.style for reader in self._readers])
        self.encoding = cell_encoding(self.style.encoding) if self.style else "utf-8"
        self.schema = self._common_schema()
        self.names: list[str] = self.schema.names
        counts = [reader.n_rows for reader in self._readers]
        self.n_rows = None if None in counts else sum(filter(None, counts))

    @property
    def notes(self) -> list[str]:
        """What was guessed about the files, with each kind of note given once."""
        notes: dict[str, str] = {}
        for part, reader in zip(self._parts, self._readers, strict=True):
            for note in reader.notes:
                notes.setdefault(note, part.name)
        return [f"{name}: {note}" for note, name in notes.items()]

    def find(self, name: str) -> str:
        """Return the column that the user means, in whatever letter case."""
        matches = [name] if name in self.names else [n for n in self.names if _key(n) == _key(name)]
        if len(matches) == 1:
            return matches[0]
        by_key = {_key(known): known for known in self.names}
        close = [known for known in self.names if _key(name) in _key(known)]
        close += [by_key[key] for key in difflib.get_close_matches(_key(name), by_key, 1)]
        hint = f'Did you mean "{close[0]}"?' if close else f"It has {listed(self.names, 12)}."
        raise CoveyError(f'{self.name} has no column "{name}". {hint}')

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        """Yield the rows in order, with the named columns or all of them."""
        schema = self.schema if names is None else pa.schema(map(self.schema.field, names))
        for part, reader in zip(self._parts, self._readers, strict=True):
            own = {
                _key(name) if len(self._parts) > 1 else name: name for name in reader.schema.names
            }
            own = {name: own.get(name) or own.get(_key(name), "") for name in schema.names}
            own |= {name: name for name in reader.schema.names if name in own}
            with _reading(part):
                for batch in reader.batches(
                    [*filter(None, own.values())] or reader.schema.names[:1]
                ):
                    if batch.cells.num_rows:
                        yield self._conform(batch, part, reader.style, own, schema)

    @cached_property
    def head(self) -> pa.Table:
        """The first rows, from which the kind of each column is judged."""
        for batch in self.batches():
            return batch.cells.slice(0, HEAD_ROWS)
        raise CoveyError(f"{self.name} has no rows.")

    def take(self, positions: Indices, names: Sequence[str] | None = None) -> pa.Table:
        """Return the rows at these positions, in that order."""
        order = np.argsort(positions)
        wanted, found, first = positions[order], [], 0
        for batch in self.batches(names):
            start, stop = np.searchsorted(wanted, [first, first + batch.cells.num_rows])
            found.append(batch.cells.take(wanted[start:stop] - first))
            first += batch.cells.num_rows
            if stop == len(wanted):
                break
        if not found:
            raise CoveyError(f"{self.name} has no rows.")
        return pa.concat_tables(found).take(np.argsort(order))

    def decoded(self, cells: pa.Table) -> pa.Table:
        """Return the cells with their text as UTF-8."""
        return _decoded(cells, self.encoding) if self.style else cells

    def _common_schema(self) -> pa.Schema:
        fields = {field.name: field for field in self._readers[0].schema}
        for part, reader in zip(self._parts, self._readers, strict=True):
            spellings = {_key(name): name for name in fields}
            constants = [
                pa.field(name, pa.string()) for name in part.constants if name not in fields
            ]
            for field in (*reader.schema, *constants):
                name = (
                    field.name
                    if field.name in fields
                    else spellings.get(_key(field.name), field.name)
                )
                fields[name] = _widened(fields.get(name, field), field.type)
        if len(self._parts) == 1:
            return pa.schema(fields.values(), self._readers[0].schema.metadata)
        return pa.schema(field.with_nullable(True) for field in fields.values())

    def _conform(
        self,
        batch: Batch,
        part: Part,
        style: TextStyle | None,
        own: dict[str, str],
        schema: pa.Schema,
    ) -> Batch:
        """Give a file's batch the columns, types and encoding of the whole."""
        cells = batch.cells
        recoded = style and _family(style) not in (None, self.style and _family(self.style))
        if style and (recoded or not self.style):
            cells = _decoded(cells, cell_encoding(style.encoding))
        if cells.schema == schema:
            alike = style and self.style and not recoded and style.dialect == self.style.dialect
            return Batch(cells, batch.text if alike and self._in_order(part) else None)
        columns = [
            cells[own[field.name]].cast(field.type)
            if own[field.name]
            else pa.repeat(pa.scalar(part.constants.get(field.name)).cast(field.type), len(cells))
            for field in schema
        ]
        return Batch(pa.table(columns, schema=schema))

    def _in_order(self, part: Part) -> bool:
        return bool(self._readers[self._parts.index(part)].schema.names == self.names)


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def _decoded(cells: pa.Table, encoding: str) -> pa.Table:
    columns = [
        decode_column(column, encoding) if column.type == pa.string() else column
        for column in cells.columns
    ]
    return pa.table(columns, schema=cells.schema)


def _family(style: TextStyle) -> str | None:
    """Files of one family can share an output as they are; ASCII fits in any."""
    if style.encoding == "ascii":
        return None
    return "unicode" if cell_encoding(style.encoding) == "utf-8" else "legacy"


def _common_style(styles: list[TextStyle | None]) -> TextStyle | None:
    texts = [style for style in styles if style]
    if len(texts) < len(styles):
        return None
    marked = [style for style in texts if _family(style)] or texts
    mixed = len({_family(style) for style in marked}) > 1
    return texts[0]._replace(encoding="utf-8" if mixed else marked[0].encoding)


def _widened(field: pa.Field, other: pa.DataType) -> pa.Field:
    """Return the field with a type that also holds values of the other type."""
    if field.type == other:
        return field
    try:
        schemas = [pa.schema([field]), pa.schema([field.with_type(other)])]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except pa.ArrowException:
        return field.with_type(pa.string())
