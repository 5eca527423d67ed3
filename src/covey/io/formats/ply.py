"""PLY, by plyfile. The rows are its vertices."""

import re
from typing import IO

import numpy as np
import plyfile
import pyarrow as pa

from covey.core.errors import CoveyError
from covey.io.csv.retype import typed_schema
from covey.io.formats import damaged_if
from covey.io.outgoing import Outgoing, check_numbers_only, without_nulls
from covey.io.parts import Part
from covey.io.reader import HeldReader, ReadOptions, as_column
from covey.io.source import Source


class FileReader(HeldReader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        # A header that promises more points than the memory holds is damage too.
        with damaged_if(plyfile.PlyParseError, ValueError, MemoryError):
            data = plyfile.PlyData.read(str(part.path))
        if "vertex" not in data:
            raise CoveyError("it has no vertices.")
        points = data["vertex"].data
        super().__init__(pa.table({name: as_column(points[name]) for name in points.dtype.names}))
        self.comments = data.comments
        self.others = [element for element in data if element.name != "vertex"]


def check(output: str, source: Source) -> None:
    check_numbers_only(output, typed_schema(source))


def write(file: IO[bytes], rows: Outgoing) -> None:
    table = pa.concat_tables(batch.cells for batch in rows.batches)
    label = table.column_names[-rows.n_added] if rows.source else None
    columns = [
        _storable(without_nulls(table[name], name == label), name) for name in table.column_names
    ]
    # The header is made of ASCII words.
    names = [re.sub(r"[^!-~]", "_", name) for name in table.column_names]
    layout = [(name, column.dtype) for name, column in zip(names, columns, strict=True)]
    elements = [plyfile.PlyElement.describe(np.rec.fromarrays(columns, layout), "vertex")]
    readers, comments = rows.source.readers if rows.source else [], []
    if len(readers) == 1 and isinstance(reader := readers[0], FileReader):  # a mesh keeps its faces
        elements, comments = [*elements, *reader.others], reader.comments
    plyfile.PlyData(elements, byte_order="<", comments=comments).write(file)


def _storable(values: np.ndarray, name: str) -> np.ndarray:
    """PLY has no integers of 64 bits."""
    if values.dtype.kind == "f" or values.itemsize < 8:
        return values
    for kind in (np.int32, np.float64):
        if np.array_equal(values.astype(kind).astype(values.dtype), values):
            return values.astype(kind)
    raise CoveyError(f'PLY cannot hold the long integers in "{name}". Write .parquet instead.')
