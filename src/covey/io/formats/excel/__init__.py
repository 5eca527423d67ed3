"""Excel workbooks."""

from covey.io.formats.excel.reader import FileReader
from covey.io.formats.excel.writer import check, write

__all__ = ["FileReader", "check", "write"]
