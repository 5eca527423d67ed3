"""How a text file lays out its table: its separator, and which line names the columns."""

import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from covey.core.errors import CoveyError
from covey.io.csv.dialect import Dialect
from covey.io.csv.numbers import is_missing, is_number
from covey.io.reader import ReadOptions

SAMPLE_LINES = 200
NO_HEADER = "it has no header, so its columns are column1, column2 and so on."
_SEPARATORS = ",;\t| "


class Layout(NamedTuple):
    dialect: Dialect
    titles: list[str]  # of the columns, as written
    has_header: bool
    lines_above: int  # the lines before the table
    lines_before_rows: int


class _Record(NamedTuple):
    cells: list[str]
    first_line: int
    end_line: int


def find_layout(lines: list[str], options: ReadOptions) -> Layout:
    """Return the layout of a file that starts with these lines."""
    skipped = options.skip_lines or 0
    dialect = _find_dialect([line for line in lines[skipped:] if line.strip()], options.separator)
    records = _records(lines, skipped, dialect)
    width = Counter(len(record.cells) for record in _body(records)).most_common(1)[0][0]
    header = _find_header(records, width, options)
    if header is None:
        start = _first_of_table(records, width)
        if options.header is None:
            _check_no_short_header(records[: records.index(start)], start, width)
        titles = [f"column{number + 1}" for number in range(width)]
        return Layout(dialect, titles, False, start.first_line, start.first_line)
    if dialect.separator != "\t" and all(cell[:1] == " " for cell in header.cells[1:] or [""]):
        dialect = dialect._replace(padded=True)
        header = _records(lines, header.first_line, dialect)[0]
    titles = _titles(header.cells, width, lines[records[-1].first_line], records[-1].cells)
    return Layout(dialect, titles, True, header.first_line, header.end_line)


def _check_no_short_header(above: list[_Record], start: _Record, width: int) -> None:
    """Refuse "lat,lon" over "50,1,6,2", where decimal commas may have split the cells."""
    if above and above[-1].end_line == start.first_line:
        cells = above[-1].cells
        if (
            1 < _filled(cells) < width
            and not cells[0].startswith("#")
            and all(map(_is_word, cells))
        ):
            raise CoveyError(
                f"line {start.first_line} has {len(cells)} names, but the rows have {width} cells. "
                "Save it with quotes around the cells, or give --no-header if that line is a title."
            )


def _find_dialect(lines: list[str], separator: str | None) -> Dialect:
    if not lines:
        raise CoveyError("it is empty.")
    separator = separator or max(_SEPARATORS, key=lambda sign: _merit(sign, lines))
    return Dialect(separator, _has_quoting(lines, separator), padded=separator == " ")


