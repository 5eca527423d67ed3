"""Which two columns of the rows are a map, and what lengths on it mean."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Rows
from covey.core.columns import geo_pairs
from covey.core.metrics import EARTH_RADIUS
from covey.core.params import Metric, Timed, untimed
from covey.core.scaling import Scaling

Shapes = NDArray[Any]
"""Shapely geometries, in x and y."""


class Plane(NamedTuple):
    columns: tuple[int, int]  # those of x and y
    geo: bool = False  # x and y are longitude and latitude, and lengths are in metres
    whole: bool = True  # there is no other column, so two clusters never lie over each other
    units: tuple[float, float] = (1.0, 1.0)  # steps along x and y that count as equally long

    def places(self, rows: Rows) -> Floats:
        """Return x and y of each row. Longitudes run from -180 to 180."""
        places = np.asarray(rows.take(self.columns, axis=1), np.float64)
        if self.geo:
            places[places[:, 0] > 180, 0] -= 360
        return places

    def scaled(self, scaling: Scaling | None) -> "Plane":
        if scaling is None:
            return self
        x, y = scaling.deviations.take(self.columns)
        return self._replace(units=(x, y))

    def stretch(self, y: Floats) -> Floats:
        """Return, at each y, the factor on x that makes circles round."""
        if self.geo:
            return np.maximum(np.cos(np.radians(y)), 0.01)
        return np.full(len(y), self.units[1] / self.units[0])

    def areas(self, shapes: Shapes) -> Floats:
        """Return the area of each shape: for geo in square metres, on the sphere."""
        import shapely

        if self.geo:
            shapes = shapely.transform(shapely.segmentize(shapes, 0.5), _equal_area)
        return np.asarray(shapely.area(shapes), np.float64)


def plane_of(names: Sequence[str], metric: Metric) -> Plane | None:
    """Return the map that these columns make: two of them, or the top view of a scan."""
    if isinstance(metric, Timed):
        plane = plane_of(names[:-1], untimed(metric))
        return plane and plane._replace(whole=False)
    if metric == "geo":
        return Plane((1, 0), geo=True, whole=len(names) == 2)
    if metric != "euclidean" or len(names) not in (2, 3):
        return None
    if (axes := named_axes(names)) is None and len(names) == 3:
        return None
    y, x = axes or (1, 0)
    return Plane((x, y), whole=len(names) == 2)


def named_axes(names: Sequence[str]) -> tuple[int, int] | None:
    """Return the columns that are named as latitude and longitude, or else as y and x."""
    if pairs := geo_pairs(names):
        return names.index(pairs[0][0]), names.index(pairs[0][1])
    lower = [name.lower() for name in names]
    return (lower.index("y"), lower.index("x")) if {"x", "y"} <= set(lower) else None


def _equal_area(places: Floats) -> Floats:
    """Lambert's cylindrical projection."""
    longitudes, latitudes = np.radians(places).T
    return np.asarray(EARTH_RADIUS * np.column_stack([longitudes, np.sin(latitudes)]))
