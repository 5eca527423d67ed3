"""Columns of any type as a matrix of floats, with NaN where a cell holds no number."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.threads import parallel_map
from covey.files.lines import is_list, is_numeric, is_text
from covey.files.numbers import (
    decimal_mark,
    is_missing,
    is_number,
    parse_numbers,
    to_floats,
)
from covey.files.source import Source

MOST_COLUMNS = 16_384
_JUDGED_CELLS = 100


def sample_texts(source: Source, name: str) -> list[str]:
    """Return some filled cells from the top of a column of text; none for another type."""
    cells = source.head[name]
    if not is_text(cells.type):
        return []
    filled = cells.drop_null().cast(pa.large_binary()).to_pylist()
    texts = (
        cell.decode(source.encoding, "replace")
        for cell in filled[:: len(filled) // _JUDGED_CELLS + 1]
    )
    return [text for text in texts if not is_missing(text)]


def holds_numbers(source: Source, name: str, in_text: bool = False) -> bool:
    """Whether a column is of a number type, or is text that is mostly numbers.

    In a typed file, text is taken to be meant as text, unless `in_text`.
    """
    if is_numeric(source.schema.field(name).type):
        return True
    texts = sample_texts(source, name)
    return bool((source.style or in_text) and texts) and sum(map(is_number, texts)) >= 0.6 * len(
        texts
    )


def holds_vectors(source: Source, name: str) -> bool:
    """Whether each cell of a column is a list of numbers, or text such as "[0.1, 0.2]"."""
    kind = source.schema.field(name).type
    if is_list(kind):
        return is_numeric(kind.value_type)
    texts = sample_texts(source, name)[:3]
    return bool(texts) and all(
        text[0] + text[-1] == "[]" and all(map(is_number, text[1:-1].replace(",", " ").split()))
        for text in texts
    )


class Values:
    """Reads the named columns of a source's batches. A column of lists gives several.

    `never_grouped` says that no value can reach 1,000, so that "1,234" and "1.234" are the same.
    """

    def __init__(self, source: Source, names: Sequence[str], never_grouped: bool = False) -> None:
        self.names = list(names)
        self._source, self._never_grouped = source, never_grouped
        self._widths = {
            name: self._vector_width(name) for name in names if holds_vectors(source, name)
        }
        self.n_columns = sum(self._widths.get(name, 1) for name in names)
        if self.n_columns > MOST_COLUMNS:
            raise CoveyError(
                f"There are {self.n_columns:,} columns to cluster, and the limit is "
                f"{MOST_COLUMNS:,}. Name fewer with --columns, or reduce them first, as by PCA."
            )
        self._marks = {name: self._mark(name) for name in names if name not in self._widths}

    @property
    def titles(self) -> list[str]:
        """A name for each column of the matrix."""
        return [
            f"{name}_{index}" if name in self._widths else name
            for name in self.names
            for index in range(self._widths.get(name, 1))
        ]

    def matrix(self, cells: pa.Table) -> Floats:
        def convert(chunk: pa.RecordBatch) -> Floats:
            return np.column_stack([self._column(name, chunk[name]) for name in self.names])

        chunks = [chunk for chunk in cells.select(self.names).to_batches() if len(chunk)]
        parts = parallel_map(convert, chunks) or [np.empty((0, self.n_columns))]
        return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.concatenate(parts))

    def _column(self, name: str, cells: pa.Array) -> Floats:
        if name in self._widths:
            return self._vectors(name, _as_lists(cells))
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if is_text(cells.type):
            return parse_numbers(cells.cast(pa.string()), self._marks[name], self._source.encoding)
        if (
            pa.types.is_temporal(cells.type)
            or pa.types.is_nested(cells.type)
            or "binary" in str(cells.type)
        ):
            raise CoveyError(f'The column "{name}" holds {cells.type}, not numbers.')
        return to_floats(cells)

    def _vector_width(self, name: str) -> int:
        for batch in self._source.batches([name]):
            for cells in batch.cells[name].chunks:
                if width := pc.max(pc.list_value_length(_as_lists(cells))).as_py():
                    return int(width)
        raise CoveyError(f'Every list in the column "{name}" is empty.')

    def _vectors(self, name: str, lists: pa.Array) -> Floats:
        width, lengths = self._widths[name], to_floats(pc.list_value_length(lists))
        filled = lengths > 0
        if len(odd := lengths[filled & (lengths != width)]):
            raise CoveyError(
                f'The lists in the column "{name}" differ in length: {width} and {odd[0]:.0f}. '
                "Every row needs the same number of values."
            )
        items = lists.flatten()
        values = parse_numbers(items, ".", "ascii") if is_text(items.type) else to_floats(items)
        if filled.all():
            return values.reshape(-1, width)
        rows = np.full((len(lists), width), np.nan)
        rows[filled] = values.reshape(-1, width)
        return rows

    def _mark(self, name: str) -> str:
        """Return a column's decimal mark: as given, or as its cells or the other columns show."""
        texts = sample_texts(self._source, name)
        commas = [text for text in texts if "," in text and is_number(text)]
        if self._source.options.decimal:
            return self._source.options.decimal
        if self._never_grouped:
            return "," if commas else "."
        if not commas and not any("." in text for text in texts):
            return "."
        if mark := decimal_mark(texts) or self._file_mark:
            return mark
        if commas:
            raise CoveyError(
                f'In the column "{name}", the comma of "{commas[0]}" may mark decimals or '
                'thousands. Give --decimal "," or --decimal ".".'
            )
        return "."

    @cached_property
    def _file_mark(self) -> str | None:
        names = self._source.names[:100]
        return decimal_mark(text for name in names for text in sample_texts(self._source, name))


def _as_lists(cells: pa.Array) -> pa.Array:
    """Split text such as "[0.1, 0.2]", or NumPy's "[0.1 0.2]", into lists of strings."""
    if is_list(cells.type):
        return cells
    spaced = pc.ascii_trim(pc.replace_substring(cells.cast(pa.string()), ",", " "), "[] \r\n")
    return pc.ascii_split_whitespace(
        pc.if_else(pc.match_substring_regex(spaced, r"\d"), spaced, None)
    )
