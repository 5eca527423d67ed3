"""The inputs of a command as one table, which can be read in batches as often as needed."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import pyarrow as pa

from covey.core.arrays import Indices
from covey.core.errors import CoveyError
from covey.core.words import bare, did_you_mean
from covey.io.csv.blocks import Batch
from covey.io.csv.encoding import cell_encoding, decode_table
from covey.io.csv.layout import ReadOptions
from covey.io.csv.lines import is_text
from covey.io.csv.numbers import is_missing
from covey.io.parts import Part, open_parts, reading
from covey.io.readers import Reader, TextStyle, open_reader

HEAD_ROWS = 2000
_JUDGED_CELLS = 60


@contextmanager
def open_source(inputs: Sequence[str], options: ReadOptions) -> Iterator["Source"]:
    """Open files, folders, globs and "-" as one table."""
    with open_parts(inputs) as parts:
        yield Source(parts, options)


class Source:
    """The rows of some files, one file after another. A column that a file lacks is empty there.

    If all the files are text, then `style` is set and every cell is a string that still has the
    file's bytes; `decoded` makes real text of them.
    """

    def __init__(self, parts: list[Part], options: ReadOptions) -> None:
        self._files = [(part, _open(part, options)) for part in parts]
        readers = [reader for _, reader in self._files]
        self._texts: dict[str, list[str]] = {}
        self.options = options
        self.paths = [part.path for part in parts]
        self.name = parts[0].name + (f" and {len(parts) - 1} more" if len(parts) > 1 else "")
        self.schema = _common_schema(self._files)
        self.names: list[str] = self.schema.names
        self.style = _common_style(readers, self.names)
        self.encoding = cell_encoding(self.style.encoding) if self.style else "utf-8"
        counts = [reader.n_rows for reader in readers]
        self.n_rows = None if None in counts else sum(filter(None, counts))

    @property
    def notes(self) -> list[str]:
        """What was guessed about the files, with each kind of note given once."""
        notes = {note: part for part, reader in self._files[::-1] for note in reader.notes}
        return [f"{part.name}: {note}" for note, part in notes.items()]

    def find(self, name: str) -> str:
        """Return the column that the user means, in whatever letter case."""
        if found := _match(name, self.names):
            return found
        raise CoveyError(f'{self.name} has no column "{name}". {did_you_mean(name, self.names)}')

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        """Yield the rows in order, with the named columns or all of them."""
        schema = self.schema if names is None else pa.schema(map(self.schema.field, names))
        for part, reader in self._files:
            with reading(part.name):
                yield from self._batches_of(part, reader, schema)

    @property
    def head(self) -> pa.Table:
        """The first rows, from which the kind of each column is judged."""
        return self._first_batch.slice(0, HEAD_ROWS)

    @cached_property
    def _first_batch(self) -> pa.Table:
        for batch in self.batches():
            return batch.cells
        raise CoveyError(f"{self.name} has no rows.")

    def texts(self, name: str) -> list[str]:
        """Return some filled cells from the top of a column of text; none for another type."""
        if name not in self._texts and is_text(self.schema.field(name).type):
            filled = (
                self._first_batch[name].cast(pa.large_binary()).drop_null()[:HEAD_ROWS].to_pylist()
            )
            spaced = filled[:: len(filled) // _JUDGED_CELLS + 1]
            texts = (cell.decode(self.encoding, "replace") for cell in spaced)
            self._texts[name] = [text for text in texts if not is_missing(text)]
        return self._texts.get(name, [])

    def take(self, positions: Indices, names: Sequence[str] | None = None) -> pa.Table:
        """Return the rows at these positions, in that order."""
        order = np.argsort(positions)
        wanted, first = positions[order], 0
        found = [_without_views(self.head.select(names or self.names).slice(0, 0))]
        for cells, _ in self.batches(names):
            start, stop = np.searchsorted(wanted, [first, first + len(cells)])
            found.append(_without_views(cells).take(wanted[start:stop] - first))
            first += len(cells)
            if stop == len(wanted):
                break
        return pa.concat_tables(found).take(np.argsort(order))

    def decoded(self, cells: pa.Table) -> pa.Table:
        """Return the cells with their text as UTF-8."""
        return decode_table(cells, self.encoding) if self.style else cells

    def _batches_of(self, part: Part, reader: Reader, schema: pa.Schema) -> Iterator[Batch]:
        """Yield a file's batches with the columns, types and encoding of the whole."""
        spellings = _spellings(reader.schema.names, self.names)
        wanted = [spellings[name] for name in schema.names if name in spellings]
        own, common = reader.style, self.style
        recoded = own and not (common and _family(own) in (None, _family(common)))
        verbatim = own and common and not recoded and own.dialect == common.dialect
        verbatim = verbatim and reader.schema.names == schema.names
        for cells, text in reader.batches(wanted or reader.schema.names[:1]):
            if own and recoded:
                cells = decode_table(cells, cell_encoding(own.encoding))
            if cells.schema != schema:
                cells = _conformed(cells, schema, spellings, part)
            if len(cells):
                yield Batch(cells, text if verbatim else None)


