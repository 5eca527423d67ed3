"""Read a sheet with calamine."""

import csv
import datetime as dt
import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import python_calamine as calamine
import xlsxwriter

from covey.core.errors import CoveyError
from covey.core.words import did_you_mean, listed
from covey.io.csv.layout import SAMPLE_LINES, find_layout, layout_notes
from covey.io.csv.numbers import is_number
from covey.io.formats import damaged_if
from covey.io.parts import Part
from covey.io.reader import HeldReader, ReadOptions, schema_of_titles
from covey.io.schemas import match_name

MOST_CELLS = 200_000_000  # calamine fills in the whole rectangle, at 32 bytes a cell
MIXED = b"numbers among text"  # marks a field of text whose numerals were numbers
NUMERAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]\d+)?")

Row = list[Any]


class FileReader(HeldReader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        _check_extent(part.path)
        with damaged_if(calamine.CalamineError), part.path.open("rb") as file:
            rows, notes = _sheet(calamine.CalamineWorkbook.from_filelike(file), options.sheet)
        lines = list(map(_line, rows[: SAMPLE_LINES + (options.skip_lines or 0)]))
        layout = find_layout(lines, replace(options, separator=","))
        body = [row for row in rows[layout.lines_before_rows :] if row.count("") < len(row)]
        titles = list(map(_text, rows[layout.lines_above])) if layout.has_header else layout.titles
        columns = zip(*body, strict=True) if body else [()] * len(titles)
        typed = [
            _column(field, cells)
            for field, cells, title in zip(schema_of_titles(titles), columns, titles, strict=True)
            if (title and layout.has_header) or cells.count("") < len(cells)
        ]
        super().__init__(pa.table([c for _, c in typed], schema=pa.schema(f for f, _ in typed)))
        self.notes = (*notes, *layout_notes(layout, lines))


def _check_extent(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                found = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            corner = found and xlsxwriter.utility.xl_cell_to_rowcol((found[1] + found[2]).decode())
            if found and corner and corner[0] * corner[1] > MOST_CELLS:
                raise CoveyError(
                    f"a sheet reaches to {(found[1] + found[2]).decode()}, past the limit of "
                    f"{MOST_CELLS:,} cells. Delete the stray cells, or save the table as CSV."
                )


def _sheet(book: Any, asked: str | None) -> tuple[list[Row], list[str]]:
    """Return the rows of the sheet that was asked for, or of the first that looks like a table."""
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if asked:
        numbered = dict(zip(map(str, range(1, len(names) + 1)), names, strict=True))
        if not (name := match_name(asked, names) or numbered.get(asked)):
            raise CoveyError(f'it has no sheet "{asked}". {did_you_mean(asked, names)}')
        return _rows(book, name), []
    shown = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    first: tuple[str, list[Row]] | None = None
    for name in shown:
        rows = _rows(book, name)
        is_table = sum(_count_numbers(row) > 1 for row in rows[:SAMPLE_LINES]) > 1
        first = (name, rows) if is_table or (rows and not first) else first
        if is_table:
            break
    if first is None:
        raise CoveyError("it is empty.")
    others = [name for name in names if name != first[0]]
    note = f'the sheet "{first[0]}" was read, and not {listed(others)} (see --sheet).'
    return first[1], [note] if others else []


def _rows(book: Any, name: str) -> list[Row]:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of merged cells
        return list(book.get_sheet_by_name(name).to_python(skip_empty_area=False))


def _count_numbers(row: Row) -> int:
    return sum(is_number(_text(cell)) for cell in row)


def _text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _line(row: Row) -> str:
    """Return a row as one line of CSV, in which the header can be found as in any."""
    csv.writer(line := io.StringIO()).writerow(" ".join(_text(cell).split()) for cell in row)
    return line.getvalue()


def _column(field: pa.Field, cells: Sequence[Any]) -> tuple[pa.Field, pa.Array]:
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float}:
        column = pa.array(values, pa.float64())
        whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**53))
        column = column.cast(pa.int64()) if pc.all(whole).as_py() else column
    elif kinds == {dt.date, dt.datetime}:  # midnight comes as a date
        column = pa.array(np.array(values, "datetime64[us]"), from_pandas=True)
    elif len(kinds) > 1:
        column = pa.array([None if cell is None else _text(cell) for cell in values])
        if not any(isinstance(cell, str) and NUMERAL.fullmatch(cell) for cell in values):
            field = field.with_metadata((field.metadata or {}) | {MIXED: b""})
    else:
        column = pa.array(values, None if kinds else pa.string())
    return field.with_type(column.type), column
