"""GeoPandas' frames and series as rows."""

import sys
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.params import Metric
from covey.io.crs import WGS84, is_on_earth, transformed
from covey.io.geometry import xy_of


def frame_points(X: Any, metric: Metric) -> tuple[Floats, Metric, list[str]] | None:
    """Return the rows of a GeoDataFrame or GeoSeries, their metric and their columns' names.

    With a CRS, or under the geo metric, they are latitude and longitude in WGS 84; else x and y.
    A null or empty geometry gives NaN. For any other kind of X the result is None.
    """
    geopandas = sys.modules.get("geopandas")
    if not (geopandas and isinstance(X, geopandas.GeoDataFrame | geopandas.GeoSeries)):
        return None
    if (geometry := getattr(X, "geometry", None)) is None:  # a frame without an active geometry
        return None
    if metric == "cosine":
        raise CoveyError('metric="cosine" does not apply to geometry. Select the numeric columns.')
    xy = xy_of(np.asarray(geometry.array), geometry.name or "geometry")
    crs = geometry.crs and geometry.crs.srs
    if not is_on_earth(crs) and metric != "geo":
        return xy, metric, ["x", "y"]
    return np.ascontiguousarray(transformed(xy, crs or WGS84)[:, ::-1]), "geo", ["lat", "lon"]
