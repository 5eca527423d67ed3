"""CFPlus and SNN for Dask data frames and arrays.

>>> model = covey.dask.CFPlus(threshold=1.0, columns=["x", "y"]).fit(frame)  # doctest: +SKIP
>>> model.transform(frame).to_parquet("labelled")  # doctest: +SKIP
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from covey.api.resident import gathered_if_small
from covey.cfplus.job import fit as cfplus_job
from covey.cfplus.params import CFPlusParams
from covey.core.arrays import Indices, Rows
from covey.core.columns import longitude_first
from covey.core.errors import CoveyError
from covey.core.inputs import read_rows
from covey.core.model import Model
from covey.core.scaling import Scaling
from covey.core.table import ClusterTable
from covey.core.units import asks_metres, implied_metric
from covey.core.words import did_you_mean
from covey.engines.base import Splits
from covey.engines.extras import needs_extra
from covey.engines.job import Inbox, Job, RoundCost
from covey.engines.plan import engine_settings
from covey.engines.rows import RowLabels, check_widths, predict_usable
from covey.io.models import Saved, read_model, write_model
from covey.io.staging import Staging, StrPath
from covey.jit.threads import use_threads
from covey.snn.job import fit as snn_job
from covey.snn.job.model import CellModel
from covey.snn.params import SNNParams

with needs_extra("dask"):
    import dask.array as da
    import dask.dataframe as dd
    from dask import config
    from dask.base import persist
    from dask.delayed import Delayed, delayed

    from covey.engines.dask import Bundle, DaskEngine, DaskMail

Data = dd.DataFrame | da.Array
Names = list[Hashable] | None  # of a frame's features; an array has none
Labelled = tuple[list[Delayed], list[Delayed]]  # partitions, and the `RowLabels` of each


class _Clusterer(ABC):
    """Takes the parameters of the estimator of the same name, and those of `Plan`, by keyword.

    `columns` names the features of a data frame; by default they are all its columns. After `fit`
    there are `n_clusters_`, `sizes_`, `chosen_` (what was automatic) and `costs_`.
    """

    _method: Any  # the dataclass of the method's parameters
    model_: Any
    sizes_: Indices
    _names: Sequence[Hashable] | None  # of the fitted columns, in the model's order
    _scaling: Scaling | None = None  # only in a model from `covey cluster --scale`

    def __init__(self, *, columns: Sequence[Hashable] | None = None, **params: Any) -> None:
        self.params, self.plan = engine_settings(self._method, params)
        self.columns, self._given = columns, params

    def fit(self, data: Data) -> Self:
        """Cluster the rows. Those with a missing or non-finite feature are left out."""
        data = _checked(data)
        if asks_metres(self._given):
            titles = list(map(str, self._features(data, self.columns) or ()))
            metric = implied_metric(self._given, len(titles) or data.shape[1], titles)
            self.params = replace(self.params, metric=metric)
        names = self._features(data, self.columns)
        features = _simplified(data if names is None else data[names])
        model, self.sizes_, self.costs_ = self._fit(_splits(_partitions(features), names))
        self._adopt(model, names, None)
        return self

    def save(self, path: StrPath) -> None:
        """Write the model to one file, for `covey.dask.load`, `covey.load` and `covey predict`.

        The points of an SNN model pass through this machine's memory.
        """
        self._check_fitted()
        model = self.model_.gathered() if isinstance(self.model_, CellModel) else self.model_
        names = None if self._names is None else list(map(str, self._names))
        if names and len(names) < model.n_columns:  # a column of vectors
            names = [f"{names[0]}_{i}" for i in range(model.n_columns)] if not names[1:] else None
        table = _sizes_only(self.sizes_, model.n_columns) if hasattr(self, "sizes_") else None
        with Staging([path]) as staging, staging.open(path) as file:
            write_model(file, Saved(model, names, table=table, scaling=self._scaling))

    def transform(self, frame: dd.DataFrame, column: str = "cluster") -> dd.DataFrame:
        """Return the frame with a column of labels, which are missing where features are."""
        if isinstance(_checked(frame), da.Array):
            raise CoveyError("transform adds a column to a data frame. For an array, use predict.")
        if column in frame.columns:
            raise CoveyError(f'The frame already has a column "{column}". Pass another `column`.')
        frame = _simplified(frame)
        parts = map(delayed(partial(_with_labels, column)), *self._label(frame))
        meta = frame._meta.assign(**{column: pd.array([], "Int32")})
        # Else Dask would turn every column of lists, dates or decimals into text.
        with config.set({"dataframe.convert-string": False}):
            labelled = dd.from_delayed(list(parts), meta, frame.divisions, verify_meta=False)
        return cast(dd.DataFrame, labelled)

    def predict(self, data: Data) -> Any:
        """Return the labels of a frame as a series, or of an array as one that may be masked."""
        data = _checked(data)
        if isinstance(data, dd.DataFrame):
            return self.transform(data[self._fitted_features(data)], "")[""].rename("cluster")
        blocks = zip(map(delayed(_masked), self._label(data)[1]), data.chunks[0], strict=True)
        return da.concatenate([da.from_delayed(each, (size,), np.int32) for each, size in blocks])

    def fit_predict(self, data: Data) -> Any:
        return self.fit(data).predict(data)

    def _adopt(self, model: Any, names: Sequence[Hashable] | None, scaling: Scaling | None) -> None:
        self.model_, self._names, self._scaling = model, names, scaling
        self.n_clusters_, self.chosen_ = model.n_clusters, model.chosen

    def _label(self, data: Data) -> Labelled:
        names, parts = self._fitted_features(data), _partitions(data)
        if names is None or not any(_may_hold_vectors(data[name].dtype) for name in names):
            check_widths([self.model_.n_columns, data.shape[1] if names is None else len(names)])
        if isinstance(self.model_, CellModel):
            return _label_by_exchange(self.model_, parts, names)
        model = delayed(self._for_sharing(), traverse=False)
        predict = delayed(partial(_predict, names, self._scaling))
        return parts, [predict(model, part) for part in parts]

    def _check_fitted(self) -> None:
        if not hasattr(self, "model_"):
            raise CoveyError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _fitted_features(self, data: Data) -> Names:
        self._check_fitted()
        if self._names is None or isinstance(data, da.Array):
            return self._features(data, self.columns)
        by_text = {str(name): name for name in data.columns}  # a saved model's names are text
        if (first := str(self._names[0])) not in by_text and first.endswith("_0"):
            return _checked_features(data, [first.removesuffix("_0")])  # a column of vectors
        return _checked_features(data, [by_text.get(str(name), name) for name in self._names])

    def _features(self, data: Data, given: Sequence[Hashable] | None) -> Names:
        if isinstance(data, da.Array):
            return None
        wanted = data.columns if given is None else given
        names = _checked_features(data, [wanted] if isinstance(wanted, str) else list(wanted))
        if self.params.metric == "geo" and longitude_first(list(map(str, names))):
            names[:2] = names[1::-1]
        return names

    def _for_sharing(self) -> Any:
        return self.model_

    @abstractmethod
    def _fit(self, splits: Splits) -> tuple[Any, Indices, list[RoundCost]]: ...


class CFPlus(_Clusterer):
    """CF+ERC on Dask. Its `model_` is small, and labels are computed only when asked for."""

    _method = CFPlusParams

    def _fit(self, splits: Splits) -> tuple[Any, Indices, list[RoundCost]]:
        model, totals, costs = cfplus_job.cluster(splits, self.params, self.plan)
        return model, totals.sizes.astype(np.int64), costs

    def _for_sharing(self) -> Any:
        return cfplus_job.for_sharing(self.model_)


class SNN(_Clusterer):
    """SNN on Dask, with the labels of `covey.SNN`.

    A model that is too large to send to every task stays on the workers. Labelling then runs at
    once, and persists its input, whose rows must not change places meanwhile.
    """

    _method = SNNParams

    def _fit(self, splits: Splits) -> tuple[Any, Indices, list[RoundCost]]:
        cells, costs = snn_job.cluster(splits, self.params, self.plan)
        return gathered_if_small(cells, splits.engine), cells.sizes, costs


def load(path: StrPath) -> _Clusterer:
    """Return the fitted `CFPlus` or `SNN` of any saved model, to label Dask collections with."""
    saved = read_model(path)
    kind: Any = CFPlus if saved.method == "cfplus" else SNN
    estimator: _Clusterer = kind(**asdict(saved.model.params))
    estimator._adopt(saved.model, saved.columns, saved.scaling)
    if saved.table is not None:
        estimator.sizes_ = saved.table.sizes.astype(np.int64)
    return estimator


def _sizes_only(sizes: Indices, n_columns: int) -> ClusterTable:
    """Return a table that leaves unknown what would take another pass over the rows."""
    unknown = np.full(len(sizes), np.nan)
    centers = np.full((len(sizes), n_columns), np.nan)
    return ClusterTable(sizes.astype(float), centers, unknown, unknown, np.full(len(sizes), -1))


def _label_by_exchange(model: CellModel, parts: list[Delayed], names: Names) -> Labelled:
    parts = list(persist(*parts))
    splits = _splits(parts, names)
    with Job(splits.engine) as job:
        bundles = dict(cast(DaskMail, model.label_splits(job, splits, len(parts))).bundles())
    return parts, [delayed(_open)(bundles.get(split)) for split in range(len(parts))]


def _checked(data: object) -> Data:
    if isinstance(data, da.Array) and data.ndim == 2 and data.dtype.kind in "biufmM":
        return data.rechunk({1: -1}) if data.numblocks[1] > 1 else data
    if isinstance(data, dd.DataFrame):
        return data
    raise CoveyError(
        f"Expected a Dask data frame or a numeric Dask array of rows, not {data!r:.80}. "
        "For data in memory, use covey.CFPlus or covey.SNN."
    )


def _checked_features(frame: dd.DataFrame, names: list[Hashable]) -> list[Hashable]:
    if not names:
        raise CoveyError("There are no columns to cluster. Name the features by `columns`.")
    for name in names:
        if name not in frame.columns:
            hint = did_you_mean(str(name), list(map(str, frame.columns)))
            raise CoveyError(f'The frame has no column "{name}". {hint}')
        kind = frame.dtypes[name]
        if kind.kind not in "biufmM" and not _may_hold_vectors(kind):
            raise CoveyError(f'The column "{name}" is not numeric. Name the features by `columns`.')
    return names


def _may_hold_vectors(kind: Any) -> bool:
    return str(kind) == "object" or "list<" in str(kind)


def _simplified(data: Any) -> Any:
    """Return a frame that reads only the columns and rows that it keeps."""
    return data if isinstance(data, da.Array) else data.simplify()


def _partitions(data: Any) -> list[Delayed]:
    if isinstance(data, da.Array):
        return list(data.to_delayed().ravel())
    return list(data.to_delayed(optimize_graph=False))  # optimising would merge partitions


def _splits(parts: list[Delayed], names: Names) -> Splits:
    return DaskEngine().partitions(parts, partial(_batches, names))


def _batches(names: Names, part: Any) -> list[Rows]:
    return [read_rows(part if names is None else part[names])[0]] if len(part) else []


def _predict(names: Names, scaling: Scaling | None, model: Model, part: Any) -> RowLabels:
    with use_threads(1):
        for rows in _batches(names, part):
            return predict_usable(model, scaling.apply(rows) if scaling else rows)
    return _open(None)


def _open(bundle: Bundle | None) -> RowLabels:
    if bundle is None:
        return RowLabels(np.empty(0, np.int32), np.empty(0, np.bool_))
    return Inbox(bundle.packets).one(RowLabels)


def _with_labels(column: str, part: pd.DataFrame, found: RowLabels) -> pd.DataFrame:
    return part.assign(**{column: pd.arrays.IntegerArray(found.labels, ~found.usable)})


def _masked(found: RowLabels) -> Any:
    return found.labels if found.usable.all() else np.ma.masked_array(found.labels, ~found.usable)
