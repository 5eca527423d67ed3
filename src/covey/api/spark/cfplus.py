"""CFPlus as a pyspark.ml estimator."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import pandas as pd
import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from covey.api.spark.features import feature_splits, to_rows
from covey.api.spark.params import ClustererParams, param, respelling_errors
from covey.api.spark.saving import Savable, SavableModel, from_packet, to_packet
from covey.cfplus.job import fit as job
from covey.cfplus.model import CFPlusModel as LocalModel
from covey.cfplus.model import Microclusters
from covey.cfplus.params import CFPlusParams
from covey.core.arrays import Floats, Indices
from covey.core.metrics import unembed
from covey.core.model import State
from covey.core.table import Totals
from covey.engines.job import RoundCost
from covey.engines.plan import Plan
from covey.engines.rows import check_widths, even_blocks, predict_usable
from covey.engines.spark.engine import SparkEngine, SparkMail, task_threads

_BLOCK_VALUES = 1 << 19  # the JVM holds the other columns of a block's rows meanwhile


class _CFPlusParams(ClustererParams):
    _method = CFPlusParams

    threshold = param("threshold", 'the distance at which rows belong together, or "auto"')
    minClusterSize = param("minClusterSize", "clusters of fewer rows become noise")
    nClusters = param("nClusters", "how many clusters to ask for, if any number")
    branchingFactor = param("branchingFactor", "the most children of a node of the tree")
    leafSize = param("leafSize", "the most microclusters in a leaf of the tree")
    maxMicroclusters = param("maxMicroclusters", "the most microclusters in the model")
    numRegions = param("numRegions", "regions of space; by default eight for each reduce task")
    sampleSize = param("sampleSize", "points from which the centres of regions are picked")
    seed = param("seed", "the seed of that sample and those centres")


class CFPlus(_CFPlusParams, Estimator["CFPlusModel"], Savable):
    """CF+ERC on Spark. It takes the parameters of `covey.CFPlus` in camel case, by keyword.

    The features are the numeric columns `featuresCols`, or the array or Vector `featuresCol`.

    >>> CFPlus(threshold=1.0, featuresCols=["x", "y"]).fit(df).transform(df)  # doctest: +SKIP
    """

    def _fit(self, dataset: DataFrame) -> "CFPlusModel":
        params, plan = self._settings(CFPlusParams), self._settings(Plan)
        splits = feature_splits(dataset, self._features(dataset, params.metric))
        fitted = CFPlusModel()
        with respelling_errors():
            fitted.model, fitted._totals, fitted.costs = job.cluster(splits, params, plan)
        return self._copyValues(fitted)


class CFPlusModel(_CFPlusParams, Model, SavableModel):
    """Labelled microclusters. `transform` needs no shuffle, and so also takes a stream.

    The prediction is -1 for noise, and null for a row with a null or non-finite feature.
    """

    model: LocalModel  # its `predict` labels NumPy rows
    costs: Sequence[RoundCost] = ()  # of the fit's rounds; not saved
    _totals: Totals

    @property
    def numClusters(self) -> int:
        return self.model.n_clusters

    @property
    def clusterSizes(self) -> Indices:
        return self._totals.sizes.astype(int)

    @property
    def chosen(self) -> dict[str, Any]:
        """The threshold in use, which may have been automatic."""
        return self.model.chosen

    @property
    def microclusters(self) -> Microclusters:
        return self.model.microclusters

    def clusterCenters(self) -> Floats:
        return unembed(self._totals.means(), self.model.metric)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        features = self._features(dataset, self.model.metric)
        if len(features) > 1:
            check_widths([self.model.n_columns, len(features)])
        predict = _udf(job.for_sharing(self.model))
        return dataset.withColumn(self.getPredictionCol(), predict(*features))

    def _to_data(self, engine: SparkEngine) -> SparkMail:
        values, arrays = self.model.to_state()
        return engine.upload(to_packet("model", 0, State(values, arrays | self._totals._asdict())))

    def _from_data(self, engine: SparkEngine, data: SparkMail) -> None:
        state = from_packet(data.fetch()[0])
        self.model = LocalModel.from_state(state)
        self._totals = Totals(*(state.arrays[name] for name in Totals._fields))


def _udf(fitted: LocalModel) -> Callable[..., Column]:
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
