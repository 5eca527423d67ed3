"""What the reader of every format offers: one file, in batches, as often as needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from covey.core.errors import CoveyError
from covey.io.csv.dialect import TextStyle

BATCH_BYTES = 1 << 24
MOST_BATCH_ROWS = 1 << 19


@dataclass(frozen=True)
class ReadOptions:
    """What the user may say about the input, in place of what would be found or guessed."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    dates: str | None = None
    sheet: str | None = None
    layer: str | None = None
    crs: str | None = None


class Batch(NamedTuple):
    """Some consecutive rows of a table."""

    cells: pa.Table
    text: bytes | None = None  # their lines as written, where each has every column

    def count_rows(self) -> int:
        return len(self.cells)


class Reader:
    """The base of each format's `FileReader(part, options)`."""

    schema: pa.Schema  # a field's "title" metadata is its name as written, where that differs
    n_rows: int | None = None  # if known without reading
    style: TextStyle | None = None  # for text, whose cells are strings that are not yet decoded
    notes: tuple[str, ...] = ()
    crs: str | None = None  # of a scan's x, y and z; a geometry column carries its own
    units: tuple[float | None, float | None] = (None, None)  # a scan's, in metres: across and up

    def batches(self, names: list[str]) -> Iterator[Batch]:
        raise NotImplementedError

    def pieces(self) -> list["Reader"]:
        """Return readers of the consecutive stretches that can be read on their own."""
        return [self]


class HeldReader(Reader):
    """For formats whose library reads a whole file at once."""

    def __init__(self, table: pa.Table) -> None:
        check_distinct_names(table.schema)
        self._table, self.schema, self.n_rows = table, table.schema, len(table)

    def batches(self, names: list[str]) -> Iterator[Batch]:
        cells = self._table.select(names)
        size = batch_rows(8 * len(self.schema))
        for start in range(0, len(cells), size):
            yield Batch(cells.slice(start, size))


def batch_rows(row_bytes: float) -> int:
    return int(min(max(BATCH_BYTES // max(row_bytes, 1), 256), MOST_BATCH_ROWS))


def check_distinct_names(schema: pa.Schema) -> None:
    if len(set(schema.names)) < len(schema):
        raise CoveyError("two of its columns have the same name. Rename one.")


def check_complete(found: int, promised: int) -> None:
    if found < promised:
        raise CoveyError(
            f"it is cut short, with {found:,} of its {promised:,} rows. Save or fetch it again."
        )


def schema_of_titles(titles: list[str]) -> pa.Schema:
    """Give each column a name of its own, without the spaces or comment sign around its title."""
    fields: dict[str, pa.Field] = {}
    for number, title in enumerate(titles, 1):
        name = title.strip().removeprefix("# ") or f"unnamed{number}"
        while name in fields:
            name += f"_{number}"
        fields[name] = pa.field(
            name, pa.string(), metadata={"title": title} if name != title else None
        )
    return pa.schema(fields.values())


def title_of(field: pa.Field) -> str:
    return str((field.metadata or {}).get(b"title", field.name.encode()).decode())


def as_column(values: np.ndarray) -> pa.Array:
    """Return a field of NumPy records, of any stride and byte order, as a column."""
    if values.dtype == object:
        return pa.array(values.tolist())
    values = np.array(values, values.dtype.newbyteorder("="), order="C")
    cells = pa.array(values.reshape(-1))
    return cells if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(cells, values.shape[1])
