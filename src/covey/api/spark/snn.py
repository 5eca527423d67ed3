"""SNN as a pyspark.ml estimator."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from covey.api.spark.features import feature_splits
from covey.api.spark.params import ClustererParams, in_spark_spelling, param, respelling_errors
from covey.api.spark.saving import Savable, SavableModel, from_packet, to_packet
from covey.core.arrays import Indices
from covey.core.model import State
from covey.engines.base import Packet
from covey.engines.job import Inbox, Job, RoundCost, pack
from covey.engines.plan import Plan
from covey.engines.rows import check_widths
from covey.engines.spark.engine import Batches, SparkEngine, SparkMail, SparkRound
from covey.jit.threads import spans
from covey.snn.job import fit as job
from covey.snn.job.cells import Cells
from covey.snn.job.model import CellModel, CellPoints, Labelled
from covey.snn.job.nearest import Fitted, Opener
from covey.snn.params import Chosen, SNNParams

_BATCH_VALUES = 1 << 17
_LABEL = "_covey_label"


class _SNNParams(ClustererParams):
    _method = SNNParams

    nNeighbors = param("nNeighbors", 'the length of each list of neighbours, or "auto"')
    minShared = param("minShared", 'the shared neighbours that make a link strong, or "auto"')
    minDensity = param("minDensity", 'the density that makes a point core, or "auto"')
    density = param("density", '"count" of strong links, or "sum" of similarities')


class SNN(_SNNParams, Estimator["SNNModel"], Savable):
    """SNN on Spark, with the labels of `covey.SNN`. It takes its parameters in camel case.

    The features are the numeric columns `featuresCols`, or the array or Vector `featuresCol`.

    >>> SNN(nNeighbors=30, featuresCol="features").fit(df).transform(df)  # doctest: +SKIP
    """

    def _fit(self, dataset: DataFrame) -> "SNNModel":
        params, plan = self._settings(SNNParams), self._settings(Plan)
        splits = feature_splits(dataset, self._features(dataset, params.metric))
        fitted = SNNModel()
        with respelling_errors():
            fitted.model, fitted.costs = job.cluster(splits, params, plan)
        return self._copyValues(fitted)


class SNNModel(_SNNParams, Model, SavableModel):
    """The fitted points, which stay on the executors' disks until `unpersist`.

    The prediction is -1 for noise, and null for a row with a null or non-finite feature.
    `transform` joins labels to rows by their features, so it does not keep the rows' order.
    """

    model: CellModel
    costs: Sequence[RoundCost] = ()  # of the fit's rounds; not saved

    @property
    def numClusters(self) -> int:
        return self.model.n_clusters

    @property
    def clusterSizes(self) -> Indices:
        return self.model.sizes

    @property
    def chosen(self) -> dict[str, Any]:
        """The values in use of the parameters that can be automatic."""
        return {in_spark_spelling(name): value for name, value in self.model.chosen.items()}

    def unpersist(self) -> Self:
        """Free the fitted points. An action that still needs them computes them again."""
        self.model.points.mail.release()
        return self

    def _transform(self, dataset: DataFrame) -> DataFrame:
        features = self._features(dataset, self.model.params.metric)
        if len(features) > 1:
            check_widths([self.model.n_columns, len(features)])
        splits = feature_splits(dataset, features, passes_again=False)
        with Job(splits.engine) as rounds:
            labelled = cast(SparkRound, self.model.label_distinct(rounds, splits))
        return _join_labels(dataset, features, labelled, self.getPredictionCol())

    def _to_data(self, engine: SparkEngine) -> SparkMail:
        model, fitted = self.model, cast(SparkMail, self.model.points.blocks)
        cells = engine.exchange(
            partial(_archive_cell, model.points.open), model.cells.size, [fitted]
        )
        values = {
            "params": asdict(model.params),
            "chosen": model.chosen,
            "n_columns": model.n_columns,
            "cells": model.cells,
            "fitted_cells": fitted.frame.where("piece = 0").count(),
        }
        head = engine.upload(to_packet("model", 0, State(values, {"sizes": model.sizes})))
        return SparkMail(head.frame.union(cells.frame))

    def _from_data(self, engine: SparkEngine, data: SparkMail) -> None:
        values, arrays = from_packet(data.only(["model"]).fetch()[0])
        cells = Cells.from_lists(values["cells"])
        if data.frame.where("kind = 'cell' and piece = 0").count() != values["fitted_cells"]:
            raise ValueError("some of its files are missing")
        fitted = engine.exchange(_restore_cell, cells.size, [data.only(["cell"])])
        fitted.hold()
        params, chosen = SNNParams(**values["params"]), Chosen(**values["chosen"])
        points = CellPoints(fitted)
        self.model = CellModel(params, chosen, values["n_columns"], arrays["sizes"], cells, points)
        self._files = data.frame.inputFiles()


def _join_labels(
    dataset: DataFrame, features: list[Column], labelled: SparkRound, name: str
) -> DataFrame:
    """Join by coordinates, as Spark's row ids can change when a frame is computed again."""
    keys = [f"_covey_key_{place}" for place in range(len(features))]
    kind = dataset.select(features[0]).dtypes[0][1]
    schema = ", ".join([*(f"{key} {kind}" for key in keys), f"{_LABEL} int"])
    labels = labelled.table(partial(_label_table, keys, kind != "double"), schema)
    # Spark joins fastest on one number, and would add any equality to the key.
    pairs = zip(features, map(sql.col, keys), strict=True)
    matched = [sql.xxhash64(*features) == sql.xxhash64(*keys)]
    matched += [(feature <= key) & (feature >= key) for feature, key in pairs]
    joined = dataset.join(labels.hint("shuffle_hash"), matched, "left")
    return joined.drop(*keys).withColumnRenamed(_LABEL, name)


def _label_table(keys: list[str], as_array: bool, packet: Packet) -> Batches:
    for rows, labels in Inbox([packet]).all(Labelled):
        width = rows.shape[1]
        for span in spans(len(rows), _BATCH_VALUES // width + 1):
            if as_array:
                offsets = np.arange(0, rows[span].size + 1, width, dtype=np.int32)
                columns = [pa.ListArray.from_arrays(offsets, rows[span].ravel())]
            else:
                columns = list(rows[span].T.copy())
            yield pa.record_batch([*columns, labels[span]], names=[*keys, _LABEL])


def _archive_cell(open_cell: Opener, cell: int, packets: Iterable[Packet]) -> Iterator[Packet]:
    yield to_packet(
        "cell", cell, State({}, cast(Fitted, open_cell(cell, Inbox(packets)))._asdict())
    )


def _restore_cell(cell: int, packets: Iterable[Packet]) -> Iterator[Packet]:
    for packet in packets:
        yield pack(cell, Fitted(**from_packet(packet).arrays), cell)
