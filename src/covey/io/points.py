"""Places in any coordinate system, from a geometry or from columns of x and y, as rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from covey.core.arrays import Floats
from covey.io.crs import is_projected, transformed
from covey.io.geometry import shapes_of, xy_of
from covey.io.source import Source
from covey.io.values import Values


class Points(Values):
    """Reads one column of geometry, or x and then y.

    The rows are latitude and longitude in WGS 84 if `geo`, and else x and y as they are.
    """

    def __init__(self, source: Source, names: Sequence[str], crs: str | None, geo: bool) -> None:
        plain = len(names) == 2
        super().__init__(source, names if plain else [], crs is not None and not is_projected(crs))
        self.names, self.n_columns = list(names), 2
        self._crs = crs if geo else None

    @property
    def titles(self) -> list[str]:
        return ["lat", "lon"] if self._crs else self.names if len(self.names) == 2 else ["x", "y"]

    def matrix(self, cells: pa.Table) -> Floats:
        xy = self.xy(cells)
        return np.ascontiguousarray(transformed(xy, self._crs)[:, ::-1]) if self._crs else xy

    def xy(self, cells: pa.Table) -> Floats:
        """Return the coordinates in the input's own system."""
        if len(self.names) == 2:
            return super().matrix(cells)
        (name,) = self.names
        return xy_of(shapes_of(self._source.decoded(cells.select([name]))[name], name), name)
