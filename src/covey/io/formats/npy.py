"""NumPy's .npy files."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from covey.core.errors import CoveyError
from covey.io.csv.numbers import to_floats
from covey.io.csv.retype import typed_schema
from covey.io.outgoing import Outgoing, check_numbers_only
from covey.io.parts import Part
from covey.io.reader import Batch, Reader, ReadOptions, as_column, batch_rows
from covey.io.source import Source
from covey.jit.threads import spans


class FileReader(Reader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        self._path = part.path
        array = self._map()
        self.n_rows, self.schema = len(array), _table(array[:0]).schema

    def batches(self, names: list[str]) -> Iterator[Batch]:
        for span in spans(self.n_rows or 0, batch_rows(8 * len(self.schema))):
            # Each batch has a map of its own, so that the pages that it read are given back.
            yield Batch(_table(self._map()[span]).select(names))

    def _map(self) -> np.ndarray:
        try:
            array: np.ndarray = np.lib.format.open_memmap(self._path, "r")
        except ValueError as error:
            raise CoveyError(f"it is not a whole .npy file of numbers ({error}).") from None
        if array.ndim not in (1, 2) or not (array.dtype.names or array.dtype.kind in "biuf"):
            raise CoveyError(
                f"it holds {array.dtype} of shape {array.shape}, not rows and columns of numbers."
            )
        return array


def _table(rows: np.ndarray) -> pa.Table:
    if rows.dtype.names:
        return pa.table({name: as_column(rows[name]) for name in rows.dtype.names})
    columns = np.array(rows.T, rows.dtype.newbyteorder("="), order="C", ndmin=2)
    return pa.table({f"column{number}": cells for number, cells in enumerate(columns, 1)})


def check(output: str, source: Source) -> None:
    check_numbers_only(output, typed_schema(source))


def write(file: IO[bytes], rows: Outgoing) -> None:
    def write_header(n_rows: int) -> None:  # NumPy leaves room in it for any number of rows
        header = {"descr": "<f8", "fortran_order": False, "shape": (n_rows, len(rows.schema))}
        np.lib.format.write_array_header_1_0(file, header)

    write_header(n_rows := 0)
    for batch in rows.batches:
        columns = [to_floats(cells.combine_chunks()) for cells in batch.cells.columns]
        file.write(np.column_stack(columns).astype("<f8", copy=False).data)
        n_rows += len(batch.cells)
    file.seek(0)
    write_header(n_rows)
