"""How a text file writes its cells and its lines."""

import csv
import io
from typing import Any, NamedTuple


class Dialect(NamedTuple):
    """How cells are written."""

    separator: str = ","
    quoted: bool = True  # whether a cell that starts with a quote is in quotes
    padded: bool = False  # whether spaces follow each separator

    def reader(self, text: str) -> Any:
        csv.field_size_limit(2**31 - 1)
        lines = io.StringIO(text, newline="")
        return csv.reader(
            (line.strip(" \r\n") for line in lines) if self.separator == " " else lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
        )


class TextStyle(NamedTuple):
    """How a text file is written, so that the output can be written the same way."""

    dialect: Dialect = Dialect()
    encoding: str = "ascii"
    byte_order_mark: bool = False
    newline: bytes = b"\n"
    header: bytes | None = None  # as written, if it has a title for each column
