"""Write a table in batches, in the format that the output's name gives."""

from collections.abc import Collection, Iterable
from pathlib import PurePath

import pyarrow as pa

from covey.core.errors import CoveyError
from covey.io.compression import compression_of
from covey.io.csv.lines import inert, is_numeric
from covey.io.csv.retype import typing
from covey.io.formats import extension_of, format_of, handler
from covey.io.geometry import geometry_names, in_crs, with_wkt
from covey.io.outgoing import Outgoing
from covey.io.reader import Batch
from covey.io.source import Source
from covey.io.staging import Staging, is_stream

GEO_FORMATS = ("geojson", "gpkg", "geoparquet")
PLAIN_FORMATS = ("csv", "tsv", "parquet", "jsonl", "xlsx")
TABLE_FORMATS = (*PLAIN_FORMATS, *GEO_FORMATS)
ROW_FORMATS = (*TABLE_FORMATS, "npy", "las", "laz", "ply")
_TEXT_FORMATS = ("csv", "tsv", "jsonl")


def output_format(output: str, allowed: Collection[str] = ROW_FORMATS) -> str:
    """Return the format that an output's name gives. Refuse the name, or a missing extra."""
    path = PurePath(output)
    found = "csv" if is_stream(output) else format_of(path)
    compression = compression_of(path)
    if (
        found is None
        or found not in allowed
        or compression == ".zip"
        or extension_of(path) == ".xlsm"
        or (compression and found not in _TEXT_FORMATS)
    ):
        raise CoveyError(
            f"Cannot tell how to write {output}. End its name with one of "
            f"{', '.join('.' + name for name in allowed)}. Text may add .gz, .bz2, .xz or .zst."
        )
    handler(found)
    return found


def check_row_output(output: str, source: Source) -> None:
    """Refuse, before the work starts, an output that could not hold the source's rows."""
    if check := getattr(handler(output_format(output)), "check", None):
        check(output, source)


def write_table(staging: Staging, output: str, table: pa.Table, crs: str | None = None) -> None:
    """Write a table that covey made, with its geometry taken into `crs`.

    In CSV, none of its text can act as a formula.
    """
    kind = output_format(output)
    if crs and kind != "geojson" and geometry_names(table.schema):
        table = in_crs(table, crs)
    if kind in ("csv", "tsv"):
        table = with_wkt(table)
        columns = [cells if is_numeric(cells.type) else inert(cells) for cells in table.columns]
        table = pa.table(columns, inert(pa.chunked_array([table.column_names])).to_pylist())
    write_batches(staging, output, table.schema, [Batch(table)])


def write_batches(
    staging: Staging,
    output: str,
    schema: pa.Schema,
    batches: Iterable[Batch],
    source: Source | None = None,
) -> None:
    """Write rows. If they come from `source`, they have its columns and then more."""
    rows = Outgoing(output, output_format(output), schema, batches, source)
    if rows.format in GEO_FORMATS and not geometry_names(schema):
        raise CoveyError(f"These rows have no geometry for {output}. Write .csv or .parquet.")
    if source and source.style and rows.format not in ("csv", "tsv"):
        rows = rows.converted(typing(source))
    with staging.open(output) as file:
        handler(rows.format).write(file, rows)
