"""The Point Cloud Library's PCD, by pypcd4."""

import io
import struct

import numpy as np
import pyarrow as pa
import pypcd4

from covey.io.formats import damaged_if
from covey.io.parts import Part
from covey.io.reader import HeldReader, ReadOptions, as_column, check_complete

_DAMAGE = (ValueError, RuntimeError, TypeError, LookupError, MemoryError, struct.error)
_PADDING = "#$%&~~"  # how pypcd4 starts the name of a field called _


class FileReader(HeldReader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        with damaged_if(*_DAMAGE), part.path.open("rb") as file:
            cloud = pypcd4.PointCloud.from_fileobj(_single_spaced(file))
        points = np.atleast_1d(cloud.pc_data)
        check_complete(len(points), cloud.metadata.points)
        names = [name for name in points.dtype.names or () if not name.startswith(_PADDING)]
        super().__init__(pa.table({name: as_column(points[name]) for name in names}))


def _single_spaced(file: io.BufferedReader) -> io.BufferedReader:
    """pypcd4 takes one space between the values of a text file, where PCL takes any number."""
    if b"\nDATA ascii" not in file.peek():
        return file
    content = file.read().replace(b"\t", b" ").replace(b"\r", b"")
    if any(gap in content for gap in (b"  ", b" \n", b"\n ")):
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
    return io.BufferedReader(io.BytesIO(content))
