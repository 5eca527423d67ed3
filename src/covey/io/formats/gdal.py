"""GeoPackage, Shapefile and GPX, and the reading of GeoJSON, by GDAL through pyogrio."""

import shutil
import struct
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from covey.core.errors import CoveyError
from covey.core.words import did_you_mean, listed
from covey.io.crs import is_wgs84
from covey.io.csv.lines import as_text
from covey.io.formats import damaged_if
from covey.io.geometry import (
    crs_of,
    geometry_field,
    geometry_names,
    is_geometry,
    replaced,
    shapes_of,
    stated_crs,
    wkb_of,
)
from covey.io.outgoing import Outgoing
from covey.io.parts import Part
from covey.io.reader import HeldReader, ReadOptions, check_complete
from covey.io.schemas import free_name, match_name

_GPX_TAGS = {"track_points": b"<trkpt", "waypoints": b"<wpt", "route_points": b"<rtept"}
_OPENING = {"geojson": {"DATE_AS_STRING": "YES"}}


class FileReader(HeldReader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        if part.format == "shp":
            _check_shapefile(part.path)
        with (
            damaged_if(DataSourceError, DataLayerError, OSError),
            warnings.catch_warnings(action="ignore", category=RuntimeWarning),  # GDAL's remarks
        ):
            layer, self.notes = _layer(part, options.layer)
            about, table = pyogrio.read_arrow(
                part.path,
                layer=layer,
                encoding=options.encoding if part.format == "shp" else None,
                return_fids=True,
                datetime_as_string=True,  # or their time zones are lost
                **_OPENING.get(part.format, {}),
            )
        table = _with_own_ids(_with_times(_with_geometry(table, about["crs"])), part.format)
        table.validate(full=True)  # GDAL passes on text that is not UTF-8
        super().__init__(table)


def _check_shapefile(path: Path) -> None:
    """GDAL reads a Shapefile that is cut short, or lacks its cells, with null in their place."""
    beside = {each.suffix.lower(): each for each in path.parent.iterdir() if each.stem == path.stem}
    if missing := [suffix for suffix in (".shx", ".dbf") if suffix not in beside]:
        raise CoveyError(f"a Shapefile needs its {' and '.join(missing)} file beside it.")
    with damaged_if(struct.error), path.open("rb") as shapes, beside[".dbf"].open("rb") as cells:
        (n_words,) = struct.unpack(">24xI", shapes.read(28))
        n_rows, start, row_bytes = struct.unpack("<4xIHH", cells.read(12))
    if path.stat().st_size < 2 * n_words:
        raise CoveyError("it is cut short. Save or fetch it again.")
    check_complete(max(beside[".dbf"].stat().st_size - start, 0) // max(row_bytes, 1), n_rows)


def _layer(part: Part, asked: str | None) -> tuple[str | None, tuple[str, ...]]:
    """Return the layer that was asked for, or the one with points, and a note on the others."""
    if part.format in ("shp", "geojson"):
        return None, ()
    kinds = dict(pyogrio.list_layers(part.path).tolist())
    if asked:
        if not (name := match_name(asked, kinds)):
            raise CoveyError(f'it has no layer "{asked}". {did_you_mean(asked, list(kinds))}')
        return name, ()
    if part.format == "gpx":
        content = part.path.read_bytes()  # GDAL would parse it again for each layer
        names = [name for name, tag in _GPX_TAGS.items() if tag in content]
        fitting = names[:1] or ["track_points"]
    else:
        names = list(kinds)
        fitting = [name for name in names if "Point" in (kinds[name] or "")] or names
    if len(fitting) != 1:
        layers = f"has the layers {listed(fitting, 12)}. Pick one with --layer"
        raise CoveyError(f"it {layers if fitting else 'has no layer'}.")
    others = [name for name in names if name != fitting[0]]
    note = f'the layer "{fitting[0]}" was read, and not {listed(others)} (see --layer).'
    return fitting[0], (note,) if others else ()


def _with_geometry(table: pa.Table, crs: str | None) -> pa.Table:
    """Give the geometry, which GDAL puts last, the name that GeoPandas gives it."""
    last = table.schema[-1]
    if not is_geometry(last):
        return table
    name = free_name("geometry", table.column_names[:-1])
    stated = (
        None if crs is None or crs.startswith(("LOCAL_CS", "ENGCRS")) else stated_crs(last) or crs
    )
    field = geometry_field(name, "EPSG:4326" if crs == "EPSG:4979" else stated)
    return table.set_column(len(table.schema) - 1, field, table.columns[-1])


def _with_times(table: pa.Table) -> pa.Table:
    """Give a type to times that are all in UTC, or all in no zone. Others stay as written."""
    for field in table.schema:
        if (field.metadata or {}).get(b"GDAL:OGR:type") == b"DateTime":
            cells = table[field.name]
            in_utc = pc.all(pc.ends_with(cells, "Z")).as_py()
            with suppress(pa.ArrowInvalid):
                times = cells.cast(pa.timestamp("ms", "UTC" if in_utc else None))
                table = replaced(table, pa.field(field.name, times.type), times)
    return table


def _with_own_ids(table: pa.Table, kind: str) -> pa.Table:
    """Keep the features' ids, which GDAL puts first, unless they only count the rows."""
    name, ids, rest = table.column_names[0], table.column(0), table.remove_column(0)
    name = "id" if name == "OGC_FID" else name
    counts = np.array_equal(ids, np.arange(len(ids)) + (kind == "gpkg")) and name in ("id", "fid")
    if counts or kind in ("shp", "gpx") or name in rest.column_names:
        return rest
    return rest.add_column(0, name, ids)


def write(file: IO[bytes], rows: Outgoing) -> None:
    """Write a GeoPackage."""
    name = geometry_names(rows.schema)[0]
    crs = crs_of(rows.schema.field(name))
    rows = rows.with_wkt(but=name).converted(lambda cells: _storable(cells, name))
    tables = (batch.cells for batch in rows.batches)
    first = next(tables, rows.schema.empty_table())
    failures: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            for table in chain([first], tables):
                yield from table.to_batches()
        except BaseException as failure:  # GDAL would report any as its own
            failures.append(failure)

    with tempfile.TemporaryDirectory(prefix="covey-") as scratch:
        path, others = Path(scratch, "draft.gpkg"), [n for n in rows.schema.names if n != name]
        try:
            with warnings.catch_warnings(action="ignore"):
                pyogrio.write_arrow(
                    pa.RecordBatchReader.from_batches(rows.schema, batches()),
                    path,
                    layer=PurePath(rows.name).stem.replace("gpkg", "_gpkg", 1),
                    geometry_name=name,
                    geometry_type=_geometry_type(shapes_of(first[name], name)),
                    crs="EPSG:4326" if is_wgs84(crs) else crs,
                    VERSION="1.2",  # GDAL before 3.7 warns of any later one
                    FID=free_name("fid", others),
                    GEOMETRY_NAME=free_name("geom", others),
                )
        except (DataSourceError, DataLayerError) as error:
            raise CoveyError(f"Cannot write {rows.name}: {error}") from error
        if failures:
            raise failures[0]
        with path.open("rb") as draft:
            shutil.copyfileobj(draft, file)


def _geometry_type(shapes: np.ndarray) -> str:
    shapes = shapes[shapely.is_geometry(shapes)]
    if len(np.unique(shapely.get_type_id(shapes))) != 1:
        return "Unknown"
    return f"{shapes[0].geom_type}{' Z' * bool(shapely.has_z(shapes).any())}"


def _storable(cells: pa.Table, geometry: str) -> pa.Table:
    """Return the cells with WKB, and with text where a GeoPackage has no such type."""
    for field in cells.schema:
        column: Any = cells[field.name].combine_chunks()
        if field.name == geometry:
            if field.type != pa.binary():
                column = wkb_of(shapes_of(column, geometry))
            cells = replaced(cells, pa.field(geometry, pa.binary()), column)
        elif field.type == pa.float16():
            cells = replaced(cells, pa.field(field.name, pa.float32()), column.cast(pa.float32()))
        elif not _is_storable(field.type):
            cells = replaced(cells, pa.field(field.name, pa.string()), as_text(column))
    return cells


def _is_storable(kind: pa.DataType) -> bool:
    if pa.types.is_integer(kind):
        return bool(kind != pa.uint64())
    plain = (pa.bool_(), pa.float32(), pa.float64(), pa.string(), pa.binary(), pa.date32())
    return kind in plain or pa.types.is_timestamp(kind)