def _open(part: Part, options: ReadOptions) -> Reader:
    with reading(part.name):
        return open_reader(part.path, options)


def _without_views(cells: pa.Table) -> pa.Table:
    """Arrow cannot take rows from the view types that Polars writes."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return cells.cast(
        pa.schema(field.with_type(plain.get(field.type, field.type)) for field in cells.schema)
    )


def _match(name: str, known: Collection[str]) -> str | None:
    """Return the known name that is this one, or the only one that differs just in its style."""
    matches = [name] if name in known else [each for each in known if bare(each) == bare(name)]
    return matches[0] if len(matches) == 1 else None


def _spellings(own: list[str], common: Collection[str]) -> dict[str, str]:
    """Return each of a file's column names under the name that the whole gives that column."""
    spellings = dict.fromkeys(own, "")
    spare = [name for name in common if name not in spellings]
    taken = set(common)
    for name in own:
        spellings[name] = name if name in taken else _match(name, spare) or name
        spare = [other for other in spare if other != spellings[name]]
    return {common_name: name for name, common_name in spellings.items()}


def _conformed(
    cells: pa.Table, schema: pa.Schema, spellings: dict[str, str], part: Part
) -> pa.Table:
    columns = [
        cells[spellings[field.name]].cast(field.type)
        if field.name in spellings
        else pa.repeat(pa.scalar(part.constants.get(field.name)).cast(field.type), len(cells))
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def _common_schema(files: list[tuple[Part, Reader]]) -> pa.Schema:
    if len(files) == 1 and not files[0][0].constants:
        return files[0][1].schema
    fields: dict[str, pa.Field] = {}
    for part, reader in files:
        for name, own in _spellings(reader.schema.names, fields).items():
            field = reader.schema.field(own)
            fields[name] = _widened(fields.get(name, field), field.type)
        for name in part.constants:
            fields.setdefault(name, pa.field(name, pa.string()))
    return pa.schema(field.with_nullable(True) for field in fields.values())


def _widened(field: pa.Field, other: pa.DataType) -> pa.Field:
    """Return the field with a type that also holds values of the other type."""
    if field.type == other:
        return field
    try:
        schemas = [pa.schema([field]), pa.schema([field.with_type(other)])]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except pa.ArrowException:
        return field.with_type(pa.string())


def _family(style: TextStyle) -> str | None:
    """Files of one family can share an output as they are; ASCII fits in any."""
    if style.encoding == "ascii":
        return None
    return "unicode" if cell_encoding(style.encoding) == "utf-8" else "legacy"


def _common_style(readers: list[Reader], names: list[str]) -> TextStyle | None:
    styles = [reader.style for reader in readers if reader.style]
    if len(styles) < len(readers):
        return None
    accented = [style for style in styles if _family(style)] or styles
    mixed = len({_family(style) for style in accented}) > 1
    return styles[0]._replace(
        encoding="utf-8" if mixed else accented[0].encoding,
        header=None if mixed or readers[0].schema.names != names else styles[0].header,
    )
