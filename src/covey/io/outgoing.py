"""Rows on their way to a format's writer."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from covey.core.errors import CoveyError
from covey.io.csv.lines import is_numeric
from covey.io.geometry import geometry_names, with_wkt
from covey.io.reader import Batch
from covey.io.source import Source

UNLABELLED = -2


class Outgoing(NamedTuple):
    name: str
    format: str
    schema: pa.Schema
    batches: Iterable[Batch]
    source: Source | None = None  # if the rows come from one: they have its columns, and then more

    @property
    def n_added(self) -> int:
        return len(self.schema) - len(self.source.schema) if self.source else 0

    def converted(self, convert: Callable[[pa.Table], pa.Table]) -> "Outgoing":
        batches = (Batch(convert(batch.cells)) for batch in self.batches)
        return self._replace(schema=convert(self.schema.empty_table()).schema, batches=batches)

    def with_wkt(self, but: str | None = None) -> "Outgoing":
        """Return the rows with their geometry as text, for a format that has no place for it."""
        if not set(geometry_names(self.schema)) - {but}:
            return self
        return self.converted(lambda cells: with_wkt(cells, but))


def check_numbers_only(name: str, schema: pa.Schema, lists: bool = False) -> None:
    for field in schema:
        kind = field.type.value_type if lists and hasattr(field.type, "value_type") else field.type
        if not (is_numeric(kind) or kind == pa.bool_()):
            raise CoveyError(
                f'{name} can hold only typed numbers, which the column "{field.name}" is not. '
                "Write .csv or .parquet instead."
            )


def without_nulls(cells: pa.ChunkedArray, is_label: bool) -> np.ndarray:
    """Return numbers for a format that has no empty cell: NaN stands in, or -2 for a label."""
    cells = cells.fill_null(UNLABELLED) if is_label and cells.null_count else cells
    whole = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if pa.types.is_fixed_size_list(whole.type):
        return np.asarray(whole.flatten()).reshape(len(whole), whole.type.list_size)
    if pa.types.is_decimal(whole.type) or whole.type == pa.float16():
        whole = whole.cast(pa.float64())
    return np.asarray(whole.cast(pa.uint8()) if whole.type == pa.bool_() else whole)
