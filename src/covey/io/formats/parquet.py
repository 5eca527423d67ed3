"""Parquet and GeoParquet."""

import json
from collections.abc import Iterator
from copy import copy
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from covey.core.errors import CoveyError
from covey.io.crs import CRS84
from covey.io.formats import damaged_if
from covey.io.geometry import geometry_field, is_geometry
from covey.io.metadata import described, with_marked_geometry
from covey.io.outgoing import Outgoing
from covey.io.parts import Part
from covey.io.reader import Batch, Reader, ReadOptions, batch_rows, check_distinct_names
from covey.jit.threads import thread_count

_ARROW = int(pa.__version__.partition(".")[0])
_READS_NULL_VECTORS = 26
_BUFFERS_SAFELY = 23  # before that a buffered read can overrun (Arrow's issue 48311)


class FileReader(Reader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        self._location = part.location
        with damaged_if(ValueError), self._open() as file:
            metadata = file.metadata
            self.schema = _with_native_geometry(
                with_marked_geometry(file.schema_arrow), file.schema
            )
        check_distinct_names(self.schema)
        self.n_rows = metadata.num_rows
        groups = range(metadata.num_row_groups)
        self._group_rows = {group: metadata.row_group(group).num_rows for group in groups}
        self._batch_rows = batch_rows(_row_bytes(metadata))

    def pieces(self) -> list[Reader]:
        pieces: list[Reader] = []
        for group, n_rows in self._group_rows.items():
            piece = copy(self)
            piece._group_rows, piece.n_rows = {group: n_rows}, n_rows
            pieces.append(piece)
        return pieces

    def batches(self, names: list[str]) -> Iterator[Batch]:
        with self._open() as file:
            try:
                threads = thread_count() > 1
                for batch in file.iter_batches(
                    self._batch_rows, list(self._group_rows), columns=names, use_threads=threads
                ):
                    yield Batch(pa.Table.from_batches([batch]).select(names))
            except pa.ArrowInvalid as error:
                is_null = "Expected all lists to be of size" in str(error)
                if is_null and _ARROW < _READS_NULL_VECTORS:
                    raise CoveyError(
                        f"it has a null in a column of fixed-size lists, which PyArrow "
                        f"{pa.__version__} cannot read. "
                        f'Run: pip install "pyarrow>={_READS_NULL_VECTORS}"'
                    ) from error
                raise

    def _open(self) -> pq.ParquetFile:
        remote = self._location.is_remote
        return pq.ParquetFile(
            self._location.path,
            filesystem=self._location.filesystem,
            # A buffer keeps a huge row group from being read whole; a remote one saves requests.
            buffer_size=1 << (22 if remote else 16) if _ARROW >= _BUFFERS_SAFELY else 0,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # Spark's unit; in nanoseconds, years past 2262 wrap
        )


def _with_native_geometry(schema: pa.Schema, stored: pq.ParquetSchema) -> pa.Schema:
    """Mark the columns of Parquet's own geometry types, which need no GeoParquet metadata."""
    for column in map(stored.column, range(len(stored))):
        if not str(column.logical_type).startswith(("Geometry", "Geography")):
            continue
        index = schema.get_field_index(column.path)
        if index >= 0 and not is_geometry(schema[index]):
            crs = json.loads(column.logical_type.to_json()).get("crs") or CRS84
            crs = crs.replace("srid:", "EPSG:") if isinstance(crs, str) else crs
            schema = schema.set(index, geometry_field(column.path, crs, schema[index].type))
    return schema


def _row_bytes(metadata: pq.FileMetaData) -> float:
    """Estimate the memory that a row takes, from the first row group."""
    if not metadata.num_rows:
        return 1
    group = metadata.row_group(0)
    columns = (group.column(index) for index in range(group.num_columns))
    total = sum(max(8 * column.num_values, column.total_uncompressed_size) for column in columns)
    return float(total / max(group.num_rows, 1))


def write(file: IO[bytes], rows: Outgoing) -> None:
    # Floats seldom repeat, and trying a dictionary on them doubles the time.
    repeating = [field.name for field in rows.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(file, described(rows.schema), use_dictionary=repeating) as writer:
        for batch in rows.batches:
            writer.write_table(batch.cells)
