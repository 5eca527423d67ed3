"""CFPlus and SNN for Dask data frames and arrays.

>>> model = covey.dask.CFPlus(threshold=1.0, columns=["x", "y"]).fit(frame)  # doctest: +SKIP
>>> model.transform(frame).to_parquet("labelled")  # doctest: +SKIP
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import fields
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from covey.cfplus.job import fit as cfplus_job
from covey.cfplus.params import CFPlusParams
from covey.core.arrays import Floats
from covey.core.columns import check_axis_order
from covey.core.errors import CoveyError
from covey.core.model import Model
from covey.core.words import did_you_mean
from covey.engines.base import Splits
from covey.engines.extras import needs_extra
from covey.engines.job import Inbox, Job
from covey.engines.plan import Plan
from covey.engines.rows import RowLabels, check_widths, predict_usable
from covey.jit.threads import use_threads
from covey.snn.job import fit as snn_job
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

    def __init__(self, *, columns: Sequence[Hashable] | None = None, **params: Any) -> None:
        planned = {field.name for field in fields(Plan)} & params.keys()
        self.plan = Plan(**{name: params.pop(name) for name in planned})
        self.params = self._method(**params)
        self.columns = columns

    def fit(self, data: Data) -> Self:
        """Cluster the rows. Those with a missing or non-finite feature are left out."""
        data = _checked(data)
        given = getattr(data, "columns", None) if self.columns is None else self.columns
        names = self._features(data, given)
        features = _simplified(data if names is None else data[names])
        self._fit(_splits(_partitions(features), names))
        self._names = given
        self.n_clusters_, self.chosen_ = self.model_.n_clusters, self.model_.chosen
        return self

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

    def _label(self, data: Data) -> Labelled:
        names = self._fitted_features(data)
        check_widths([self.model_.n_columns, data.shape[1] if names is None else len(names)])
        return self._label_parts(_partitions(data), names)

    def _fitted_features(self, data: Data) -> Names:
        if not hasattr(self, "model_"):
            raise CoveyError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._features(data, self._names)

    def _features(self, data: Data, given: Sequence[Hashable] | None) -> Names:
        if isinstance(data, da.Array):
            return None
        wanted = data.columns if given is None else given
        names: list[Hashable] = [wanted] if isinstance(wanted, str) else list(wanted)
        _check_features(data, names)
        if self.params.metric == "geo":
            check_axis_order(list(map(str, names)))
        return names

    @abstractmethod
    def _fit(self, splits: Splits) -> None: ...

    @abstractmethod
    def _label_parts(self, parts: list[Delayed], names: Names) -> Labelled: ...


class CFPlus(_Clusterer):
    """CF+ERC on Dask. Its `model_` is small, and labels are computed only when asked for."""

    _method = CFPlusParams

    def _fit(self, splits: Splits) -> None:
        self.model_, totals, self.costs_ = cfplus_job.cluster(splits, self.params, self.plan)
        self.sizes_ = totals.sizes.astype(np.int64)

    def _label_parts(self, parts: list[Delayed], names: Names) -> Labelled:
        model = delayed(cfplus_job.for_sharing(self.model_), traverse=False)
        predict = delayed(partial(_predict, names))
        return parts, [predict(model, part) for part in parts]


class SNN(_Clusterer):
    """SNN on Dask, with the labels of `covey.SNN`. The fitted points stay on the workers.

    Labelling runs at once, and persists its input, whose rows must not change places meanwhile.
    """

    _method = SNNParams

    def _fit(self, splits: Splits) -> None:
        self.model_, self.costs_ = snn_job.cluster(splits, self.params, self.plan)
        self.sizes_ = self.model_.sizes

    def _label_parts(self, parts: list[Delayed], names: Names) -> Labelled:
        parts = list(persist(*parts))
        splits = _splits(parts, names)
        with Job(splits.engine) as job:
            mail: DaskMail = self.model_.label_splits(job, splits, len(parts))
            bundles = dict(mail.bundles())
        return parts, [delayed(_open)(bundles.get(split)) for split in range(len(parts))]


def _checked(data: object) -> Data:
    if isinstance(data, da.Array) and data.ndim == 2 and data.dtype.kind in "biuf":
        return data.rechunk({1: -1}) if data.numblocks[1] > 1 else data
    if isinstance(data, dd.DataFrame):
        return data
    raise CoveyError(
        f"Expected a Dask data frame or a numeric Dask array of rows, not {data!r:.80}. "
        "For data in memory, use covey.CFPlus or covey.SNN."
    )


def _check_features(frame: dd.DataFrame, names: list[Hashable]) -> None:
    if not names:
        raise CoveyError("There are no columns to cluster. Name the features by `columns`.")
    for name in names:
        if name not in frame.columns:
            hint = did_you_mean(str(name), list(map(str, frame.columns)))
            raise CoveyError(f'The frame has no column "{name}". {hint}')
        if not pd.api.types.is_numeric_dtype(frame.dtypes[name]):
            raise CoveyError(f'The column "{name}" is not numeric. Name the features by `columns`.')


def _simplified(data: Any) -> Any:
    """Return a frame that reads only the columns and rows that it keeps."""
    return data if isinstance(data, da.Array) else data.simplify()


def _partitions(data: Any) -> list[Delayed]:
    if isinstance(data, da.Array):
        return list(data.to_delayed().ravel())
    return list(data.to_delayed(optimize_graph=False))  # optimising would merge partitions


def _splits(parts: list[Delayed], names: Names) -> Splits:
    return DaskEngine().partitions(parts, partial(_batches, names))


def _batches(names: Names, part: Any) -> list[Floats]:
    if names is None:
        return [np.ma.filled(part.astype(np.float64, copy=False), np.nan)]
    return [part[names].to_numpy(np.float64, na_value=np.nan)]


def _predict(names: Names, model: Model, part: Any) -> RowLabels:
    with use_threads(1):
        return predict_usable(model, *_batches(names, part))


def _open(bundle: Bundle | None) -> RowLabels:
    if bundle is None:
        return RowLabels(np.empty(0, np.int32), np.empty(0, np.bool_))
    return Inbox(bundle.packets).one(RowLabels)


def _with_labels(column: str, part: pd.DataFrame, found: RowLabels) -> pd.DataFrame:
    return part.assign(**{column: pd.arrays.IntegerArray(found.labels, ~found.usable)})


def _masked(found: RowLabels) -> Any:
    return found.labels if found.usable.all() else np.ma.masked_array(found.labels, ~found.usable)
