"""Saved models back into estimators."""

from dataclasses import asdict
from typing import Any

from covey.api.estimators.base import Clusterer
from covey.api.estimators.cfplus import CFPlus
from covey.api.estimators.snn import SNN
from covey.core.params import untimed
from covey.io.models import read_model
from covey.io.staging import StrPath

_ESTIMATORS: dict[str, type[Clusterer[Any]]] = {"cfplus": CFPlus, "snn": SNN}


def load(path: StrPath) -> Clusterer[Any]:
    """Return the fitted `CFPlus` or `SNN` that `save` or `covey cluster --save` wrote.

    `path` may be a URL such as s3://bucket/hot.covey. Loading runs no code from the file. A file
    that is cut, damaged, foreign or from a newer covey raises CoveyError.
    """
    saved = read_model(path)
    params = asdict(saved.model.params) | {"metric": untimed(saved.model.metric)}
    estimator = _ESTIMATORS[saved.method](**params)
    estimator._restore(saved)
    return estimator
