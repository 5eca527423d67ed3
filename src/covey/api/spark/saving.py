"""Save and load through Spark, so that any path it can reach will do. Nothing is pickled.

Beside Spark's own `metadata`, a model has `data`: Parquet rows that each hold a piece of a packet.
"""

import io
import json
from collections.abc import Collection
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from pyspark.errors import AnalysisException
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
)

from covey.core.errors import CoveyError
from covey.core.model import State
from covey.engines.base import Packet
from covey.engines.spark.engine import SCHEMA, SparkEngine, SparkMail

VERSION = 1


class Savable(DefaultParamsWritable, DefaultParamsReadable[Any]):
    """An estimator, which is its parameters."""

    def write(self) -> DefaultParamsWriter:
        return _Writer(self)


class SavableModel(Savable):
    """A model, which also has data."""

    _files: Collection[str] = ()  # those of a saved model, if this one goes on reading them

    def write(self) -> DefaultParamsWriter:
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> DefaultParamsReader[Self]:
        return _ModelReader(cls)

    def _to_data(self, engine: SparkEngine) -> SparkMail:
        raise NotImplementedError

    def _from_data(self, engine: SparkEngine, data: SparkMail) -> None:
        raise NotImplementedError


def to_packet(kind: str, part: int, state: State) -> Packet:
    """Return values and arrays as a packet that holds an .npz archive."""
    values = json.dumps({"version": VERSION, **state.values}, default=np.generic.item).encode()
    arrays: dict[str, Any] = {"values": np.frombuffer(values, np.uint8), **state.arrays}
    np.savez(archive := io.BytesIO(), **arrays)
    return Packet(kind, part, part, 0, archive.getvalue())


def from_packet(packet: Packet) -> State:
    arrays = dict(np.load(io.BytesIO(packet.payload), allow_pickle=False))
    values = json.loads(arrays.pop("values").tobytes())
    if values.pop("version") != VERSION:
        raise CoveyError("a newer covey wrote it")
    return State(values, arrays)


class _Writer(DefaultParamsWriter):
    def __init__(self, instance: Any) -> None:
        super().__init__(instance)

    def _handleOverwrite(self, path: str) -> None:
        # Spark's own way needs a JVM beside the driver, which Connect lacks.
        self.sparkSession.range(0, numPartitions=1).write.mode("overwrite").parquet(path)


class _ModelWriter(_Writer):
    instance: Any

    def save(self, path: str) -> None:
        self._data = self.instance._to_data(SparkEngine(self.sparkSession)).frame
        if self.instance._files and self._reads_from(path):
            raise CoveyError(f"This model still reads its points from {path}. Save it elsewhere.")
        super().save(path)

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        self._data.write.parquet(f"{path}/data")

    def _reads_from(self, path: str) -> bool:
        try:
            there = self.sparkSession.read.schema(SCHEMA).parquet(f"{path}/data").inputFiles()
        except AnalysisException:  # nothing is there
            return False
        return not set(there).isdisjoint(self.instance._files)


class _ModelReader(DefaultParamsReader[Any]):
    def load(self, path: str) -> Any:
        model = super().load(path)
        if type(model).__name__ != self.cls.__name__:
            raise CoveyError(f"{path} holds {type(model).__name__}, not {self.cls.__name__}.")
        data = SparkMail(self.sparkSession.read.schema(SCHEMA).parquet(f"{path}/data"))
        try:
            model._from_data(SparkEngine(self.sparkSession), data)
        except (BadZipFile, LookupError, TypeError, ValueError) as error:
            raise CoveyError(f"The model at {path} cannot be loaded: {error}") from error
        return model
