"""Columns of any type as a matrix of floats, with NaN where a cell holds no number."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.io.csv.lines import is_list, is_numeric, is_text
from covey.io.csv.numbers import parse_numbers, to_floats
from covey.io.kinds import column_mark, holds_vectors
from covey.io.source import Source
from covey.io.times import Times, holds_times
from covey.jit.threads import parallel_map

MOST_COLUMNS = 16_384


class Values:
    """Reads the named columns of a source's batches. Lists give several, and times seconds."""

    def __init__(self, source: Source, names: Sequence[str], never_grouped: bool = False) -> None:
        self.names = list(names)
        self._source = source
        self._widths = {
            name: self._vector_width(name) for name in names if holds_vectors(source, name)
        }
        self.n_columns = sum(self._widths.get(name, 1) for name in names)
        if self.n_columns > MOST_COLUMNS:
            raise CoveyError(
                f"There are {self.n_columns:,} columns to cluster, and the limit is "
                f"{MOST_COLUMNS:,}. Name fewer with --columns, or reduce them first, as by PCA."
            )
        self._times = {name: Times(source, name) for name in names if holds_times(source, name)}
        self._marks = {
            name: column_mark(source, name, never_grouped)
            for name in names
            if name not in self._widths and name not in self._times
        }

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
        if name in self._times:
            return self._times[name].seconds(cells)
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if is_text(cells.type):
            return parse_numbers(cells.cast(pa.string()), self._marks[name], self._source.encoding)
        if not (is_numeric(cells.type) or cells.type in (pa.bool_(), pa.null())):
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


class TimedValues(Values):
    """Reads places of any kind, and then a time."""

    def __init__(self, source: Source, places: Values, time: str) -> None:
        super().__init__(source, [])
        self.places, self._time = places, Values(source, [time])
        self.names, self.n_columns = [*places.names, time], places.n_columns + 1

    @property
    def titles(self) -> list[str]:
        return [*self.places.titles, *self._time.names]

    def matrix(self, cells: pa.Table) -> Floats:
        return np.column_stack([self.places.matrix(cells), self._time.matrix(cells)[:, 0]])


def _as_lists(cells: pa.Array) -> pa.Array:
    """Split text such as "[0.1, 0.2]", or NumPy's "[0.1 0.2]", into lists of strings."""
    if is_list(cells.type):
        return cells
    spaced = pc.ascii_trim(pc.replace_substring(cells.cast(pa.string()), ",", " "), "[] \r\n")
    return pc.ascii_split_whitespace(
        pc.if_else(pc.match_substring_regex(spaced, r"\d"), spaced, None)
    )
