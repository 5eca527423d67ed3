"""Columns of geometry: WKB in a field that is marked, with its CRS, as GeoArrow marks it."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.io.crs import WGS84 as WGS84
from covey.io.crs import same_crs, short_crs, transformed
from covey.io.csv.lines import is_text

Shapes = np.ndarray
"""Shapely geometries, with None for a null one."""

_KIND, _DETAILS = b"ARROW:extension:name", b"ARROW:extension:metadata"
_POINT, _MULTIPOINT = 0, 4  # Shapely's type ids


def geometry_field(
    name: str,
    crs: str | dict[str, Any] | None,
    kind: pa.DataType | None = None,
    encoding: str = "wkb",
) -> pa.Field:
    details = json.dumps({"crs": crs} if crs else {})
    marks = {_KIND: f"geoarrow.{encoding.lower()}", _DETAILS: details}
    return pa.field(name, kind or pa.binary(), metadata=marks)


def is_geometry(field: pa.Field) -> bool:
    return bool((field.metadata or {}).get(_KIND, b"").startswith((b"geoarrow.", b"ogc.wkb")))


def geometry_names(schema: pa.Schema) -> list[str]:
    """Return the columns of geometry, with GeoParquet's primary one first."""
    primary = json.loads((schema.metadata or {}).get(b"geo", "{}")).get("primary_column")
    return sorted((f.name for f in schema if is_geometry(f)), key=lambda name: name != primary)


def encoding_of(field: pa.Field) -> str:
    return str(field.metadata[_KIND].decode().partition(".")[2])


def stated_crs(field: pa.Field) -> Any:
    """Return a field's CRS as the file spells it: text, PROJJSON or None."""
    return json.loads((field.metadata or {}).get(_DETAILS) or "{}").get("crs")


def crs_of(field: pa.Field) -> str | None:
    return short_crs(stated_crs(field))


def shapes_of(cells: pa.Array | pa.ChunkedArray, name: str) -> Shapes:
    """Return the geometries in WKB, WKT or GeoArrow's points. An unreadable one is null."""
    import shapely

    if pa.types.is_struct(cells.type) or pa.types.is_fixed_size_list(cells.type):
        axes = [_axis(cells, index) for index in range(min(_width(cells.type), 3))]
        return points_at(np.column_stack(axes))
    if is_text(cells.type):
        texts = pc.replace_substring_regex(cells.cast(pa.string()), r"^\s*(?i:SRID)=\d+;", "")
        return np.asarray(shapely.from_wkt(_objects(texts), on_invalid="ignore"))
    if "binary" not in str(cells.type) or pa.types.is_nested(cells.type):
        raise _not_points(name, "lines or polygons")
    return np.asarray(shapely.from_wkb(_objects(cells), on_invalid="ignore"))


def _objects(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(cells.to_numpy(zero_copy_only=False))


def _width(kind: pa.DataType) -> int:
    if pa.types.is_struct(kind):
        return sum(field.name != "m" for field in kind)
    return int(kind.list_size)


def _axis(cells: pa.Array | pa.ChunkedArray, index: int) -> np.ndarray:
    take = pc.struct_field if pa.types.is_struct(cells.type) else pc.list_element
    return _objects(take(cells, index))


def points_at(rows: Floats) -> Shapes:
    """Return a point for each row of x, y and perhaps z, and None where one is not finite."""
    import shapely

    points = np.asarray(shapely.points(rows))
    points[~np.isfinite(rows).all(axis=1)] = None
    return points


def wkb_of(shapes: Shapes) -> pa.Array:
    import shapely

    return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.binary())


def other_kind(shapes: Shapes) -> str | None:
    """Return the type of the first geometry that is more than one point, if there is one."""
    import shapely

    kinds = shapely.get_type_id(shapes)
    doubted = shapes[kinds > _POINT]
    single = (kinds[kinds > _POINT] == _MULTIPOINT) & (shapely.get_num_geometries(doubted) == 1)
    others = doubted[~(single | shapely.is_empty(doubted))]
    return str(others[0].geom_type) if len(others) else None


def xy_of(shapes: Shapes, name: str) -> Floats:
    """Return the x and y of points, with NaN for a null or empty one."""
    import shapely

    if kind := other_kind(shapes):
        raise _not_points(name, f"a {kind}")
    coordinates, owners = shapely.get_coordinates(shapes, return_index=True)
    xy = np.full((len(shapes), 2), np.nan)
    xy[owners] = coordinates
    return xy


def _not_points(name: str, what: str) -> CoveyError:
    return CoveyError(
        f'The geometry "{name}" holds {what}, and covey clusters only points, not lines or '
        "polygons. Give points that stand for them, such as their centroids."
    )


def moved(shapes: Shapes, source: str, target: str) -> Shapes:
    """Return geometries in another CRS. Heights stay as they are."""
    import shapely

    if same_crs(source, target):
        return shapes
    coordinates = shapely.get_coordinates(shapes, include_z=True)
    coordinates[:, :2] = transformed(coordinates[:, :2], source, target)
    return np.asarray(shapely.set_coordinates(shapes.copy(), coordinates))


def in_crs(table: pa.Table, crs: str) -> pa.Table:
    """Return a table with its first geometry in another CRS."""
    name = geometry_names(table.schema)[0]
    shapes = moved(shapes_of(table[name], name), crs_of(table.field(name)) or crs, crs)
    return replaced(table, geometry_field(name, crs), wkb_of(shapes))


def with_wkt(table: pa.Table, but: str | None = None) -> pa.Table:
    """Return a table with its columns of geometry as text."""
    for name in geometry_names(table.schema):
        if name != but and not pa.types.is_list(table[name].type):
            import shapely

            texts = shapely.to_wkt(shapes_of(table[name], name), rounding_precision=-1)
            table = replaced(table, pa.field(name, pa.string()), pa.array(texts, pa.string()))
    return table


def replaced(table: pa.Table, field: pa.Field, cells: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(field.name), field, cells)
