"""One file of each format, read in batches as often as needed."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from covey.core.errors import CoveyError
from covey.io.csv.blocks import Batch, BlockParser
from covey.io.csv.encoding import (
    BLOCK_BYTES,
    cell_encoding,
    check_encoding,
    guess_encoding,
    narrow_blocks,
)
from covey.io.csv.layout import SAMPLE_LINES, Dialect, ReadOptions, find_layout
from covey.io.formats import decompressed, first_bytes, format_of
from covey.jit.threads import spans, thread_count

BATCH_BYTES = 1 << 24
MOST_BATCH_ROWS = 1 << 19
_HEAD_BYTES = 1 << 20


class TextStyle(NamedTuple):
    """How a text file is written, so that the output can be written the same way."""

    dialect: Dialect = Dialect()
    encoding: str = "ascii"
    byte_order_mark: bool = False
    newline: bytes = b"\n"
    header: bytes | None = None  # as written, if it has a title for each column


class Reader(Protocol):
    schema: pa.Schema  # a field's "title" metadata is its name as written, where that differs
    n_rows: int | None  # if known without reading
    style: TextStyle | None  # for text, whose cells are strings that are not yet decoded
    notes: list[str]

    def batches(self, names: list[str]) -> Iterator[Batch]: ...


def open_reader(path: Path, options: ReadOptions) -> Reader:
    """Return the reader for what the file holds, which its first bytes tell."""
    start = first_bytes(path)
    if start.startswith(b"PAR1") or format_of(path) == "parquet":
        return ParquetReader(path)
    if start.startswith(b"\x93NUMPY") or format_of(path) == "npy":
        return NpyReader(path)
    if start.startswith(
        (b"\xd0\xcf\x11\xe0", b"ARROW1", b"SQLite", b"\x89", b"%PDF", b'{"', b"[{")
    ):
        raise CoveyError("it is not CSV, TSV, Parquet or .npy. Save it as one of those.")
    return TextReader(path, options)


class TextReader:
    n_rows: int | None = None

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        with decompressed(path) as stream:
            given = options.encoding
            self._encoding = check_encoding(given) if given else guess_encoding(stream)
        mark, lines = self._head(SAMPLE_LINES + (options.skip_lines or 0))
        texts = [line.decode(cell_encoding(self._encoding), "replace") for line in lines]
        self._layout = layout = find_layout(texts, options)
        self._start = len(mark) + sum(map(len, lines[: layout.lines_before_rows]))
        self.schema = _schema_of_titles(layout.titles)
        self.style: TextStyle | None = self._style(mark, lines)
        self.notes = self._notes(options, texts)

    def batches(self, names: list[str]) -> Iterator[Batch]:
        with decompressed(self._path) as stream:
            blocks = narrow_blocks(stream, self._encoding, BLOCK_BYTES)
            parser = BlockParser(self._layout.dialect, self.schema.names, names)
            yield from parser.batches(_after(self._start, blocks))

    def _head(self, n_lines: int) -> tuple[bytes, list[bytes]]:
        """Return the byte-order mark, if any, and the first lines."""
        with decompressed(self._path) as stream:
            blocks = narrow_blocks(stream, self._encoding, _HEAD_BYTES)
            head, cut_short = next(blocks, b""), any(blocks)
        mark = codecs.BOM_UTF8 * head.startswith(codecs.BOM_UTF8)
        lines = head[len(mark) :].splitlines(keepends=True)
        return mark, (lines[:-1] if cut_short and len(lines) > 1 else lines)[:n_lines]

    def _style(self, mark: bytes, lines: list[bytes]) -> TextStyle:
        layout = self._layout
        newline = b"\r\n" if lines[layout.lines_above].endswith(b"\r\n") else b"\n"
        header = b"".join(lines[layout.lines_above : layout.lines_before_rows]).rstrip(b"\r\n")
        whole = [len(row) for row in layout.dialect.reader(header.decode("latin-1"))] == [
            len(layout.titles)
        ]
        return TextStyle(
            layout.dialect, self._encoding, bool(mark), newline, header if whole else None
        )

    def _notes(self, options: ReadOptions, lines: list[str]) -> list[str]:
        above, notes = self._layout.lines_above, []
        if not options.encoding and not self._encoding.startswith(("utf", "ascii")):
            notes.append(f"its encoding was guessed to be {self._encoding} (see --encoding).")
        if any(line.strip() for line in lines[:above]):
            notes.append(f"its table starts at line {above + 1}; what is above was left out.")
        if not self._layout.has_header:
            notes.append("it has no header, so its columns are column1, column2 and so on.")
        return notes


def _after(count: int, blocks: Iterable[bytes]) -> Iterator[bytes]:
    for block in blocks:
        yield block[count:]
        count = max(count - len(block), 0)


def _schema_of_titles(titles: list[str]) -> pa.Schema:
    """Give each column a name of its own, without the spaces or comment sign around its title."""
    fields: dict[str, pa.Field] = {}
    for number, title in enumerate(titles, 1):
        name = title.strip().removeprefix("# ") or f"unnamed{number}"
        while name in fields:
            name += f"_{number}"
        fields[name] = pa.field(
            name, pa.string(), metadata={"title": title} if name != title else None
        )
    return pa.schema(fields.values())


class ParquetReader:
    style: TextStyle | None = None

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as file:
            self.schema, metadata = file.schema_arrow, file.metadata
        if len(set(self.schema.names)) < len(self.schema):
            raise CoveyError("two of its columns have the same name. Rename one.")
        self.n_rows: int | None = metadata.num_rows
        self.notes: list[str] = []
        self._batch_rows = _batch_rows(_row_bytes(metadata))

    def batches(self, names: list[str]) -> Iterator[Batch]:
        with self._open() as file:
            threads = thread_count() > 1
            for batch in file.iter_batches(self._batch_rows, columns=names, use_threads=threads):
                yield Batch(pa.Table.from_batches([batch]).select(names))

    def _open(self) -> pyarrow.parquet.ParquetFile:
        return pyarrow.parquet.ParquetFile(
            self._path,
            buffer_size=1 << 16,  # keeps a huge row group from being read whole
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # Spark's unit; in nanoseconds, years past 2262 wrap
        )


def _row_bytes(metadata: pyarrow.parquet.FileMetaData) -> float:
    """Estimate the memory that a row takes, from the first row group."""
    if not metadata.num_rows:
        return 1
    group = metadata.row_group(0)
    columns = (group.column(index) for index in range(group.num_columns))
    total = sum(max(8 * column.num_values, column.total_uncompressed_size) for column in columns)
    return float(total / max(group.num_rows, 1))


def _batch_rows(row_bytes: float) -> int:
    return int(min(max(BATCH_BYTES // max(row_bytes, 1), 256), MOST_BATCH_ROWS))


class NpyReader:
    style: TextStyle | None = None

    def __init__(self, path: Path) -> None:
        self._path = path
        array = self._map()
        self.n_rows: int | None = len(array)
        self.notes: list[str] = []
        self.schema = self._table(array[:0]).schema

    def batches(self, names: list[str]) -> Iterator[Batch]:
        for span in spans(self.n_rows or 0, _batch_rows(8 * len(self.schema))):
            # Each batch has a map of its own, so that the pages that it read are given back.
            yield Batch(self._table(self._map()[span]).select(names))

    def _map(self) -> np.ndarray:
        try:
            array: np.ndarray = np.lib.format.open_memmap(self._path, "r")
        except ValueError as error:
            raise CoveyError(f"it is not a whole .npy file of numbers ({error}).") from None
        if array.ndim not in (1, 2) or not (array.dtype.names or array.dtype.kind in "biuf"):
            raise CoveyError(
                f"it holds {array.dtype} of shape {array.shape}, not rows and columns of numbers."
            )
        return array

    def _table(self, rows: np.ndarray) -> pa.Table:
        rows = np.asarray(rows, rows.dtype.newbyteorder("="))
        if rows.dtype.names:
            return pa.table({name: np.array(rows[name]) for name in rows.dtype.names})
        columns = np.array(rows.T, order="C", ndmin=2)
        return pa.table({f"column{number}": cells for number, cells in enumerate(columns, 1)})
