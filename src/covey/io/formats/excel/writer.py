"""Write a sheet with XlsxWriter."""

import datetime as dt
import io
import math
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from covey.core.errors import CoveyError
from covey.io.csv.lines import as_text, is_numeric
from covey.io.formats.excel.reader import MIXED, NUMERAL
from covey.io.outgoing import Outgoing
from covey.io.reader import title_of
from covey.io.source import Source

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_575, 16_384, 32_767  # Excel's own, below a header
_LARGEST_WHOLE = 10**15  # Excel keeps 15 digits


def check(output: str, source: Source) -> None:
    _check_size(output, source.n_rows or 0, len(source.names) + 1)


def _check_size(output: str, n_rows: int, n_columns: int) -> None:
    if n_rows > MOST_ROWS or n_columns > MOST_COLUMNS:
        raise CoveyError(
            f"{output} can hold {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, and there are "
            "more. Write .csv or .parquet instead."
        )


def write(file: IO[bytes], rows: Outgoing) -> None:
    rows, packed = rows.with_wkt(), io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="covey-") as scratch:
        settings = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(packed, settings)
        sheet, n_rows = _Sheet(book, rows.name), 0
        sheet.put_row(0, list(map(title_of, rows.schema)))
        for cells, _ in rows.batches:
            _check_size(rows.name, n_rows + len(cells), len(rows.schema))
            columns = map(_values, rows.schema, (c.combine_chunks() for c in cells.columns))
            for number, row in enumerate(zip(*columns, strict=True), n_rows + 1):
                sheet.put_row(number, row)
            n_rows += len(cells)
        book.close()
    file.write(packed.getbuffer())


def _values(field: pa.Field, cells: pa.Array) -> list[Any]:
    """Return cells as what Excel can hold unchanged, and else as text."""
    kind = cells.type
    if pa.types.is_integer(kind):
        return [c if c is None or abs(c) < _LARGEST_WHOLE else str(c) for c in cells.to_pylist()]
    if kind == pa.float64() or kind == pa.bool_():
        return list(cells.to_pylist())
    if pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and not kind.tz):
        first, last = (year or 2000 for year in pc.min_max(pc.year(cells)).as_py().values())
        if first > 1900 and last <= 9999:
            return list(cells.to_pylist())
    texts = as_text(cells).to_pylist()
    if is_numeric(kind) or MIXED in (field.metadata or {}):
        longest = 16 if pa.types.is_decimal(kind) else 24
        return [float(t) if t and len(t) <= longest and NUMERAL.fullmatch(t) else t for t in texts]
    return list(texts)


class _Sheet:
    """Writes each value by its type, so that no text is taken for a formula, link or number."""

    def __init__(self, book: Any, name: str) -> None:
        self._sheet, self._name = book.add_worksheet(), name
        self._sheet.freeze_panes(1, 0)
        day, time = (
            book.add_format({"num_format": f}) for f in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
        )
        self._writers: dict[type, Callable[[int, int, Any], object]] = {
            str: self._put_text,
            int: self._sheet.write_number,
            float: self._put_float,
            bool: self._sheet.write_boolean,
            dt.date: partial(self._sheet.write_datetime, cell_format=day),
        }
        self._put_time: Callable[[int, int, Any], object] = partial(
            self._sheet.write_datetime, cell_format=time
        )

    def put_row(self, row: int, cells: Sequence[Any]) -> None:
        for column, cell in enumerate(cells):
            if cell is not None:
                self._writers.get(type(cell), self._put_time)(row, column, cell)

    def _put_float(self, row: int, column: int, number: float) -> None:
        if math.isfinite(number):
            self._sheet.write_number(row, column, number)
        elif math.isinf(number):
            self._put_text(row, column, str(number))

    def _put_text(self, row: int, column: int, text: str) -> None:
        if len(text) > LONGEST_TEXT:
            raise CoveyError(
                f"A cell of {self._name} can hold {LONGEST_TEXT:,} characters, and one in row "
                f"{row:,} has {len(text):,}. Write .csv or .parquet instead."
            )
        if text.startswith("<r>"):  # XlsxWriter would take it for its own markup
            self._sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            self._sheet.write_string(row, column, text)
