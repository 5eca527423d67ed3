"""JSON Lines, read by Arrow."""

import codecs
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import PurePath
from typing import IO, Any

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
    """Arrow takes only strict JSON with one type for each key. Other files go through `json`."""

    def __init__(self, part: Part, options: ReadOptions) -> None:
        self._path = part.path
        self._mixed: set[str] | None = None
        try:
            self._survey()
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            self._mixed = self._mixed_keys()
            self._survey()

    def batches(self, names: list[str]) -> Iterator[Batch]:
        schema = pa.schema(map(self.schema.field, names))
        for text, held in zip_longest(self._blocks(), self._held):
            fits = held is not None and held.schema == self.schema
            yield Batch(held.select(names) if fits else self._parse(text, schema), text)

    def _survey(self) -> None:
        self._held: list[pa.Table] = []
        self.schema, self.n_rows, size = pa.schema([]), 0, 0
        for text in self._blocks():
            cells = self._parse(text, None)
            found = pa.schema(map(_lossless, cells.schema, cells.columns))
            self.schema = pa.unify_schemas([self.schema, found], promote_options="permissive")
            self.n_rows, size = self.n_rows + len(cells), size + cells.nbytes
            self._held = [*self._held, cells] if size < HELD_BYTES else []

    def _blocks(self) -> Iterator[bytes]:
        """Yield whole lines."""
        with decompressed(self._path) as stream:
            while text := stream.read(BLOCK_BYTES):
                if len(rest := stream.readline(LONGEST_ROW)) == LONGEST_ROW:
                    raise CoveyError(f"a line is longer than {LONGEST_ROW >> 20} MB, the limit.")
                text = (text + rest).removeprefix(codecs.BOM_UTF8)
                if not text.isspace():
                    yield text if text.endswith(b"\n") else text + b"\n"

    def _parse(self, text: bytes, schema: pa.Schema | None) -> pa.Table:
        if self._mixed is not None:
            text = "\n".join(_strict(row, self._mixed) for row in _objects(text, 0)).encode()
        longest = pc.max(pc.binary_length(split_lines(text + b"\n"))).as_py()
        cells = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(thread_count() > 1, max(1 << 20, 2 * longest)),
            pyarrow.json.ParseOptions(schema, None, "infer" if schema is None else "ignore"),
        )
        cells.validate(full=True)  # Arrow may not check that the text is UTF-8
        return cells

    def _mixed_keys(self) -> set[str]:
        """Return the keys that hold values of several kinds, or integers of over 64 bits."""
        kinds: defaultdict[str, set[type]] = defaultdict(set)
        lines_before = 0
        for text in self._blocks():
            for row in _objects(text, lines_before):
                for key, value in row.items():
                    kinds[key].add(float if type(value) is int else type(value))
                    if type(value) is int and abs(value) >= 2**64:
                        kinds[key].add(int)
            lines_before += text.count(b"\n")
        return {key for key, found in kinds.items() if len(found - {type(None)}) > 1}


def _objects(text: bytes, lines_before: int) -> Iterator[dict[str, Any]]:
    """Yield each line's object, with null for the NaN and Infinity that Python writes."""
    decode = json.JSONDecoder(parse_constant=lambda _: None).decode
    for number, line in enumerate(text.split(b"\n"), lines_before + 1):
        try:
            if line.strip():
                yield {**decode(line.decode())}
        except (ValueError, TypeError, RecursionError):
            raise CoveyError(f"line {number:,} is not one whole JSON object in UTF-8.") from None


def _strict(row: dict[str, Any], mixed: set[str]) -> str:
    retyped = (key for key in mixed if not isinstance(row.get(key), str | None))
    return json.dumps(row | {key: json.dumps(row[key], ensure_ascii=False) for key in retyped})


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
