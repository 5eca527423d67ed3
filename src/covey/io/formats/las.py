"""LAS and LAZ, by laspy, a batch of points at a time."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import IO, Any

import laspy
import lazrs
import numpy as np
import pyarrow as pa
import pyproj

from covey.core.errors import CoveyError
from covey.io.csv.retype import typed_schema
from covey.io.formats import damaged_if
from covey.io.outgoing import Outgoing, check_numbers_only, without_nulls
from covey.io.parts import Part
from covey.io.reader import Batch, Reader, ReadOptions, as_column, batch_rows, check_complete
from covey.io.source import Source
from covey.io.values import Values

_DAMAGE = (laspy.LaspyException, lazrs.LazrsError, ValueError, struct.error)
_AXES = ("x", "y", "z")
_UNIT_KEYS = (3076, 4099)  # GeoTIFF's, for the linear and the vertical unit
_VERTICAL_CRS_KEY = 4096
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
_OFF_GRID = 1e-3  # of a step: more than floating point explains


class FileReader(Reader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        self._path = part.path
        with damaged_if(*_DAMAGE, MemoryError), laspy.open(self._path) as file:
            self.header = header = file.header
        self.n_rows = header.point_count
        if (room := self._path.stat().st_size - header.offset_to_point_data) < 0:
            raise CoveyError("it is cut short in its header. Save or fetch it again.")
        if not header.are_points_compressed:
            check_complete(room // header.point_format.size, header.point_count)
        names = [*_AXES, *list(header.point_format.dimension_names)[3:]]
        self.schema = _table(laspy.ScaleAwarePointRecord.zeros(0, header=header), names).schema
        self.crs, self.units = _crs_and_units(header)

    def batches(self, names: list[str]) -> Iterator[Batch]:
        with damaged_if(*_DAMAGE), laspy.open(self._path) as file:
            for points in file.chunk_iterator(batch_rows(self.header.point_format.size)):
                yield Batch(_table(points, names))


def _table(points: Any, names: list[str]) -> pa.Table:
    return pa.table([as_column(np.asarray(points[name])) for name in names], names)


def _crs_and_units(header: Any) -> tuple[str | None, tuple[float | None, float | None]]:
    """GeoTIFF keys can state units apart from the CRS, or where laspy knows none."""
    records = header.vlrs.get("GeoKeyDirectoryVlr")
    keys = {key.id: key.value_offset for record in records for key in record.geo_keys}
    across, up = (_METRES.get(keys.get(key, 0)) for key in _UNIT_KEYS)
    crs = None
    with suppress(pyproj.exceptions.CRSError):  # a code for "user-defined", or broken WKT
        crs = header.parse_crs()
        if up is None and _VERTICAL_CRS_KEY in keys:
            up = pyproj.CRS(keys[_VERTICAL_CRS_KEY]).axis_info[0].unit_conversion_factor
    if crs is None or (across and abs(crs.axis_info[0].unit_conversion_factor - across) > 1e-5):
        return None, (across, up)
    return crs.to_string(), (None, up)


def check(output: str, source: Source) -> None:
    if not set(_AXES) <= set(source.names):
        raise CoveyError(f"{output} needs the columns x, y and z. Write .csv or .parquet instead.")
    check_numbers_only(output, typed_schema(source), lists=source.format == "las")


def write(file: IO[bytes], rows: Outgoing) -> None:
    if rows.source is None:
        raise CoveyError(f"{rows.name} can hold only the rows of a scan. Write .csv or .parquet.")
    is_las = rows.source.format == "las"
    header = _header_of_tiles(rows.source) if is_las else _new_header(rows.source)
    dimensions = _add_dimensions(header, rows.schema, is_las)
    label = rows.schema.names[-rows.n_added]
    with laspy.open(
        file, "w", header=header, do_compress=rows.format == "laz", closefd=False
    ) as out:
        for cells, _ in rows.batches:
            points = laspy.ScaleAwarePointRecord.zeros(len(cells), header=header)
            for name, dimension in dimensions.items():
                values = without_nulls(cells[name], name == label)
                _put(points, dimension, values, rows.name, exactly=is_las)
            out.write_points(points)
        if header.evlrs:
            out.write_evlrs(header.evlrs)


def _put(points: Any, dimension: str, values: np.ndarray, output: str, exactly: bool) -> None:
    """Set a dimension, or refuse values that it would change."""
    if dimension not in _AXES:
        whole = points.point_format.dimension_by_name(dimension).dtype
        fits = (
            values.dtype.kind != "f"
            or np.isfinite(values).all()
            or (whole and whole.base.kind == "f")
        )
    else:
        axis = _AXES.index(dimension)
        steps = (values - points.offsets[axis]) / points.scales[axis]
        dimension, values = dimension.upper(), np.rint(steps)
        fits = np.all(np.abs(values) < 2**31) and not (
            exactly and np.any(np.abs(steps - values) > _OFF_GRID)
        )
    if not fits:
        raise CoveyError(
            f'{output} cannot hold "{dimension.lower()}" unchanged: some is empty, or the files '
            "differ in their fields or grids. Write .parquet instead."
        )
    points[dimension] = values


def _header_of_tiles(source: Source) -> Any:
    """Return the header with the most fields, on the finest grid."""
    headers = [reader.header for reader in source.readers if isinstance(reader, FileReader)]
    widest = max(headers, key=lambda each: each.point_format.size)
    for records in filter(None, (widest.vlrs, widest.evlrs)):  # an index would not fit the new file
        records[:] = [record for record in records if record.user_id != "copc"]
    header = deepcopy(widest)
    header.scales = np.min([each.scales for each in headers], axis=0)
    return header


def _new_header(source: Source) -> Any:
    """Return a header with the finest grid, in powers of ten, that spans the points."""
    values, low, high = Values(source, _AXES), np.full(3, np.inf), np.full(3, -np.inf)
    for cells, _ in source.batches(_AXES):
        xyz = values.matrix(cells)
        low, high = np.fmin(low, np.fmin.reduce(xyz)), np.fmax(high, np.fmax.reduce(xyz))
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.offsets = np.floor(low)
    header.scales = np.full(3, 10 ** np.ceil(np.log10((high - low + 1).max() / 2**31)))
    if source.options.crs:
        header.add_crs(pyproj.CRS(source.options.crs))
    return header


def _add_dimensions(header: Any, schema: pa.Schema, is_las: bool) -> dict[str, str]:
    """Give each column a dimension, and return their names."""
    own = {name: name for name in (*_AXES, *header.point_format.dimension_names)}
    names = {}
    for field in schema:
        name = names[field.name] = field.name
        if name in _AXES or (name in own and is_las):
            continue
        if name in own:  # PCD's intensity, say, is no 16-bit integer
            name = names[field.name] = f"input_{name}"
        if len(name.encode()) > 32:
            raise CoveyError(f'LAS names have at most 32 bytes, and "{name}" has more. Rename it.')
        kind = without_nulls(pa.chunked_array([], field.type), False).dtype
        header.add_extra_dim(laspy.ExtraBytesParams(name, kind))
    return names
