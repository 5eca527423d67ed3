"""The parameters of the Spark estimators: those of the methods, in Spark's spelling."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Self, TypeVar

import numpy as np
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasFeaturesCol, HasPredictionCol
from pyspark.sql import Column, DataFrame

from covey.api.spark.features import feature_columns
from covey.core.columns import check_axis_order
from covey.core.errors import CoveyError
from covey.core.metrics import dimensions
from covey.core.words import did_you_mean
from covey.engines.plan import Plan

Settings = TypeVar("Settings")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value  # as it is saved in JSON


def param(name: str, doc: str) -> Param[Any]:
    """Declare a parameter. The method's own dataclass checks its value."""
    return Param(Params._dummy(), name, doc, _plain)


class ClustererParams(HasFeaturesCol, HasPredictionCol):
    """What the estimators and their models share. Each parameter has `getName` and `setName`."""

    featuresCols = Param(
        Params._dummy(),
        "featuresCols",
        "numeric columns to cluster, in place of featuresCol",
        TypeConverters.toListString,
    )
    metric = param("metric", '"euclidean", "cosine", or "geo" for latitude then longitude')
    assignAll = param("assignAll", "whether noise goes to the nearest cluster")
    valley = param("valley", "how deep a dip in density separates two clusters; 0 for none")
    numPartitions = param("numPartitions", "tasks after the exchange; by default from the size")

    _method: Any  # the dataclass of the method's parameters

    def __init__(self, **params: Any) -> None:
        super().__init__()
        for kind in (self._method, Plan):
            defaults = {_spark_name(field.name): field.default for field in fields(kind)}
            self._setDefault(**{name: defaults[name] for name in defaults if self.hasParam(name)})
        self.setParams(**params)

    def __init_subclass__(cls) -> None:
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

    def _settings(self, kind: type[Settings]) -> Settings:
        """Return the parameters as a dataclass, whose complaints take Spark's spelling."""
        names = {field.name: _spark_name(field.name) for field in fields(kind)}  # type: ignore[arg-type]
        given = {own: self.getOrDefault(name) for own, name in names.items() if self.hasParam(name)}
        with respelling_errors():
            return kind(**given)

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
            check_axis_order(names)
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
