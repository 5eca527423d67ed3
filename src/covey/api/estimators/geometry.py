"""GeoPandas input: a CRS implies the geo metric, and a row with no geometry is skipped."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from covey.core.arrays import Floats, Mask
from covey.core.errors import CoveyError
from covey.core.inputs import as_numbers
from covey.core.params import Metric
from covey.io.frames import frame_points

SKIPPED = -2
"""The label of a row that has no geometry."""

Method = Callable[..., Any]


def fitting_geometry(fit: Method) -> Method:
    """Let `fit` or `partial_fit` take the points of a GeoDataFrame or GeoSeries."""

    @wraps(fit)
    def fit_points(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        is_first = fit.__name__ == "fit" or not hasattr(self, "n_features_in_")
        with self._fitting():
            if is_first:
                self._implied_metric = None
            if (found := points_of(self, X, self._implied_metric or self.metric)) is None:
                return fit(self, X, *arguments, **options)
            rows, metric, names = found
            if is_first:
                self._implied_metric, self._fitted_metric = metric, metric
            points, present = _present(self, rows, metric, names if is_first else self._columns)
            if arguments[1:]:
                arguments, options["sample_weight"] = arguments[:1], arguments[1]
            if np.shape(weights := options.get("sample_weight", 1)) == present.shape:
                options["sample_weight"] = as_numbers(weights, "sample_weight")[present]
            fit(self, points, *arguments, **options)
            if not present.all():
                _spread_results(self, present, has_table=fit.__name__ == "fit")
        return self

    return fit_points


def reading_geometry(method: Method) -> Method:
    """Let a fitted estimator's method take them. An array that it returns covers every row."""

    @wraps(method)
    def read_points(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        found = hasattr(self, "_fitted_metric") and points_of(self, X, self._fitted_metric)
        if not found:
            return method(self, X, *arguments, **options)
        points, present = _present(self, *found[:2], self._columns)
        result = method(self, points, *arguments, **options)
        return _spread(result, present) if isinstance(result, np.ndarray) else result

    return read_points


def points_of(estimator: Any, X: Any, metric: Metric) -> tuple[Floats, Metric, list[str]] | None:
    """Like `frame_points`, and with a `window` the frame's other column is the time."""
    found = frame_points(X, metric)
    if not found or getattr(estimator, "window", None) is None:
        return found
    others = [name for name in getattr(X, "columns", ()) if name != X.geometry.name]
    if len(others) != 1:
        raise CoveyError(
            f"With a window, X must hold the geometry and a time, but it has {len(others)} other "
            'columns. Select them, as in X[["geometry", "time"]].'
        )
    (rows, metric, names), time = found, others[0]
    seconds = as_numbers(X[time], f'the column "{time}"')
    return np.column_stack([rows, seconds]), metric, [*names, str(time)]


def _present(estimator: Any, rows: NDArray[Any], metric: str, names: list[str]) -> tuple[Any, Mask]:
    """Return the rows that have a point, under the model's names, and which ones they are."""
    if metric != estimator._fitted_metric:
        raise CoveyError(
            "X has a CRS, but the model was fitted on plain coordinates. Pass X.get_coordinates()."
        )
    present = ~np.isnan(rows).any(axis=1)
    is_named = len(names) == rows.shape[1]
    return pd.DataFrame(rows[present], columns=names if is_named else None), present


def _spread_results(estimator: Any, present: Mask, has_table: bool) -> None:
    positions = np.flatnonzero(present)
    estimator.labels_ = _spread(estimator.labels_, present)
    if hasattr(estimator, "core_sample_indices_"):
        estimator.core_sample_indices_ = positions[estimator.core_sample_indices_]
    if has_table:
        estimator.table_ = estimator.table_.among(positions)


def _spread(values: NDArray[Any], present: Mask) -> NDArray[Any]:
    spread = np.full(len(present), SKIPPED if values.dtype.kind == "i" else np.nan, values.dtype)
    spread[present] = values
    return spread
