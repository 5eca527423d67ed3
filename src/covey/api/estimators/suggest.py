"""The public way to see the clusters at finer and coarser scales."""

from typing import Any, Literal

import pandas as pd
from numpy.typing import ArrayLike

from covey.api.estimators.cfplus import CFPlus
from covey.api.estimators.geometry import points_of
from covey.api.estimators.snn import SNN
from covey.cfplus import suggest as cfplus
from covey.core.params import check_choice
from covey.report.scales import Suggestion
from covey.snn import suggest as snn

_METHODS: dict[str, tuple[Any, Any]] = {"cfplus": (CFPlus, cfplus.scales), "snn": (SNN, snn.scales)}


def suggest(X: ArrayLike, method: Literal["cfplus", "snn"] = "cfplus", **params: Any) -> Suggestion:
    """Cluster X at about nine scales, to help you pick a finer or a coarser view.

    Parameters
    ----------
    X : array, data frame or GeoDataFrame, of shape (rows, columns)
    method : "cfplus" or "snn"
        The first varies `threshold`, or `max_radius` if it is given, and the second `n_neighbors`.
    **params
        Any parameter of `CFPlus` or `SNN`, such as `metric="geo"`. Noise is counted before
        `assign_all`.

    Returns
    -------
    Suggestion
        `table` is a data frame with the parameters of each scale, `n_clusters`, `noise_share`,
        `largest_share`, `stability` (how well its clusters recur at the scales beside it, from 0
        to 1) and `chosen`. `chosen` holds the parameters that `fit` takes, and `plot()` draws it.
    """
    check_choice("method", method, _METHODS)
    kind, scales = _METHODS[method]
    estimator = kind(**params)
    if found := points_of(estimator, X, estimator.metric):
        rows, estimator.metric, names = found
        X = pd.DataFrame(rows, columns=names).dropna()
    with estimator._running():
        rows, checked = estimator._rows(X, reset=True), estimator._params()
        return Suggestion(scales(rows, checked), checked.metric)
