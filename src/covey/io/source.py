"""The inputs of a command as one table, which can be read in batches as often as needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from covey.core.arrays import Indices
from covey.core.errors import CoveyError
from covey.core.words import did_you_mean
from covey.io.csv.dialect import TextStyle
from covey.io.csv.encoding import cell_encoding, decode_table
from covey.io.csv.layout import NO_HEADER
from covey.io.csv.lines import as_text, is_text
from covey.io.csv.numbers import is_missing
from covey.io.formats import handler
from covey.io.parts import Part, open_parts, reading
from covey.io.reader import Batch, Reader, ReadOptions
from covey.io.schemas import Files, check_same_crs, common_schema, match_name, spellings

HEAD_ROWS = 2000
_JUDGED_CELLS = 60


@contextmanager
def open_source(inputs: Sequence[str], options: ReadOptions) -> Iterator["Source"]:
    """Open files, folders, globs, URLs and "-" as one table."""
    with open_parts(inputs, options.layer) as (parts, notes):
        yield Source(parts, options, notes)


class Source:
    """The rows of some files, one file after another. A column that a file lacks is empty there.

    If all the files are text, then `style` is set and every cell is a string that still has the
    file's bytes; `decoded` makes real text of them.
    """

    def __init__(self, parts: list[Part], options: ReadOptions, notes: list[str]) -> None:
        self._hold([(part, _open(part, options)) for part in parts])
        _share_header(self.readers)
        _check_picks(parts, options)
        self._texts: dict[str, list[str]] = {}
        self._notes, self.options = notes, options
        more = f" and {len(parts) - 1} more" if len(parts) > 1 else ""
        self.name, self.short_name = parts[0].name + more, PurePath(parts[0].name).name + more
        self.format = parts[0].format if len({part.format for part in parts}) == 1 else None
        self.crs = _common_crs(self._files)
        self.schema = common_schema(self._files)
        self.names: list[str] = self.schema.names
        self.style = _common_style(self.readers, self.names)
        self.encoding = cell_encoding(self.style.encoding) if self.style else "utf-8"

    @property
    def notes(self) -> list[str]:
        """What was guessed about the files, with each kind of note given once."""
        notes = {note: part for part, reader in self._files[::-1] for note in reader.notes}
        return [*self._notes, *(f"{part.name}: {note}" for note, part in notes.items())]

    def match(self, name: str) -> str | None:
        """Return the column that the user means, in whatever letter case, if there is one."""
        return name if self.schema.get_field_index(name) >= 0 else match_name(name, self.names)

    def find(self, name: str) -> str:
        if found := self.match(name):
            return found
        raise CoveyError(f'{self.name} has no column "{name}". {did_you_mean(name, self.names)}')

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Batch]:
        """Yield the rows in order, with the named columns or all of them."""
        schema = self.schema if names is None else pa.schema(map(self.schema.field, names))
        for part, reader in self._files:
            part.check_unchanged()
            try:
                with reading(part.name):
                    yield from self._batches_of(part, reader, schema)
            except CoveyError:
                part.check_unchanged()  # which would be the true cause
                raise
            part.check_unchanged()

    @cached_property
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

    def cut(self, most_rows: int) -> list["Source"]:
        """Return consecutive sources of whole row groups, each closed once it has `most_rows`."""
        shares: list[Files] = []
        count = most_rows
        for part, reader in self._files:
            for piece in (piece for piece in reader.pieces() if piece.n_rows != 0):
                if count >= most_rows:
                    shares.append([])
                    count = 0
                shares[-1].append((part, piece))
                count += piece.n_rows or most_rows
        sources = [copy(self) for _ in shares]
        for source, files in zip(sources, shares, strict=True):
            source._hold(files)
        return sources

    def __getstate__(self) -> dict[str, object]:
        """Leave out the first rows, so that none travels to a worker."""
        return {k: v for k, v in vars(self).items() if k not in ("head", "_first_batch")} | {
            "_texts": {}
        }

    def _hold(self, files: Files) -> None:
        self._files, self.readers = files, [reader for _, reader in files]
        self.parts, self.paths = [part for part, _ in files], [part.origin for part, _ in files]
        counts = [reader.n_rows for reader in self.readers]
        self.n_rows = None if None in counts else sum(filter(None, counts))

    def decoded(self, cells: pa.Table) -> pa.Table:
        """Return the cells with their text as UTF-8."""
        return decode_table(cells, self.encoding) if self.style else cells

    def _batches_of(self, part: Part, reader: Reader, schema: pa.Schema) -> Iterator[Batch]:
        """Yield a file's batches with the columns, types and encoding of the whole."""
        spelled = spellings(reader.schema.names, self.names)
        wanted = [spelled[name] for name in schema.names if name in spelled]
        own, common = reader.style, self.style
        recoded = own and not (common and _family(own) in (None, _family(common)))
        verbatim = own and common and not recoded and own.dialect == common.dialect
        verbatim = verbatim and reader.schema.names == schema.names
        verbatim = verbatim or (self.format == "jsonl" and not part.constants)
        for cells, text in reader.batches(wanted or reader.schema.names[:1]):
            if own and recoded:
                cells = decode_table(cells, cell_encoding(own.encoding))
            if not cells.schema.equals(schema, check_metadata=True):
                cells = _conformed(cells, schema, spelled, part)
            if len(cells):
                yield Batch(cells, text if verbatim else None)


def _open(part: Part, options: ReadOptions) -> Reader:
    with reading(part.name):
        reader: Reader = handler(part.format).FileReader(part, options)
        return reader


def _share_header(readers: list[Reader]) -> None:
    """Of a table that was cut into parts, only the first may have the header."""
    named = next((r for r in readers if r.style and NO_HEADER not in r.notes), None)
    for reader in readers:
        headless = reader.style and NO_HEADER in reader.notes
        if named and headless and len(reader.schema) == len(named.schema):
            reader.schema = named.schema
            reader.notes = tuple(note for note in reader.notes if note != NO_HEADER)


def _check_picks(parts: list[Part], options: ReadOptions) -> None:
    formats = {part.format for part in parts}
    unpacked = any(part.location.path != part.origin.path for part in parts)
    if options.sheet and "xlsx" not in formats:
        raise CoveyError(f"{parts[0].name} is no workbook, so it has no sheets. Leave out --sheet.")
    if options.layer and not unpacked and formats.isdisjoint(("gpkg", "gpx", "shp", "geojson")):
        raise CoveyError(f"{parts[0].name} has no layers. Leave out --layer.")


def _common_crs(files: Files) -> str | None:
    first = files[0][1]
    for part, reader in files[1:]:
        check_same_crs(part, reader.crs, first.crs)
    return first.crs


def _without_views(cells: pa.Table) -> pa.Table:
    """Arrow cannot take rows from the view types that Polars writes."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return cells.cast(
        pa.schema(field.with_type(plain.get(field.type, field.type)) for field in cells.schema)
    )


def _conformed(cells: pa.Table, schema: pa.Schema, spelled: dict[str, str], part: Part) -> pa.Table:
    def column(field: pa.Field) -> pa.Array:
        if field.name in spelled:
            own = cells[spelled[field.name]]
            retyped = field.type == pa.string() != own.type
            return as_text(own.combine_chunks()) if retyped else own.cast(field.type)
        if (constant := part.constants.get(field.name)) is None:
            return pa.nulls(len(cells), field.type)
        return pa.repeat(pa.scalar(constant).cast(field.type), len(cells))

    return pa.table(list(map(column, schema)), schema=schema)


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
