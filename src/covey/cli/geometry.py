"""A geometry for each row, for the outputs that need one where the input has none."""

from argparse import Namespace
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from covey.cli.features import Features
from covey.core.errors import CoveyError
from covey.core.metrics import usable
from covey.io.crs import is_wgs84
from covey.io.formats import handler
from covey.io.geometry import (
    crs_of,
    encoding_of,
    geometry_field,
    geometry_names,
    points_at,
    replaced,
    wkb_of,
)
from covey.io.points import Points
from covey.io.schemas import free_name
from covey.io.writers import GEO_FORMATS, output_format

_NAME = "geometry"


def check_geometry_output(options: Namespace, features: Features) -> None:
    """Refuse, before the work starts, to write as a map rows that have no place."""
    if options.command == "suggest" or not options.output:
        return
    kind, schema = output_format(options.output), features.source.schema
    own = geometry_names(schema)
    if kind in GEO_FORMATS and not own and features.xy is None:
        raise CoveyError(
            f"{options.output} needs a place for each row, and the clustered columns are none. "
            "Write .csv or .parquet."
        )
    if kind == "geojson":
        crs = crs_of(schema.field(own[0])) if own and own != features.places.names else features.crs
        handler(kind).check_placed(options.output, crs)


def geometry_maker(output: str, features: Features) -> Callable[[pa.Table], pa.Table] | None:
    """Return what gives cells the geometry and the CRS that the output needs, if they lack one."""
    kind, schema = output_format(output), features.source.schema
    if not (own := geometry_names(schema)):
        return (lambda cells: _with_points(cells, features)) if kind in GEO_FORMATS else None
    field = schema.field(own[0])
    if crs_of(field) or not features.crs or features.places.names != own[:1]:
        return None
    placed = geometry_field(field.name, features.crs, field.type, encoding_of(field))
    return lambda cells: replaced(cells, placed, cells[field.name])


def _with_points(cells: pa.Table, features: Features) -> pa.Table:
    values = features.places
    if isinstance(values, Points):
        rows = values.xy(cells)
    else:
        assert features.xy is not None
        heights = [axis for axis in range(values.n_columns) if axis not in features.xy]
        rows = values.matrix(cells)[:, [*features.xy, *heights]]
    if is_wgs84(features.crs):
        rows[~usable(rows[:, 1::-1], "geo")] = np.nan
        rows[:, 0] -= 360 * (rows[:, 0] > 180)
    if _NAME in cells.column_names:  # GeoPandas cannot open a file with such an attribute
        other = free_name(f"{_NAME}_text", cells.column_names)
        cells = cells.rename_columns({_NAME: other})
    return cells.append_column(geometry_field(_NAME, features.crs), wkb_of(points_at(rows)))
