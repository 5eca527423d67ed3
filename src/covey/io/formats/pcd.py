"""The Point Cloud Library's PCD, by pypcd4."""

import io
import re
import struct

import numpy as np
import pyarrow as pa
import pypcd4

from covey.io.formats import damaged_if
from covey.io.parts import Part
from covey.io.reader import HeldReader, ReadOptions, as_column, check_complete

_PADDING = "#$%&~~"  # how pypcd4 starts the name of a field called _


class FileReader(HeldReader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        content = part.path.read_bytes()
        if re.search(rb"^DATA ascii", content[:4096], re.MULTILINE):  # pypcd4 takes single spaces
            content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
        with damaged_if(ValueError, RuntimeError, TypeError, LookupError, struct.error):
            cloud = pypcd4.PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(content)))
        points = np.atleast_1d(cloud.pc_data)
        check_complete(len(points), cloud.metadata.points)
        names = [name for name in points.dtype.names or () if not name.startswith(_PADDING)]
        super().__init__(pa.table({name: as_column(points[name]) for name in names}))
