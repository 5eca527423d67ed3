"""Coordinates that are more than numbers: geometry, columns in a stated CRS, and scans."""

import re
from argparse import Namespace

import numpy as np

from covey.cli.features import Features
from covey.core.columns import geo_pairs, longitude_first
from covey.core.errors import CoveyError
from covey.core.params import Metric
from covey.core.scaling import Scaling
from covey.core.words import bare, listed
from covey.io.crs import (
    WGS84,
    crs_name,
    is_on_earth,
    is_projected,
    metres_per_unit,
    parsed_crs,
    same_crs,
)
from covey.io.formats import SCAN_FORMATS
from covey.io.geometry import crs_of, geometry_names, other_kind, shapes_of
from covey.io.kinds import holds_wkt
from covey.io.points import Points
from covey.io.source import Source
from covey.io.values import Values

Choice = tuple[Features, list[str]]
"""What to cluster, and notes on how it was chosen."""

_PLANE_NAMES = (("x", "y"), ("easting", "northing"), ("east", "north"), ("xcoord", "ycoord"))


def scan_choice(source: Source, names: list[str], asks_metres: bool) -> Choice | None:
    """Return the choice of a scan's axes. Another table is a scan if x, y and z are named so."""
    axes = [source.match(axis) or "" for axis in "xyz"]
    names = names or (axes if is_scan(source) else [])
    meant = is_scan(source) or (len(names) == 3 and (asks_metres or source.options.crs))
    if not (meant and all(axes) and set(names) <= set(axes)):
        return None
    crs = _stated_crs(source, source.crs)
    metres = _metres_per_unit(source, axes, crs)
    lengths = np.array([metres[axes.index(name)] for name in names])
    scaling = None if np.all(lengths == 1) else Scaling(np.zeros(len(names)), 1 / lengths)
    xy = (names.index(axes[0]), names.index(axes[1])) if set(axes[:2]) <= set(names) else None
    features = Features(
        source, Values(source, names), "euclidean", scaling=scaling, crs=crs, xy=xy, is_scan=True
    )
    units = listed([f"{length:.4g}" for length in lengths])
    note = f"Distances are in metres, and centres in the file's units, which are {units} m."
    return features, [note] if scaling else []


def is_scan(source: Source) -> bool:
    return all(part.format in SCAN_FORMATS for part in source.parts)


def _metres_per_unit(source: Source, axes: list[str], crs: str | None) -> tuple[float, ...]:
    across, up = source.readers[0].units
    if any(reader.units != (across, up) for reader in source.readers):
        raise CoveyError(f"The files of {source.name} differ in their units. Cluster them apart.")
    if crs is None:
        return across or 1.0, across or 1.0, up or across or 1.0
    head = Values(source, axes[:2]).matrix(source.head)
    x, y, z = metres_per_unit(crs, head[np.isfinite(head).all(axis=1).argmax()])
    return x, y, up or z


def geometry_choice(source: Source, names: list[str], metric: Metric | None) -> Choice | None:
    """Return the choice of a column of geometry or WKT: the named one, or the obvious one."""
    if not (name := _geometry_column(source, names)):
        return None
    srid = re.match(r"\s*SRID=([1-9]\d*)", "".join(source.texts(name)[:1]), re.IGNORECASE)
    crs = _stated_crs(source, crs_of(source.schema.field(name)) or (srid and f"EPSG:{srid[1]}"))
    notes = []
    if crs is None and metric != "euclidean":
        degrees = _could_be_degrees(Points(source, [name], None, False), source)
        crs, taken = (WGS84, "longitude and latitude") if degrees else (None, "plain x and y")
        notes = [f"{name} states no coordinate system, and was taken as {taken} (see --crs)."]
    return _points(source, [name], crs, metric), notes


