"""JSON Lines, read by Arrow."""

import codecs
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from covey.core.errors import CoveyError
from covey.io.compression import compressed, decompressed
from covey.io.csv.blocks import LONGEST_ROW
from covey.io.csv.lines import join_lines, split_lines
from covey.io.jsontext import joined, json_objects
from covey.io.outgoing import Outgoing
from covey.io.parts import Part
from covey.io.reader import Batch, Reader, ReadOptions
from covey.jit.threads import thread_count

BLOCK_BYTES = 1 << 23
HELD_BYTES = (
    1 << 27
)  # the types are known only after a whole pass, which a small file need not repeat


class FileReader(Reader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        self._path, self.schema, self.n_rows = part.path, pa.schema([]), 0
        self._held: list[pa.Table] = []
        size = 0
        for text in self._blocks():
            cells = _parse(text, None, self.n_rows)
            self.schema = _unified(
                self.schema, pa.schema(map(_lossless, cells.schema, cells.columns))
            )
            self.n_rows, size = self.n_rows + len(cells), size + cells.nbytes
            self._held = [*self._held, cells] if size < HELD_BYTES else []

    def batches(self, names: list[str]) -> Iterator[Batch]:
        schema = pa.schema(map(self.schema.field, names))
        for number, text in enumerate(self._blocks()):
            held = self._held[number] if number < len(self._held) else None
            fits = held is not None and held.schema == self.schema
            yield Batch(held.select(names) if held and fits else _parse(text, schema, 0), text)

    def _blocks(self) -> Iterator[bytes]:
        """Yield whole lines."""
        with decompressed(self._path) as stream:
            while text := stream.read(BLOCK_BYTES):
                if len(rest := stream.readline(LONGEST_ROW)) == LONGEST_ROW:
                    raise CoveyError(f"a line is longer than {LONGEST_ROW >> 20} MB, the limit.")
                text = (text + rest).removeprefix(codecs.BOM_UTF8)
                if not text.isspace():
                    yield text if text.endswith(b"\n") else text + b"\n"


def _parse(text: bytes, schema: pa.Schema | None, rows_before: int) -> pa.Table:
    others = "infer" if schema is None else "ignore"
    parsing = pyarrow.json.ParseOptions(schema, unexpected_field_behavior=others)
    longest = max(map(len, text[: 1 << 22].split(b"\n", 8)[:8]))
    try:
        reading = pyarrow.json.ReadOptions(thread_count() > 1, max(1 << 20, 4 * longest))
        cells = pyarrow.json.read_json(pa.BufferReader(text), reading, parsing)
    except pa.ArrowInvalid:  # in one piece, any line fits, and an error tells its true row
        try:
            reading = pyarrow.json.ReadOptions(False, len(text) + 1)
            cells = pyarrow.json.read_json(pa.BufferReader(text), reading, parsing)
        except pa.ArrowInvalid as error:
            cause = re.sub(
                r"in row (\d+)", lambda m: f"in row {rows_before + int(m[1]) + 1:,}", str(error)
            )
            raise _mistake(cause) from error
    cells.validate(full=True)  # Arrow does not check that the text is UTF-8
    return cells


def _unified(first: pa.Schema, second: pa.Schema) -> pa.Schema:
    try:
        return pa.unify_schemas([first, second], promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise _mistake(str(error)) from error


def _mistake(cause: str) -> CoveyError:
    return CoveyError(
        f"{cause.rstrip('.')}. Each line needs a whole object, and each key one type."
    )


def _lossless(field: pa.Field, cells: pa.ChunkedArray | None = None) -> pa.Field:
    """Undo the guesses that change values: dates stay text, and long whole numbers stay whole."""
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_lossless, kind)))
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(_lossless(kind.value_field)))
    if cells is not None and kind == pa.float64():
        largest = pc.max(pc.abs(cells)).as_py()
        if 2**63 <= largest <= 2**64 and pc.all(pc.equal(cells, pc.floor(cells))).as_py():
            return field.with_type(pa.decimal128(38))
    return field.with_type(pa.string()) if pa.types.is_timestamp(kind) else field


def write(file: IO[bytes], rows: Outgoing) -> None:
    verbatim = rows.source is not None and rows.source.format == "jsonl"
    with compressed(file, PurePath(rows.name)) as stream:
        for cells, text in rows.with_wkt().batches:
            if len(cells):
                lines = _lines(cells, text if verbatim else None, rows.n_added)
                stream.write(join_lines([lines], "", b"\n"))


def _lines(cells: pa.Table, text: bytes | None, n_added: int) -> pa.Array:
    """Return the input's own lines with the added keys, if each line is a row, or else new ones."""
    kept = text is not None and len(own := split_lines(text)) == len(cells)
    names = cells.column_names[-n_added if kept else 0 :]
    objects = json_objects(names, [cells[name].combine_chunks() for name in names], len(cells))
    if not kept:
        return objects
    opened = pc.ascii_rtrim_whitespace(
        pc.utf8_slice_codeunits(pc.ascii_trim_whitespace(own), 0, -1)
    )
    comma = pc.if_else(pc.equal(opened, "{"), "", ",")
    return joined(opened, comma, pc.ascii_ltrim(objects, "{"))
