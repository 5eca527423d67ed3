"""The public way to see the clusters at finer and coarser scales."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from covey.api.estimators.cfplus import CFPlus
from covey.api.estimators.snn import SNN
from covey.cfplus import suggest as cfplus
from covey.core.params import check_choice
from covey.io.frames import frame_points
from covey.report.scales import Suggestion
from covey.snn import suggest as snn

_METHODS: dict[str, tuple[Any, Any]] = {"cfplus": (CFPlus, cfplus.scales), "snn": (SNN, snn.scales)}


def suggest(X: ArrayLike, method: Literal["cfplus", "snn"] = "cfplus", **params: Any) -> Suggestion:
    """Cluster X at about nine scales, to help you pick a finer or a coarser view.

    Parameters
    ----------
    X : array or data frame of shape (rows, columns)
    method : "cfplus" or "snn"
        The first varies `threshold`, and the second `n_neighbors`.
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
    if found := frame_points(X, params.get("metric", "euclidean")):
        rows, params["metric"], _ = found
        X = rows[~np.isnan(rows).any(axis=1)]
    estimator = kind(**params)
    with estimator._running():
        rows, checked = estimator._rows(X, reset=True), estimator._params()
        return Suggestion(scales(rows, checked), checked.metric)
