"""Parse delimited text a block at a time, so that memory is bounded and every row is kept."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.csv

from covey.core.errors import CoveyError
from covey.io.csv.dialect import Dialect
from covey.io.reader import Batch
from covey.jit.threads import thread_count

LONGEST_ROW = 1 << 26


class BlockParser:
    """Turns text into batches of the `wanted` columns, as undecoded strings."""

    def __init__(self, dialect: Dialect, names: list[str], wanted: list[str]) -> None:
        self._dialect, self._names, self._wanted = dialect, names, wanted
        self._rows_read = 0

    def batches(self, blocks: Iterable[bytes]) -> Iterator[Batch]:
        pending = b""
        for block in chain(blocks, [None]):
            pending += b"\n" if block is None and pending else block or b""
            end = len(pending) if block is None else self._last_row_end(pending)
            batch = self._parse(pending[:end]) if end else None
            if batch is not None:
                pending = pending[end:]
                self._rows_read += batch.cells.num_rows
                yield batch
            elif len(pending) > LONGEST_ROW or (block is None and pending):
                raise self._unfinished(pending, at_end=block is None)

    def _unfinished(self, text: bytes, at_end: bool) -> CoveyError:
        number = self._rows_read + len(self._split(text))
        too_long = f"row {number:,} is longer than {LONGEST_ROW >> 20} MB, which is the limit"
        if at_end:
            return CoveyError(f"a quote in row {number:,} is never closed. Close or remove it.")
        if self._has_quotes(text) and self._last_row_end(text):
            return CoveyError(f"{too_long}, or a quote in it is never closed. Mend that row.")
        return CoveyError(f"{too_long}. Shorten it, or save the table as Parquet.")

    def _last_row_end(self, text: bytes) -> int:
        """Return the last line end that is likely to be outside quotes, or else the last."""
        newline = b"\n" if b"\n" in text else b"\r"
        last = end = text.rfind(newline) + 1
        inside = self._has_quotes(text) and text.count(b'"', 0, end) % 2
        while inside and end:
            start = text.rfind(newline, 0, end - 1) + 1
            inside ^= text.count(b'"', start, end) % 2
            end = start
        return end or last

    def _has_quotes(self, text: bytes) -> bool:
        return self._dialect.quoted and b'"' in text

    def _parse(self, text: bytes) -> Batch | None:
        """Return the rows of the text, or None if it ends inside quotes."""
        # A row of markers at the end comes back as a row only if every quote before it was closed.
        markers = self._dialect.separator.join("\x03" * len(self._names)).encode() + b"\n"
        quotes = self._has_quotes(text)
        marked = text + markers if quotes else text
        regular = None if quotes and self._dialect.padded else self._read_regular(marked, quotes)
        cells = self._read_ragged(marked) if regular is None else regular
        if quotes:
            if cells.column(0)[-1:].cast(pa.binary()).to_pylist() != [b"\x03"]:
                return None
            cells = cells.slice(0, cells.num_rows - 1)
        return Batch(cells, None if regular is None else text)

    def _read_regular(self, text: bytes, quotes: bool) -> pa.Table | None:
        """Read at full speed, or return None if the rows differ in length."""
        # Each chunk costs a few calls for each column, so wide tables get larger ones.
        chunk_bytes = (1 << 20) * min(1 + len(self._wanted) // 32, 16)
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(
                    column_names=self._names, use_threads=thread_count() > 1, block_size=chunk_bytes
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._dialect.separator,
                    quote_char='"' if quotes else False,
                    newlines_in_values=quotes,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(self._wanted, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    include_columns=self._wanted,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _read_ragged(self, text: bytes) -> pa.Table:
        """Read rows that Arrow would refuse or drop. Missing cells at the end are empty."""
        rows, width = self._split(text), len(self._names)
        for number, row in enumerate(rows, self._rows_read + 1):
            if any(cell.strip() for cell in row[width:]):
                raise CoveyError(
                    f"row {number:,} has {len(row)} cells, but the table has {width} columns. "
                    "Put quotes around cells that hold the separator, or give --separator."
                )
            row += [""] * (width - len(row))
        columns = dict(zip(self._names, zip(*rows, strict=False), strict=False))
        raw = (
            [cell.encode("latin-1") or None for cell in columns.get(name, ())]
            for name in self._wanted
        )
        return pa.table(
            [pa.array(cells, pa.binary()).view(pa.string()) for cells in raw], self._wanted
        )

    def _split(self, text: bytes) -> list[list[str]]:
        rows = self._dialect.reader(text.decode("latin-1"))  # which keeps every byte
        return [row for row in rows if len(row) > 1 or (row and (row[0].strip() or not row[0]))]
