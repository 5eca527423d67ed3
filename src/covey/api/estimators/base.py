"""What the two estimators share: reading input, threads, the table of clusters, saving, plots."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, TypeGuard, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.core.arrays import Rows
from covey.core.columns import check_axis_order, column_names
from covey.core.params import Metric, checked_jobs
from covey.core.scaling import Scaling
from covey.core.table import ClusterTable
from covey.io.models import Saved, write_model
from covey.io.staging import Staging, StrPath
from covey.jit.progress import show_progress
from covey.jit.threads import use_threads
from covey.report.clusters import table_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Params = TypeVar("Params")


class Clusterer(ClusterMixin, BaseEstimator, Generic[Params]):  # type: ignore[misc]
    """The base of `CFPlus` and `SNN`."""

    metric: Metric
    n_jobs: int | None
    verbose: bool
    n_features_in_: int
    table_: ClusterTable | None
    _kind: type[Params]  # the method's parameters, which are also the estimator's
    _scaling: Scaling | None = None  # only in a model from `covey cluster --scale`

    def save(self, path: StrPath) -> None:
        """Write the fitted model to one file, for `covey.load` and `covey predict`.

        The file appears whole or not at all. Like the model, it can hold rows of the data.
        """
        check_is_fitted(self)
        with Staging([path]) as staging, staging.open(path) as file:
            write_model(file, self._saved())

    def plot(
        self, X: ArrayLike, path: StrPath | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw rows in the colours of their predicted clusters, as `covey.plot` does."""
        from covey.report.picture import plot

        return plot(X, self.predict(X), path, metric=self.metric, ax=ax)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with use_threads(checked_jobs(self.n_jobs)), show_progress(bool(self.verbose)):
            yield

    def _rows(self, X: ArrayLike, reset: bool) -> Rows:
        """Return X as a matrix, uncopied where it can be. `embed` checks the values later."""
        if self.metric == "geo":
            check_axis_order(column_names(X))
        unnamed = not hasattr(self, "feature_names_in_")
        if _is_plain(X) and unnamed and (reset or X.shape[1] == self.n_features_in_):
            rows = X  # on few rows, scikit-learn's checks would be most of the time
            self.n_features_in_ = X.shape[1]
        else:
            rows = validate_data(self, X, reset=reset, ensure_all_finite=False)
        if reset and self._scaling is not None:
            self._scaling = None
        return rows if self._scaling is None else self._scaling.apply(rows)

    @property
    def clusters_(self) -> pd.DataFrame:
        """A row for each cluster: its size, centre, radius and representative row."""
        if (table := self.table_) is None:
            raise AttributeError("This model was saved without its table of clusters.")
        unnamed = ["lat", "lon"] if self.metric == "geo" else range(table.centers.shape[1])
        names = getattr(self, "feature_names_in_", unnamed)
        table = self._scaling.undo_table(table) if self._scaling else table
        return pd.DataFrame(table_columns(table, names))

    def _params(self) -> Params:
        return self._kind(**{name: getattr(self, name) for name in self._kind.__annotations__})

    def _adopt(self, model: Any) -> None:
        """Set the fitted attributes that follow from the model."""
        raise NotImplementedError

    def _restore(self, saved: Saved) -> None:
        self._adopt(saved.model)
        self.n_features_in_, self._scaling = saved.model.n_columns, saved.scaling
        if saved.columns:
            self.feature_names_in_ = np.array(saved.columns, object)
        if saved.labels is not None:
            self.labels_ = saved.labels
        if saved.core is not None:
            self.core_sample_indices_ = np.flatnonzero(saved.core)
        self.table_ = saved.table

    def _saved(self) -> Saved:
        names, labels = getattr(self, "feature_names_in_", None), getattr(self, "labels_", None)
        core = None
        if labels is not None and hasattr(self, "core_sample_indices_"):
            core = np.zeros(len(labels), bool)
            core[self.core_sample_indices_] = True
        columns = None if names is None else list(names)
        return Saved(self.model_, columns, labels, core, self.table_, self._scaling)


def _is_plain(X: object) -> TypeGuard[Rows]:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiu"