def _geometry_column(source: Source, names: list[str]) -> str | None:
    typed = geometry_names(source.schema)
    if names:
        fitting = [name for name in names if name in typed or holds_wkt(source, name)]
        if fitting and len(names) > 1:
            raise CoveyError(
                f'The geometry "{fitting[0]}" is clustered alone. Name no other column.'
            )
        return fitting[0] if fitting else None
    has_pair = bool(geo_pairs(source.names))
    if typed:  # latitude and longitude can stand in for lines and polygons
        name = typed[0]
        return None if has_pair and other_kind(shapes_of(source.head[name], name)) else name
    written = [] if has_pair else [name for name in source.names if holds_wkt(source, name)]
    points = [name for name in written if "POINT" in source.texts(name)[0].upper()] or written
    if len(points) > 1:
        raise CoveyError(
            f"{source.name} has geometry in {listed(points)}. Pick one with --columns."
        )
    return points[0] if points else None


def plane_choice(
    source: Source, names: list[str], options: Namespace, metric: Metric | None
) -> Choice:
    """Return the choice of two columns that are in the CRS of --crs, or of a scan."""
    crs = _stated_crs(source, source.crs)
    assert crs is not None
    names = names or _plane_columns(source, crs)
    if len(names) != 2:
        raise CoveyError(
            f"--crs needs two columns, x and then y, or a scan's x, y and z. Name them with "
            f"--columns, from {listed(source.names, 12)}."
        )
    names = names[::-1] if options.lat or _is_y_first(names) else names
    features = _points(source, names, crs, metric)
    if is_projected(crs) and geo_pairs(names) and _could_be_degrees(features.values, source):
        raise CoveyError(
            f"{listed(names)} hold degrees, but {crs_name(crs)} is projected. --crs says what "
            "the input is in, so leave it out or name the projected columns."
        )
    return features, []


def _plane_columns(source: Source, crs: str) -> list[str]:
    matched = ([source.match(x), source.match(y)] for x, y in _PLANE_NAMES)
    planes = [[x, y] for x, y in matched if x and y]
    stems = (
        [x, y]
        for x, y in zip(source.names, source.names[1:], strict=False)
        if bare(x) != bare(y) == bare(x).replace("x", "y", 1)
    )
    degrees = [list(pair) for pair in geo_pairs(source.names)]
    ranked = [*planes, *stems, *degrees] if is_projected(crs) else [*degrees, *planes, *stems]
    return ranked[0] if ranked else []


def _is_y_first(names: list[str]) -> bool:
    """x comes first, unless the names say otherwise."""
    first, second = map(bare, names)
    return longitude_first(names[::-1]) or ("north" in first and "east" in second)


def _points(source: Source, names: list[str], crs: str | None, metric: Metric | None) -> Features:
    metric = metric or ("geo" if is_on_earth(crs) else "euclidean")
    if metric == "cosine" or (metric == "geo" and not is_on_earth(crs)):
        way = (
            "Name other columns" if metric == "cosine" else "Give its coordinate system with --crs"
        )
        raise CoveyError(f"{listed(names)} of {source.name} can have no {metric} distances. {way}.")
    values = Points(source, names, crs, metric == "geo")
    return Features(source, values, metric, crs=crs, xy=(1, 0) if metric == "geo" else (0, 1))


def _stated_crs(source: Source, own: str | None) -> str | None:
    if (given := source.options.crs) is None:
        return own
    if own and not same_crs(given, own):
        raise CoveyError(
            f"{source.name} says that it is in {crs_name(own)}, not {crs_name(given)}. "
            "--crs is for input that states none, so leave it out."
        )
    return own or (given if given == WGS84 else str(parsed_crs(given).to_string()))


def _could_be_degrees(points: Values, source: Source) -> bool:
    assert isinstance(points, Points)
    x, y = points.xy(source.head).T
    outside = (np.abs(y) > 90) | (x < -180) | (x > 360)
    return bool(20 * outside.sum() <= np.isfinite(x).sum())  # a few may be placeholders
