"""What the two estimators share: reading input, threads, the table of clusters, saving, plots."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.api.estimators.geometry import SKIPPED, fitting_geometry, reading_geometry
from covey.cfplus.params import CFPlusParams
from covey.core.arrays import Floats, Labels, Rows
from covey.core.columns import longitude_first, swapped
from covey.core.errors import CoveyError
from covey.core.inputs import check_filled, read_rows, swap_axes
from covey.core.params import Metric, checked_jobs
from covey.core.scaling import Scaling
from covey.core.table import ClusterTable
from covey.io.models import Saved, write_model
from covey.io.staging import Staging, StrPath
from covey.jit.progress import show_progress
from covey.jit.threads import use_threads
from covey.report.clusters import table_columns
from covey.snn.params import SNNParams

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from covey.report.labelled import Labelled
    from covey.report.page.document import Report

Params = TypeVar("Params", bound=CFPlusParams | SNNParams)


class Clusterer(ClusterMixin, BaseEstimator, Generic[Params]):  # type: ignore[misc]
    """The base of `CFPlus` and `SNN`."""

    metric: Metric
    n_jobs: int | None
    verbose: bool
    n_features_in_: int
    table_: ClusterTable | None
    _kind: type[Params]  # the method's parameters, which are also the estimator's
    _scaling: Scaling | None = None  # only in a model from `covey cluster --scale`
    _fitted_metric: Metric
    _implied_metric: Metric | None = None  # by the CRS of the fitted geometry
    _row_leaves: Labels | None = None  # the leaf of each fitted row that was not skipped
    _longitude_first = False  # in the fitted columns; the model always has latitude first

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, method in list(vars(cls).items()):
            if name in ("fit", "partial_fit"):
                setattr(cls, name, fitting_geometry(method))
            elif name == "predict":
                setattr(cls, name, reading_geometry(method))

    def cut(self, n_clusters: int) -> Self:
        """Return a fitted copy with that many clusters, from the same tree. Cuts nest.

        Below the number of roots the nearest roots join. Past the number of leaves it is an error.
        """
        check_is_fitted(self)
        with self._running():
            model, other = self.model_.cut(n_clusters), copy(self)
            other.n_clusters = n_clusters
            other._adopt(model)
            labels = other.__dict__.pop("labels_", None)
            if labels is not None and self._row_leaves is not None:
                other.labels_ = labels.copy()
                other.labels_[labels != SKIPPED] = model.labels_of(self._row_leaves)
            other.table_ = other._table_of_cut()
        return other

    @reading_geometry
    def score_samples(self, X: ArrayLike) -> Floats:
        """Return, from 0 to 1, how firmly each row belongs to the nearest cluster."""
        check_is_fitted(self)
        with self._running():
            scores: Floats = self.model_.score_samples(self._rows(X, reset=False))
        return scores

    @property
    def hierarchy_(self) -> pd.DataFrame:
        """The nodes of the cluster tree, the leaves first: `parent`, `size`, `cluster`."""
        return pd.DataFrame(self.model_.hierarchy.nodes())

    def save(self, path: StrPath) -> None:
        """Write the fitted model to one file, for `covey.load` and `covey predict`.

        The file appears whole or not at all. Like the model, it can hold rows of the data.
        """
        check_is_fitted(self)
        with Staging([path]) as staging, staging.open(path) as file:
            write_model(file, self._saved())

    @reading_geometry
    def plot(
        self, X: ArrayLike, path: StrPath | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw rows in the colours of their predicted clusters, as `covey.plot` does."""
        from covey.report.picture import plot

        shown = self._read(X, reset=False) if self.model_.metric == "geo" else X
        return plot(shown, self.predict(X), path, metric=self.model_.metric, ax=ax)

    @reading_geometry
    def outlines(self, X: ArrayLike) -> list[Any]:
        """Return a Shapely polygon or multipolygon around each cluster's rows of X, in label order.

        They are in x, y (longitude, latitude), and those of two columns never meet.
        """
        with self._running():
            return self._labelled(X).outlines()

    @reading_geometry
    def report(self, X: ArrayLike, path: StrPath | None = None) -> "Report":
        """Return the interactive page of these rows, which a notebook shows. `path` saves it."""
        from covey.report.page.document import make_report

        with self._running():
            labelled, model = self._labelled(X), self.model_
            settings = asdict(model.params) | model.chosen
            return make_report(labelled, Saved(model).method, settings, path)

    def _labelled(self, X: ArrayLike) -> "Labelled":
        from covey.report.labelled import Labelled

        labels, rows, model = self.predict(X), self._read(X, reset=False), self.model_
        return Labelled(
            rows, labels, model.n_clusters, model.metric, self._columns, self._scaling
        ).filled()

    @contextmanager
    def _running(self) -> Iterator[None]:
        with use_threads(checked_jobs(self.n_jobs)), show_progress(bool(self.verbose)):
            yield

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Like `_running`, and put every attribute back unless the block succeeds."""
        before = dict(vars(self))
        try:
            with self._running():
                yield
        except BaseException:
            self.__dict__ = before
            raise

    def _rows(self, X: ArrayLike, reset: bool, may_be_empty: bool = False) -> Rows:
        """Return X as the method takes it. With `reset`, its columns become the model's."""
        rows = self._read(X, reset)
        if reset and not may_be_empty:
            check_filled(rows)
        return rows if self._scaling is None else self._scaling.apply(rows)

    def _read(self, X: ArrayLike, reset: bool) -> Rows:
        rows, names = read_rows(X, sparse=hasattr(X, "tocsr") and get_tags(self).input_tags.sparse)
        if reset:
            self._set_columns(rows.shape[1], names)
            return swap_axes(rows, names)[0] if self._longitude_first else rows
        if rows.shape == (0, 0):
            return np.empty((0, self.n_features_in_))
        fitted = list(getattr(self, "feature_names_in_", ()))
        if self._fitted_metric == "geo" and names != fitted:  # named axes come in either order
            is_turned = swapped(names) == fitted if fitted else longitude_first(names)
            rows, names = swap_axes(rows, names) if is_turned else (rows, names)
        if names != fitted or rows.shape[1] != self.n_features_in_:
            shape = pd.DataFrame(columns=names) if names else rows
            try:
                validate_data(self, shape, reset=False, skip_check_array=True)
            except ValueError as error:
                raise CoveyError(str(error)) from None
        return swap_axes(rows, names)[0] if self._longitude_first else rows

    def _set_columns(self, count: int, names: list[str]) -> None:
        self.n_features_in_, self._scaling = count, None
        self._fitted_metric = self._params().metric
        self._longitude_first = self._fitted_metric == "geo" and longitude_first(names)
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, object)

    @property
    def _columns(self) -> list[str]:
        """The names of the fitted columns, if they have any, in the order of the model."""
        names = list(getattr(self, "feature_names_in_", ()))
        return swapped(names) if self._longitude_first else names

    @property
    def clusters_(self) -> pd.DataFrame:
        """A row for each cluster: its size, centre, radius and representative row."""
        if (table := self.table_) is None:
            raise AttributeError("This model was saved without its table of clusters.")
        width = table.centers.shape[1]
        unnamed = ["lat", "lon", "time"][:width] if self.model_.metric == "geo" else range(width)
        table = self._scaling.undo_table(table) if self._scaling else table
        return pd.DataFrame(table_columns(table, self._columns or unnamed))

    def _params(self) -> Params:
        given = {name: getattr(self, name) for name in self._kind.__annotations__}
        given["metric"] = self._implied_metric or self.metric
        return self._kind(**given)

    def _table_of_cut(self) -> ClusterTable:
        table: ClusterTable = self.model_.estimated_table()
        return table

    def _adopt(self, model: Any) -> None:
        """Set the fitted attributes that follow from the model."""
        raise NotImplementedError

    def _restore(self, saved: Saved) -> None:
        self._adopt(saved.model)
        self.n_features_in_, self._scaling = saved.model.n_columns, saved.scaling
        self._fitted_metric = saved.model.metric
        if saved.columns:
            self._longitude_first = saved.longitude_first
            names = swapped(saved.columns) if saved.longitude_first else saved.columns
            self.feature_names_in_ = np.array(names, object)
        if saved.labels is not None:
            self.labels_ = saved.labels
        if saved.core is not None:
            self.core_sample_indices_ = np.flatnonzero(saved.core)
        if saved.probabilities is not None:
            self.probabilities_ = saved.probabilities
        self.table_, self._row_leaves = saved.table, saved.leaves

    def _saved(self) -> Saved:
        labels, core = getattr(self, "labels_", None), None
        if labels is not None and SKIPPED in labels:  # which no saved label can stand for
            labels = None
        if labels is not None and hasattr(self, "core_sample_indices_"):
            core = np.zeros(len(labels), bool)
            core[self.core_sample_indices_] = True
        saved = Saved(self.model_, self._columns or None, labels, core, self.table_, self._scaling)
        if labels is not None:
            probabilities = getattr(self, "probabilities_", None)
            saved = saved._replace(leaves=self._row_leaves, probabilities=probabilities)
        return saved._replace(longitude_first=self._longitude_first)
