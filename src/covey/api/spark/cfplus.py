"""CFPlus as a pyspark.ml estimator."""

from dataclasses import replace

import numpy as np
from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from covey.api.spark.model import ClustererModel
from covey.api.spark.params import ClustererParams, respelling_errors
from covey.api.spark.saving import Savable
from covey.cfplus.job import fit as job
from covey.cfplus.model import CFPlusModel as LocalModel
from covey.cfplus.model import Microclusters
from covey.cfplus.params import CFPlusParams
from covey.core.arrays import Floats, Indices
from covey.core.metrics import unembed
from covey.core.model import State
from covey.core.params import Metric
from covey.core.table import Totals
from covey.core.units import asks_metres, implied_metric
from covey.engines.spark.engine import SparkEngine, SparkMail


class _CFPlusParams(ClustererParams):
    _method = CFPlusParams
    _planned = ("partitions", "regions", "sample_size", "seed")


class CFPlus(_CFPlusParams, Estimator["CFPlusModel"], Savable):
    """CF+ERC on Spark. It takes the parameters of `covey.CFPlus` in camel case, by keyword.

    The features are the numeric columns `featuresCols`, or the array or Vector `featuresCol`.

    >>> CFPlus(threshold=1.0, featuresCols=["x", "y"]).fit(df).transform(df)  # doctest: +SKIP
    """

    def _fit(self, dataset: DataFrame) -> "CFPlusModel":
        params, plan = self._settings()
        params = replace(params, metric=self._implied_metric(dataset))
        splits = self._splits(dataset, self._features(dataset, params.metric))
        fitted = CFPlusModel()
        with respelling_errors():
            fitted.model, fitted._totals, fitted.costs = job.cluster(splits, params, plan)
        return self._copyValues(fitted)

    def _implied_metric(self, dataset: DataFrame) -> Metric:
        given = {
            "metric": self.getOrDefault("metric"),
            "threshold": self.getOrDefault("threshold"),
            "max_radius": self.getOrDefault("maxRadius"),
        }
        names = self.getOrDefault("featuresCols") if self.isSet("featuresCols") else []
        width = len(names)
        if width < 2 and asks_metres(given):  # only a row tells the width of an array
            first = (
                dataset.select(self._features(dataset, "euclidean")[0].alias("f")).dropna().first()
            )
            width = np.size(first[0]) if first else 2
        return implied_metric(given, width, names)


class CFPlusModel(_CFPlusParams, ClustererModel):
    """Labelled microclusters. `transform` needs no shuffle, and so also takes a stream.

    The prediction is -1 for noise, and null for a row with a null or non-finite feature.
    """

    model: LocalModel  # its `predict` labels NumPy rows
    _totals: Totals

    @property
    def clusterSizes(self) -> Indices:
        return self._totals.sizes.astype(int)

    @property
    def microclusters(self) -> Microclusters:
        return self.model.microclusters

    def clusterCenters(self) -> Floats:
        return unembed(self._totals.means(), self.model.metric)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return self._predicted(dataset, job.for_sharing(self.model))

    def _to_data(self, engine: SparkEngine) -> tuple[State, None]:
        values, arrays = self.model.to_state()
        return State(values, arrays | self._totals._asdict()), None

    def _from_data(self, state: State, data: SparkMail) -> None:
        self.model = LocalModel.from_state(state)
        self._totals = Totals(*(state.arrays[name] for name in Totals._fields))
