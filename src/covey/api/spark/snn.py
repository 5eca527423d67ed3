"""SNN as a pyspark.ml estimator."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Self, cast

import numpy as np
import pyarrow as pa
from pyspark.ml import Estimator
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from covey.api.resident import gathered_if_small
from covey.api.spark.model import ClustererModel
from covey.api.spark.params import ClustererParams, respelling_errors
from covey.api.spark.saving import Savable, from_packet, to_packet
from covey.core.arrays import Indices
from covey.core.model import State
from covey.engines.base import Engine, Packet
from covey.engines.job import Inbox, Job, pack
from covey.engines.spark.engine import SparkEngine, SparkMail, SparkRound
from covey.engines.spark.tasks import Batches
from covey.hierarchy.model import saved_tree, tree_state
from covey.jit.threads import spans
from covey.snn.job import fit as job
from covey.snn.job.cells import Cells
from covey.snn.job.model import CellModel, CellPoints, Labelled
from covey.snn.job.nearest import Fitted, Opener
from covey.snn.model import SNNModel as LocalModel
from covey.snn.params import Chosen, SNNParams
from covey.snn.wide.routes import Routes

_BATCH_VALUES = 1 << 17
_LABEL = "_covey_label"


class _SNNParams(ClustererParams):
    _method = SNNParams
    _planned = ("partitions",)


class SNN(_SNNParams, Estimator["SNNModel"], Savable):
    """SNN on Spark, with the labels of `covey.SNN`. It takes its parameters in camel case.

    The features are the numeric columns `featuresCols`, or the array or Vector `featuresCol`.

    >>> SNN(nNeighbors=30, featuresCol="features").fit(df).transform(df)  # doctest: +SKIP
    """

    def _fit(self, dataset: DataFrame) -> "SNNModel":
        params, plan = self._settings()
        splits = self._splits(dataset, self._features(dataset, params.metric))
        fitted = SNNModel()
        with respelling_errors():
            cells, fitted.costs = job.cluster(splits, params, plan)
        fitted._adopt(cells, splits.engine)
        return self._copyValues(fitted)


class SNNModel(_SNNParams, ClustererModel):
    """The fitted points, each with its label.

    The prediction is -1 for noise, and null for a row with a null or non-finite feature. A model
    that is too large to send to every task stays on the executors' disks until `unpersist`, and its
    `transform` joins labels to rows by their features, which does not keep the rows' order.
    """

    model: LocalModel | CellModel
    _sizes: Indices

    @property
    def clusterSizes(self) -> Indices:
        return self._sizes

    def unpersist(self) -> Self:
        """Free the points on the executors. An action that needs them computes them again."""
        if isinstance(self.model, CellModel):
            self.model.points.mail.release()
        return self

    def _adopt(self, cells: CellModel, engine: Engine) -> None:
        self.model, self._sizes = gathered_if_small(cells, engine), cells.sizes

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if isinstance(self.model, LocalModel):
            return self._predicted(dataset, self.model)
        features = self._fitted_features(dataset)
        splits = self._splits(dataset, features, passes_again=False)
        with Job(splits.engine) as rounds:
            labelled = cast(SparkRound, self.model.label_distinct(rounds, splits))
        return _join_labels(dataset, features, labelled, self.getPredictionCol())

    def _to_data(self, engine: SparkEngine) -> tuple[State, SparkMail | None]:
        model, sizes = self.model, {"sizes": self._sizes}
        if isinstance(model, LocalModel):
            values, arrays = model.to_state()
            return State(values, arrays | sizes), None
        cells = self._spare or engine.exchange(
            partial(_archive_cell, model.points.open), model.cells.size, [model.points.blocks]
        )
        counted = self._spare or cast(SparkMail, model.points.blocks)
        values = {
            "params": asdict(model.params),
            "chosen": model.chosen,
            "n_columns": model.n_columns,
            "cells": model.cells if isinstance(model.cells, Cells) else None,
            "fitted_cells": counted.count(),
        }
        tree = tree_state(np.empty(0, np.int32), model.hierarchy)
        routes = model.cells.to_state() if isinstance(model.cells, Routes) else State({}, {})
        return State(
            values | tree.values | routes.values, sizes | tree.arrays | routes.arrays
        ), cells

    def _from_data(self, state: State, data: SparkMail) -> None:
        values, arrays = state
        if "cells" not in values:
            self.model, self._sizes = LocalModel.from_state(state), arrays["sizes"]
            return
        cells = (
            Routes.from_state(state) if "routes" in values else Cells.from_lists(values["cells"])
        )
        archived = data.only(["cell"])
        if archived.count() != values["fitted_cells"]:
            raise ValueError("some of its files are missing")
        fitted = data.engine.exchange(_restore_cell, cells.size, [archived])
        fitted.hold()
        params, chosen = SNNParams(**values["params"]), Chosen(**values["chosen"])
        points = CellPoints(fitted)
        model = CellModel(params, chosen, values["n_columns"], saved_tree(state), cells, points)
        self._adopt(model, data.engine)
        if self.model is model:
            self._files, self._spare = data.frame.inputFiles(), archived.detached()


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
        arrays = from_packet(packet).arrays  # in format 1 each cluster is a leaf
        yield pack(cell, Fitted(**{"leaves": arrays["labels"]} | arrays), cell)
