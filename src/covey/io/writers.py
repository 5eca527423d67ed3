"""Write a table in batches, in the format that the output's name gives."""

import codecs
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from covey.core.errors import CoveyError
from covey.io.csv.blocks import Batch
from covey.io.csv.encoding import cell_encoding, is_wide
from covey.io.csv.lines import delimited, inert, is_numeric, join_lines, split_lines
from covey.io.csv.numbers import to_floats
from covey.io.csv.retype import find_conversions
from covey.io.formats import STANDARD_STREAM, compressed, compression_of, format_of
from covey.io.readers import TextStyle
from covey.io.source import Source
from covey.io.staging import Staging
from covey.jit.threads import parallel_map, parallel_stream

ROW_FORMATS = ("csv", "tsv", "parquet", "npy")
_TEXT_ROWS = 1 << 15


def output_format(output: str, allowed: Collection[str] = ROW_FORMATS) -> str:
    """Return the format that an output's name gives, or refuse the name."""
    path = Path(output)
    found = "csv" if output == STANDARD_STREAM or path.is_char_device() else format_of(path)
    compression = compression_of(path)
    if (
        found is None
        or found not in allowed
        or compression == ".zip"
        or (compression and found not in ("csv", "tsv"))
    ):
        raise CoveyError(
            f"Cannot tell how to write {output}. End its name with one of "
            f"{', '.join('.' + name for name in allowed)}. Text may add .gz, .bz2, .xz or .zst."
        )
    return found


def check_row_output(output: str, schema: pa.Schema) -> None:
    """Refuse an output that could not hold these columns."""
    if output_format(output) == "npy" and not all(is_numeric(field.type) for field in schema):
        raise CoveyError(f"{output} can hold only typed numbers. Write .csv or .parquet instead.")


def write_table(staging: Staging, output: str, table: pa.Table) -> None:
    """Write a table that covey made. In CSV, none of its text can act as a formula."""
    if output_format(output) in ("csv", "tsv"):
        columns = [cells if is_numeric(cells.type) else inert(cells) for cells in table.columns]
        table = pa.table(columns, inert(pa.chunked_array([table.column_names])).to_pylist())
    write_batches(staging, output, table.schema, [Batch(table)])


def write_batches(
    staging: Staging,
    output: str,
    schema: pa.Schema,
    batches: Iterable[Batch],
    source: Source | None = None,
) -> None:
    """Write rows. If they come from `source`, they have its columns and then one more."""
    kind = output_format(output)
    with staging.open(output) as file:
        if kind == "npy":
            _write_npy(file, schema, batches)
        elif kind == "parquet" and source and source.style:
            convert = _typing(source)
            typed = (Batch(convert(batch.cells)) for batch in batches)
            _write_parquet(file, convert(schema.empty_table()).schema, typed)
        elif kind == "parquet":
            _write_parquet(file, schema, batches)
        else:
            given = source.style if source and source.style else TextStyle()
            with compressed(file, Path(output)) as stream:
                _write_text(stream, schema, batches, given, _separator(kind, output, given))


def _separator(kind: str, output: str, given: TextStyle) -> str:
    """Keep a separator such as ";", which the decimal commas between it may depend on."""
    if kind == "tsv":
        return "\t"
    blank = given.dialect.separator in "\t " and output != STANDARD_STREAM
    return "," if blank and ".txt" not in Path(output.lower()).suffixes else given.dialect.separator


def _write_text(
    stream: IO[bytes], schema: pa.Schema, batches: Iterable[Batch], given: TextStyle, separator: str
) -> None:
    write = _encoder(stream, given.encoding)
    verbatim = given.dialect.separator == separator != " "
    titles = [
        _title(field, separator).encode(cell_encoding(given.encoding), "replace")
        for field in schema
    ]
    if verbatim and given.header:
        titles = [given.header, titles[-1]]
    write(codecs.BOM_UTF8 * given.byte_order_mark + separator.encode().join(titles) + given.newline)
    for batch in batches:
        for text in _lines(batch if verbatim else Batch(batch.cells), separator, given.newline):
            write(text)


def _title(field: pa.Field, separator: str) -> str:
    title: str = (field.metadata or {}).get(b"title", field.name.encode()).decode()
    plain = not set(title) & {separator, '"', "\n", "\r"}
    return title if plain else '"' + title.replace('"', '""') + '"'


def _encoder(stream: IO[bytes], encoding: str) -> Callable[[bytes | memoryview], object]:
    if not is_wide(encoding):
        return stream.write
    encoder = codecs.getincrementalencoder(encoding)()
    return lambda text: stream.write(encoder.encode(str(text, "utf-8")))


def _lines(batch: Batch, separator: str, newline: bytes) -> Iterable[memoryview]:
    """Return the rows as text: the input's own lines plus the last cell, if each line is a row."""
    if batch.text is not None and len(lines := split_lines(batch.text)) == len(batch.cells):
        added = batch.cells.columns[-1].combine_chunks()
        return [join_lines([lines, delimited(added, separator)], separator, newline)]
    return parallel_stream(
        lambda rows: join_lines(
            [delimited(c, separator) for c in rows.columns], separator, newline
        ),
        [rows for rows in batch.cells.to_batches(_TEXT_ROWS) if len(rows)],
    )


def _typing(source: Source) -> Callable[[pa.Table], pa.Table]:
    """Return what turns batches of a source of text into numbers and decoded strings."""
    conversions = find_conversions(source)

    def convert(cells: pa.Table) -> pa.Table:
        def column(name: str) -> pa.Array:
            whole = cells[name].combine_chunks()
            return conversions[name](whole) if name in conversions else whole

        names = cells.column_names
        return source.decoded(pa.table(parallel_map(column, names), names))

    return convert


def _write_parquet(file: IO[bytes], schema: pa.Schema, batches: Iterable[Batch]) -> None:
    # Floats seldom repeat, and trying a dictionary on them doubles the time.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for batch in batches:
            writer.write_table(batch.cells)


def _write_npy(file: IO[bytes], schema: pa.Schema, batches: Iterable[Batch]) -> None:
    def write_header(n_rows: int) -> None:  # NumPy leaves room in it for any number of rows
        header = {"descr": "<f8", "fortran_order": False, "shape": (n_rows, len(schema))}
        np.lib.format.write_array_header_1_0(file, header)

    write_header(n_rows := 0)
    for batch in batches:
        columns = [to_floats(cells.combine_chunks()) for cells in batch.cells.columns]
        file.write(np.column_stack(columns).astype("<f8", copy=False).data)
        n_rows += len(batch.cells)
    file.seek(0)
    write_header(n_rows)
