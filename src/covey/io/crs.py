"""Coordinate reference systems. Each is text that PROJ takes; WGS 84 needs no pyproj."""

import json
import math
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.engines.extras import needs_extra

WGS84 = "EPSG:4326"
CRS84 = "OGC:CRS84"  # the same, by the name that says longitude comes first
_DECIMALS = 9  # of a degree: 0.1 mm, above the error of a projection, so equal places stay equal
_TRUE_TO_SCALE = 0.01  # survey grids are within 0.1%, and their lengths count as on the ground


def is_wgs84(crs: str | None) -> bool:
    return crs is not None and crs.upper() in (WGS84, CRS84, "4326")


def short_crs(crs: str | dict[str, Any] | None) -> str | None:
    """Return a CRS that may be PROJJSON as its code, if it has one, or else as text."""
    if not isinstance(crs, dict):
        return crs or None
    return "{authority}:{code}".format(**crs["id"]) if "id" in crs else json.dumps(crs)


@cache
def parsed_crs(crs: str) -> Any:
    with needs_extra("geo", CoveyError):
        import pyproj
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise CoveyError(
            f'The coordinate system "{crs[:60]}" is not known. Give a code such as EPSG:32633.'
        ) from None


def crs_name(crs: str | None) -> str:
    if crs is None:
        return "no stated coordinate system"
    return crs if len(crs) < 30 else str(parsed_crs(crs).name)


def same_crs(first: str | None, second: str | None) -> bool:
    if first is None or second is None or first == second:
        return first == second
    if is_wgs84(first) and is_wgs84(second):
        return True
    return bool(parsed_crs(first).equals(parsed_crs(second), ignore_axis_order=True))


def is_on_earth(crs: str | None) -> bool:
    """Whether x and y give a place, as a building's or a drawing's own grid does not."""
    if crs is None or is_wgs84(crs):
        return crs is not None
    return bool(parsed_crs(crs).is_geographic or parsed_crs(crs).is_projected)


def is_projected(crs: str) -> bool:
    return not is_wgs84(crs) and bool(parsed_crs(crs).is_projected)


def projjson(crs: str) -> dict[str, Any] | None:
    """Return a CRS as GeoParquet spells it, or None where GeoParquet's default will do."""
    if crs == CRS84 or (is_wgs84(crs) and not find_spec("pyproj")):
        return None
    return dict(parsed_crs(crs).to_json_dict())


def transformed(xy: Floats, source: str, target: str = WGS84) -> Floats:
    """Return rows of x and y in another CRS. A place that it lacks comes back not finite."""
    if same_crs(source, target):
        return xy
    moved = np.column_stack(_transformer(source, target).transform(xy[:, 0], xy[:, 1]))
    return moved.round(_DECIMALS) if is_wgs84(target) else moved


@cache
def _transformer(source: str, target: str) -> Any:
    first, second = parsed_crs(source).to_2d(), parsed_crs(target).to_2d()
    import pyproj

    try:
        return pyproj.Transformer.from_crs(first, second, always_xy=True)
    except pyproj.exceptions.ProjError:
        raise CoveyError(
            f"Places in {crs_name(source)} cannot be taken to {crs_name(target)}. "
            "Cluster them with --metric euclidean, and write a format that keeps their system."
        ) from None


def metres_per_unit(crs: str, place: Floats) -> tuple[float, float, float]:
    """Return how long one unit of x, of y and of z is on the ground, near a place."""
    system = parsed_crs(crs)
    units = [axis.unit_conversion_factor for axis in system.axis_info]
    up = units[2] if len(units) > 2 else 1.0 if system.is_geographic else units[0]
    if not is_on_earth(crs):
        return units[0], units[0], up
    step = 1e-3 if system.is_geographic else 100.0
    lon, lat = transformed(place + step * np.array([[0.0, 0], [1, 0], [0, 1]]), crs).T
    east, north = (
        parsed_crs(WGS84).get_geod().inv(lon[0], lat[0], lon[end], lat[end])[2] / step
        for end in (1, 2)
    )
    near = (math.isclose(length, units[0], rel_tol=_TRUE_TO_SCALE) for length in (east, north))
    if all(near) or not math.isfinite(east + north):
        return units[0], units[0], up
    return float(f"{east:.3g}"), float(f"{north:.3g}"), up  # the same for any row of a scan