def _merit(separator: str, lines: list[str]) -> tuple[int, float]:
    """Rank a separator by how many lines it splits evenly, and then by the share of numbers.

    Numbers tell a semicolon from the decimal commas beside it, and spaces count only between them.
    """
    rows = list(Dialect(separator, padded=True).reader("".join(lines)))
    width = len(rows[-1 - len(rows) // 4])
    cells = [cell for row in rows[-5:] for cell in row[:50]]
    share = sum(is_number(cell) and not cell.endswith(",") for cell in cells) / max(len(cells), 1)
    even = sum(len(row) == width > 1 for row in rows)
    return (even, share) if separator != " " or share > 0.5 else (0, 0)


def _has_quoting(lines: list[str], separator: str) -> bool:
    """Tab-separated files often have no quoting, and then a cell like `"Big" Joe` is just text."""
    return separator != "\t" or not any(re.search(r'(^|\t)"[^"\t]*"[^"\t\r\n]', x) for x in lines)


def _records(lines: list[str], start: int, dialect: Dialect) -> list[_Record]:
    reader = dialect.reader("".join(lines[start:]))
    records, line = [], start
    for cells in reader:
        if any(cell.strip() for cell in cells):
            records.append(_Record(cells, line, start + reader.line_num))
        line = start + reader.line_num
    if not records:
        raise CoveyError("it is empty.")
    return records


def _body(records: list[_Record]) -> list[_Record]:
    """Return records that are surely data, as they are far from the top."""
    return records[len(records) // 2 :][-30:]


def _find_header(records: list[_Record], width: int, options: ReadOptions) -> _Record | None:
    """Return the record that names the columns, if one does."""
    if options.header is False:
        return None
    if options.header and options.skip_lines is not None:
        return records[0]
    first = _first_of_table(records, width)
    numeric = _numeric_columns(_body(records), width)
    if not numeric or (_is_data(first.cells, numeric) and options.header):
        return first
    if _is_data(first.cells, numeric) and _counts_columns(first.cells, records):
        return first
    above = takewhile(lambda record: not _is_data(record.cells, numeric), records)
    return _best_header(list(above), numeric, width)


def _first_of_table(records: list[_Record], width: int) -> _Record:
    return next((record for record in records if not _is_remark(record.cells, width)), records[0])


def _is_data(row: list[str], numeric: list[int]) -> bool:
    cells = [row[column] for column in numeric if column < len(row)]
    return not any(map(_is_word, cells)) and 2 * sum(map(is_number, cells)) > len(numeric)


def _best_header(above: list[_Record], numeric: list[int], width: int) -> _Record | None:
    """Of the records above the data, return the one with the most words over numeric columns.

    Ties go to one that is no comment, is fuller, is below an empty line, and then is earlier: the
    titles of groups of columns are sparser than the names, and units come after them.
    """
    best, best_rank, gaps, line = None, (1, False, 0, 0), 0, 0
    for record in above:
        gaps, line = gaps + (record.first_line > line), record.end_line
        cells = (
            record.cells[1:]
            if record.cells[0] == "#" and len(record.cells) > width
            else record.cells
        )
        words = sum(_is_word(cells[column]) for column in numeric if column < len(cells))
        plain = not (record.cells[0].startswith("#") or record.cells[0].endswith(":"))
        rank = (words, plain, min(_filled(cells), width), gaps)
        spans_table = len(cells) >= width or (plain and len(cells) == width - 1 > 1)
        if spans_table and 2 * _filled(cells) >= width and rank > best_rank:
            best, best_rank = record._replace(cells=cells), rank
    return best


def _numeric_columns(records: list[_Record], width: int) -> list[int]:
    rows = [record.cells for record in records if len(record.cells) >= width]
    return [
        column
        for column in range(min(width, 100))
        if sum(is_number(row[column]) - _is_word(row[column]) for row in rows) > 0
    ]


def _counts_columns(cells: list[str], records: list[_Record]) -> bool:
    """Whether these cells are the header "0,1,2" that pandas writes for unnamed columns."""
    indexed = cells[0] == ""
    if cells[indexed:] != [str(number) for number in range(len(cells) - indexed)]:
        return False
    whole = all(cell.lstrip("-").isdigit() for record in records[1:] for cell in record.cells)
    if whole and not indexed and len(cells) < 3:
        raise CoveyError(
            f"its first row, {','.join(cells)}, may be names or data. Give --header or --no-header."
        )
    return True


def _titles(header: list[str], width: int, last_line: str, last_row: list[str]) -> list[str]:
    if len(header) != width - 1:
        return header
    if not last_row[-1].strip():  # a separator ends each row
        return [*header, ""]
    return ["", *header] if last_line.startswith('"') else header  # R leaves row names untitled


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_number(cell)


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_remark(cells: list[str], width: int) -> bool:
    """Whether a record at the top is a title or a comment, as opposed to a row."""
    lone = _filled(cells) == 1 < width and not any(map(is_number, cells))
    return lone or (len(cells) < width and _is_word(cells[0])) or cells[0].startswith("# ")


def layout_notes(layout: Layout, lines: list[str]) -> list[str]:
    notes = []
    if any(line.strip(", \t\r\n") for line in lines[: layout.lines_above]):
        notes.append(
            f"its table starts at line {layout.lines_above + 1}; what is above was left out."
        )
    if not layout.has_header:
        notes.append(NO_HEADER)
    return notes
