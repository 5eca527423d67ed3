"""GeoJSON: read by GDAL, and written as RFC 7946 by Shapely, so that writing needs no extra."""

import json
from contextlib import suppress
from typing import IO

import numpy as np
import pyarrow as pa
import shapely

from covey.core.errors import CoveyError
from covey.io.crs import WGS84, is_on_earth
from covey.io.csv.lines import join_lines
from covey.io.formats import handler
from covey.io.geometry import Shapes, crs_of, geometry_names, moved, shapes_of
from covey.io.jsontext import joined, json_objects
from covey.io.outgoing import Outgoing
from covey.io.parts import Part
from covey.io.reader import Reader, ReadOptions


def FileReader(part: Part, options: ReadOptions) -> Reader:
    """GDAL passes over a feature whose type is misspelt, so the features are counted too."""
    reader: Reader = handler("gpkg").FileReader(part, options)
    content = part.path.read_bytes()
    if content.count(b'"geometry"') > (reader.n_rows or 0):
        with suppress(json.JSONDecodeError):  # a feature on each line
            if len(json.loads(content).get("features", [])) > (reader.n_rows or 0):
                raise CoveyError('some of its features lack "type": "Feature". Mend them.')
    return reader


def check_placed(output: str, crs: str | None) -> None:
    if not is_on_earth(crs):
        raise CoveyError(
            f"{output} must hold longitude and latitude, but the input has no coordinate system. "
            "Give --crs, or write .gpkg or .geoparquet."
        )


def write(file: IO[bytes], rows: Outgoing) -> None:
    name = geometry_names(rows.schema)[0]
    check_placed(rows.name, crs := crs_of(rows.schema.field(name)))
    file.write(b'{"type":"FeatureCollection","features":[')
    started = False
    for cells, _ in rows.with_wkt(but=name).batches:
        if len(cells):
            shapes = moved(shapes_of(cells[name], name), crs or WGS84, WGS84)
            features = _features(cells.drop_columns(name), shapes)
            file.write(join_lines([features], "", b"")[not started :])
            started = True
    file.write(b"\n]}\n")


def _features(cells: pa.Table, shapes: Shapes) -> pa.Array:
    """Return the features, each after a comma and a line end."""
    shapes = shapely.orient_polygons(shapes)
    shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
    geometries = shapely.to_geojson(shapes)
    columns = [column.combine_chunks() for column in cells.columns]
    return joined(
        ',\n{"type":"Feature","properties":',
        json_objects(cells.column_names, columns, len(shapes)),
        ',"geometry":',
        pa.array(geometries, pa.string()).fill_null("null"),
        "}",
    )
