"""Find the features in a DataFrame, and turn their Arrow batches into rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import (
    ArrayType,
    DataType,
    DateType,
    NumericType,
    TimestampNTZType,
    TimestampType,
)

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.words import did_you_mean
from covey.engines.base import Splits
from covey.engines.spark.engine import SparkEngine
from covey.engines.spark.input import frame_splits
from covey.engines.spark.tasks import Batches


def feature_columns(frame: DataFrame, names: Sequence[str]) -> list[Column]:
    """Return the named columns as doubles, or a lone array or Vector as an array of doubles."""
    columns = []
    for name in names:
        column, kind = _find(frame, name)
        if isinstance(kind, NumericType | TimestampType):  # a time counts in seconds
            columns.append(column.cast("double"))
        elif isinstance(kind, DateType):
            columns.append(sql.unix_date(column) * 86_400.0)
        elif isinstance(kind, TimestampNTZType):  # as if in UTC, like NumPy's
            since = column - sql.expr("timestamp_ntz'1970-01-01'")
            columns.append(since.cast("decimal(24, 6)").cast("double"))
        elif len(names) == 1 and isinstance(kind, VectorUDT):
            columns.append(sql.when(column.isNotNull(), vector_to_array(column)))
        elif len(names) == 1 and _is_numeric_array(kind):
            columns.append(column.cast("array<double>"))
        else:
            raise CoveyError(
                f'The column "{name}" holds {kind.simpleString()}. Features must be columns '
                "of numbers or times, or one array of numbers, or one Vector."
            )
    return columns


def feature_splits(
    engine: SparkEngine, frame: DataFrame, columns: Sequence[Column], passes_again: bool
) -> Splits:
    """Return the features as the input of a job."""
    features = frame.select(*(column.alias(f"f{i}") for i, column in enumerate(columns)))
    return frame_splits(engine, features, _batches_to_rows, passes_again)


def to_rows(columns: Sequence[pa.Array], width: int | None = None) -> Floats:
    """Return feature columns as rows, with NaN for nulls.

    Arrays must all have `width` values, or with no `width` as many as each other.
    """
    if not pa.types.is_list(columns[0].type) and not pa.types.is_large_list(columns[0].type):
        return np.column_stack([column.to_numpy(zero_copy_only=False) for column in columns])
    (arrays,) = columns
    lengths = pc.unique(pc.list_value_length(arrays)).drop_null().to_pylist()
    lengths = sorted({*lengths, *([] if width is None else [width])})
    if len(lengths) > 1:
        raise CoveyError(
            f"The feature arrays differ in length: some have {lengths[0]} values and some "
            f"{lengths[-1]}. Pad them, or filter them by size()."
        )
    present = arrays.is_valid().to_numpy(zero_copy_only=False)
    rows = np.full((len(arrays), max(lengths, default=0)), np.nan)
    rows[present] = arrays.flatten().to_numpy(zero_copy_only=False).reshape(rows[present].shape)
    return rows


def _batches_to_rows(batches: Batches) -> Iterator[Floats]:
    for batch in batches:
        rows = to_rows(batch.columns)
        if rows.size:  # a batch of null arrays has no width
            yield rows


def _find(frame: DataFrame, name: str) -> tuple[Column, DataType]:
    """Look a name up as it is written, and failing that in any case, as Spark does."""
    found = [field for field in frame.schema if field.name == name] or [
        field for field in frame.schema if field.name.lower() == name.lower()
    ]
    if len(found) > 1:
        raise CoveyError(f'The DataFrame has {len(found)} columns named "{name}". Rename one.')
    if not found:
        raise CoveyError(
            f'The DataFrame has no column "{name}". {did_you_mean(name, frame.columns)} '
            "Name the features with featuresCols or featuresCol."
        )
    return sql.col("`" + found[0].name.replace("`", "``") + "`"), found[0].dataType


def _is_numeric_array(kind: DataType) -> bool:
    return isinstance(kind, ArrayType) and isinstance(kind.elementType, NumericType)
