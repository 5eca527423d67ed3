"""The parameters of the Spark estimators: those of the methods, in Spark's spelling."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import Field, fields
from typing import Any, Self

import numpy as np
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasFeaturesCol, HasPredictionCol
from pyspark.sql import Column, DataFrame

from covey.api.spark.features import feature_columns, feature_splits
from covey.core.columns import in_axis_order
from covey.core.errors import CoveyError
from covey.core.metrics import dimensions
from covey.core.words import did_you_mean
from covey.engines.base import Splits
from covey.engines.plan import Plan, engine_settings
from covey.engines.spark.engine import SparkEngine


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value  # as it is saved in JSON


class ClustererParams(HasFeaturesCol, HasPredictionCol):
    """What the estimators and their models share. Each parameter has `getName` and `setName`."""

    featuresCols = Param(
        Params._dummy(),
        "featuresCols",
        "numeric columns to cluster, in place of featuresCol",
        TypeConverters.toListString,
    )
    workDir = Param(
        Params._dummy(),
        "workDir",
        "a folder for what one round leaves for the next, in place of the executors' disks",
        TypeConverters.toString,
    )

    _method: Any  # the dataclass of the method's parameters, each of which becomes one of Spark's
    _planned: tuple[str, ...] = ()  # the fields of `Plan` that its job uses
    _fields: tuple[Field[Any], ...] = ()
    _axes: Sequence[str] = ()  # geo columns whose order is settled, whatever their names say

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(**{_spark_name(field.name): field.default for field in self._fields})
        self._setDefault(workDir=None)
        self.setParams(**params)

    def __init_subclass__(cls) -> None:
        if "_method" in vars(cls):
            planned = (field for field in fields(Plan) if field.name in cls._planned)
            cls._fields = (*fields(cls._method), *planned)
            for field in cls._fields:
                name, doc = _spark_name(field.name), field.metadata.get("help", field.name)
                setattr(cls, name, Param(Params._dummy(), name, in_spark_spelling(doc), _plain))
        for name in dir(cls):
            if isinstance(getattr(cls, name, None), Param):
                title = name[0].upper() + name[1:]
                setattr(cls, f"get{title}", lambda self, name=name: self.getOrDefault(name))
                setattr(cls, f"set{title}", lambda self, to, name=name: self._set(**{name: to}))

    def setParams(self, **params: Any) -> Self:
        """Set parameters by name."""
        known = [each.name for each in self.params]
        for name in params.keys() - known:
            hint = did_you_mean(name, known)
            raise TypeError(f"{type(self).__name__} has no parameter {name}. {hint}")
        return self._set(**params)

    def _settings(self) -> tuple[Any, Plan]:
        """Return the method's parameters and the plan, whose complaints take Spark's spelling."""
        given = {field.name: self.getOrDefault(_spark_name(field.name)) for field in self._fields}
        with respelling_errors():
            return engine_settings(self._method, given)

    def _splits(
        self, frame: DataFrame, features: list[Column], passes_again: bool = True
    ) -> Splits:
        engine = SparkEngine(frame.sparkSession, self.getOrDefault("workDir"))
        return feature_splits(engine, frame, features, passes_again)

    def _features(self, frame: DataFrame, metric: Any) -> list[Column]:
        """Return the feature columns, having checked that there is room for the prediction."""
        if self.getPredictionCol().lower() in map(str.lower, frame.columns):
            raise CoveyError(
                f'The DataFrame already has a column "{self.getPredictionCol()}". '
                "Drop it, or set predictionCol to another name."
            )
        names = self.getOrDefault("featuresCols") if self.isSet("featuresCols") else None
        if names is not None and (self.isSet("featuresCol") or not names):
            raise CoveyError("Name the features either by featuresCol or by a list featuresCols.")
        if metric == "geo" and names and len(names) > 1:
            dimensions(len(names), metric)
            names = self._axes if set(names) == set(self._axes) else in_axis_order(names)
        return feature_columns(frame, names or [self.getFeaturesCol()])


@contextmanager
def respelling_errors() -> Iterator[None]:
    """Let a complaint from this block name parameters as Spark does."""
    try:
        yield
    except CoveyError as error:
        raise CoveyError(in_spark_spelling(str(error))) from None


def in_spark_spelling(message: str) -> str:
    """Respell the parameters that a message names."""
    return re.sub(
        r"\b[a-z]+(_[a-z]+)+\b|^(partitions|regions)", lambda m: _spark_name(m[0]), message
    )


def _spark_name(name: str) -> str:
    if name in ("partitions", "regions"):
        return f"num{name.title()}"
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)
