"""CSV and TSV. Text goes out as it came in, so far as the output's name allows."""

import codecs
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import IO

import pyarrow as pa

from covey.io.compression import compressed
from covey.io.csv.dialect import TextStyle
from covey.io.csv.encoding import cell_encoding, is_wide
from covey.io.csv.lines import delimited, join_lines, split_lines
from covey.io.csv.reader import TextReader
from covey.io.formats import STANDARD_STREAM
from covey.io.outgoing import Outgoing
from covey.io.reader import Batch, title_of
from covey.jit.threads import parallel_stream

FileReader = TextReader
_TEXT_ROWS = 1 << 15


def write(file: IO[bytes], rows: Outgoing) -> None:
    given = (rows.source and rows.source.style) or TextStyle()
    with compressed(file, PurePath(rows.name)) as stream:
        _write_text(stream, rows.with_wkt(), given, _separator(rows.format, rows.name, given))


def _separator(kind: str, output: str, given: TextStyle) -> str:
    """Keep a separator such as ";", which the decimal commas between it may depend on."""
    if kind == "tsv":
        return "\t"
    blank = given.dialect.separator in "\t " and output != STANDARD_STREAM
    return (
        ","
        if blank and ".txt" not in PurePath(output.lower()).suffixes
        else given.dialect.separator
    )


def _write_text(stream: IO[bytes], rows: Outgoing, given: TextStyle, separator: str) -> None:
    write = _encoder(stream, given.encoding)
    verbatim = given.dialect.separator == separator != " "
    titles = [
        _title(field, separator).encode(cell_encoding(given.encoding), "replace")
        for field in rows.schema
    ]
    if verbatim and given.header:
        titles = [given.header, *titles[-rows.n_added :]]
    write(codecs.BOM_UTF8 * given.byte_order_mark + separator.encode().join(titles) + given.newline)
    for batch in rows.batches:
        kept = batch if verbatim else Batch(batch.cells)
        for text in _lines(kept, rows.n_added, separator, given.newline):
            write(text)


def _title(field: pa.Field, separator: str) -> str:
    title = title_of(field)
    plain = not set(title) & {separator, '"', "\n", "\r"}
    return title if plain else '"' + title.replace('"', '""') + '"'


def _encoder(stream: IO[bytes], encoding: str) -> Callable[[bytes | memoryview], object]:
    if not is_wide(encoding):
        return stream.write
    encoder = codecs.getincrementalencoder(encoding)()
    return lambda text: stream.write(encoder.encode(str(text, "utf-8")))


def _lines(batch: Batch, n_added: int, separator: str, newline: bytes) -> Iterable[memoryview]:
    """Return the input's own lines plus the added cells, if each line is a row."""
    if batch.text is not None and len(lines := split_lines(batch.text)) == len(batch.cells):
        added = (delimited(c.combine_chunks(), separator) for c in batch.cells.columns[-n_added:])
        return [join_lines([lines, *added], separator, newline)]
    return parallel_stream(
        lambda rows: join_lines(
            [delimited(c, separator) for c in rows.columns], separator, newline
        ),
        [rows for rows in batch.cells.to_batches(_TEXT_ROWS) if len(rows)],
    )
