"""What the fitted models of both methods share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import pandas as pd
import pyarrow as pa
from pyspark import ml
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from covey.api.spark.features import to_rows
from covey.api.spark.params import ClustererParams, in_spark_spelling
from covey.api.spark.saving import SavableModel
from covey.core.model import Model
from covey.engines.job import RoundCost
from covey.engines.rows import check_widths, even_blocks, predict_usable
from covey.engines.spark.tasks import task_threads

_BLOCK_VALUES = 1 << 19  # the JVM holds the other columns of a block's rows meanwhile


class ClustererModel(ClustererParams, ml.Model, SavableModel):
    """The prediction is -1 for noise, and null for a row with a null or non-finite feature."""

    model: Any
    costs: Sequence[RoundCost] = ()  # of the fit's rounds; not saved

    @property
    def numClusters(self) -> int:
        return int(self.model.n_clusters)

    @property
    def chosen(self) -> dict[str, Any]:
        """The values in use of the parameters that can be automatic."""
        return {in_spark_spelling(name): value for name, value in self.model.chosen.items()}

    def _fitted_features(self, dataset: DataFrame) -> list[Column]:
        features = self._features(dataset, self.model.params.metric)
        if len(features) > 1:
            check_widths([self.model.n_columns, len(features)])
        return features

    def _predicted(self, dataset: DataFrame, model: Model) -> DataFrame:
        """Label rows where they are, by a model that is sent to every task."""
        features = self._fitted_features(dataset)
        return dataset.withColumn(self.getPredictionCol(), _udf(model)(*features))


def _udf(fitted: Model) -> Callable[..., Column]:
    """Return a function of the feature columns alone, so that the others never leave the JVM."""

    def predict(batches: Iterator[tuple[pa.Array, ...]]) -> Iterator[pa.Array]:
        # Spark's batches are small, and labelling is faster the more rows share a grid cell.
        arrays = (to_rows(_columns(batch), fitted.n_columns) for batch in batches)
        for rows in even_blocks(arrays, _BLOCK_VALUES, fitted.n_columns):
            with task_threads():
                labels, usable = predict_usable(fitted, rows)
            yield pa.array(labels, mask=~usable)

    def predict_series(batches: Iterator[tuple[pd.Series, ...]]) -> Iterator[pd.Series]:
        arrays = (tuple(map(_to_arrow, _columns(batch))) for batch in batches)
        return (labels.to_pandas() for labels in predict(arrays))

    udfs: Any = sql  # which has arrow_udf from Spark 4.1
    has_arrow = hasattr(udfs, "arrow_udf")
    udf = udfs.arrow_udf(predict, "int") if has_arrow else udfs.pandas_udf(predict_series, "int")
    return cast(Callable[..., Column], udf)


def _columns(batch: Any) -> tuple[Any, ...]:
    return batch if isinstance(batch, tuple) else (batch,)  # a lone column comes bare


def _to_arrow(column: pd.Series) -> pa.Array:
    return pa.array(column, pa.list_(pa.float64()) if column.dtype == object else pa.float64())
