"""Save and load through Spark, so that any path it can reach will do. Nothing is pickled.

Beside Spark's own `metadata`, a model has `data`: Parquet rows that each hold a piece of a packet.
"""

import io
import itertools
import json
from collections.abc import Collection
from posixpath import dirname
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
from pyspark.sql import DataFrame, SparkSession

from covey.core.errors import CoveyError
from covey.core.model import State
from covey.engines.base import Packet
from covey.engines.spark.engine import SparkEngine, SparkMail, empty_folder
from covey.engines.spark.tasks import PIECE_BYTES, SCHEMA

VERSION = 2
_FETCHED_PIECES = 2048


class Savable(DefaultParamsWritable, DefaultParamsReadable[Any]):
    """An estimator, which is its parameters."""

    def write(self) -> DefaultParamsWriter:
        return _Writer(self)


class SavableModel(Savable):
    """A model, which also has data."""

    # A loaded model may go on reading its files. It then saves from a copy, as a pipeline that is
    # saved over itself deletes them before any of its stages can object.
    _files: Collection[str] = ()
    _spare: SparkMail | None = None

    def write(self) -> DefaultParamsWriter:
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> DefaultParamsReader[Self]:
        return _ModelReader(cls)

    def _to_data(self, engine: SparkEngine) -> tuple[State, SparkMail | None]:
        """Return what the driver holds of the model, and the rest."""
        raise NotImplementedError

    def _from_data(self, state: State, data: SparkMail) -> None:
        raise NotImplementedError


def to_packet(kind: str, part: int, state: State) -> Packet:
    """Return values and arrays as a packet that holds an .npz archive."""
    values = json.dumps({**state.values, "version": VERSION}, default=np.generic.item).encode()
    arrays: dict[str, Any] = {"values": np.frombuffer(values, np.uint8), **state.arrays}
    np.savez(archive := io.BytesIO(), **arrays)
    return Packet(kind, part, part, 0, archive.getvalue())


def from_packet(packet: Packet) -> State:
    arrays = dict(np.load(io.BytesIO(packet.payload), allow_pickle=False))
    values = json.loads(arrays.pop("values").tobytes())
    if values["version"] > VERSION:
        raise CoveyError("a newer covey wrote it")
    return State(values, arrays)


class _Writer(DefaultParamsWriter):
    def __init__(self, instance: Any) -> None:
        super().__init__(instance)

    def _handleOverwrite(self, path: str) -> None:
        # Spark's own way needs a JVM beside the driver, which Connect lacks.
        empty_folder(self.sparkSession, path)


class _ModelWriter(_Writer):
    instance: Any

    def save(self, path: str) -> None:
        engine = SparkEngine(self.sparkSession)
        (values, arrays), rest = self.instance._to_data(engine)
        head = to_packet("model", 0, State(values | {"axes": list(self.instance._axes)}, arrays))
        self._data = engine.upload(head).frame
        if rest:
            self._data = self._data.union(rest.frame)
        super().save(path)
        if self._is_source(path):
            self.instance.unpersist()
            _load_data(self.instance, self.sparkSession, path)

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        self._data.write.parquet(f"{path}/data")

    def _is_source(self, path: str) -> bool:
        """Whether the model reads from the folder that is now at this path."""
        if not self.instance._files:
            return False
        try:
            there = _read_data(self.sparkSession, path).inputFiles()
        except AnalysisException:  # nothing is there
            return False
        return not set(map(dirname, there)).isdisjoint(map(dirname, self.instance._files))


class _ModelReader(DefaultParamsReader[Any]):
    def load(self, path: str) -> Any:
        model = super().load(path)
        if type(model).__name__ != self.cls.__name__:
            raise CoveyError(f"{path} holds {type(model).__name__}, not {self.cls.__name__}.")
        try:
            _load_data(model, self.sparkSession, path)
        except (BadZipFile, LookupError, TypeError, ValueError) as error:
            raise CoveyError(f"The model at {path} cannot be loaded: {error}") from error
        return model


def _read_data(session: SparkSession, path: str) -> DataFrame:
    return session.read.schema(SCHEMA).parquet(f"{path}/data")


def _fetch_head(data: SparkMail) -> Packet:
    """Return the driver's part of a model, a stretch at a time so that the JVM never holds it."""
    head, payload = data.only(["model"]).frame, b""
    for first in itertools.count(step=_FETCHED_PIECES):
        stretch = head.where(f"piece between {first} and {first + _FETCHED_PIECES - 1}")
        payload += b"".join(each.payload for each in SparkMail(data.engine, stretch).fetch())
        if len(payload) < (first + _FETCHED_PIECES) * PIECE_BYTES:
            break
    if not payload:
        raise ValueError("some of its files are missing")
    return Packet("model", 0, 0, 0, payload)


def _load_data(model: Any, session: SparkSession, path: str) -> None:
    data = SparkMail(SparkEngine(session, model.getWorkDir()), _read_data(session, path))
    state = from_packet(_fetch_head(data))
    # Format 1 took geo columns in the order given, x before y too.
    given = model.getFeaturesCols() if model.isSet("featuresCols") else ()
    model._axes = state.values.get("axes", given)
    model._from_data(state, data)
