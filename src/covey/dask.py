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

from covey.cfplus import job as cfplus_job
from covey.cfplus.params import CFPlusParams
from covey.core.arrays import Floats
from covey.core.columns import check_axis_order
from covey.core.errors import CoveyError
from covey.core.model import Model
from covey.core.threads import use_threads
from covey.engines.base import Splits
from covey.engines.extras import needs_extra
from covey.engines.job import Inbox, Job
from covey.engines.plan import Plan
from covey.engines.rows import RowLabels, check_columns, predict_usable
from covey.snn import job as snn_job
from covey.snn.params import SNNParams

with needs_extra("dask"):
    import dask.array as da
    import dask.dataframe as dd
    from dask.delayed import Delayed, delayed

    from covey.engines.dask import Bundle, DaskEngine, DaskMail

Data = dd.DataFrame | da.Array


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
        self._names = self.columns or getattr(data, "columns", None)
        self._fit(self._splits(data))
        self.n_clusters_, self.chosen_ = self.model_.n_clusters, self.model_.chosen
        return self

    def transform(self, frame: dd.DataFrame, column: str = "cluster") -> dd.DataFrame:
        """Return the frame with a column of labels, which are missing where features are."""
        if column in frame.columns:
            raise CoveyError(f'The frame already has a column "{column}". Pass another `column`.')
        frame, labels = self._label(frame)
        parts = map(delayed(partial(_with_labels, column)), _partitions(frame), labels)
        meta = frame._meta.assign(**{column: pd.array([], "Int32")})
        labelled = dd.from_delayed(list(parts), meta, frame.divisions, verify_meta=False)
        return cast(dd.DataFrame, labelled)

    def predict(self, data: Data) -> Any:
        """Return the labels of a frame as a series, or of an array as one that may be masked."""
        if isinstance(data, dd.DataFrame):
            return self.transform(data[self._features(data)], "")[""].rename("cluster")
        array, labels = self._label(_checked(data))
        blocks = zip(map(delayed(_masked), labels), array.chunks[0], strict=True)
        return da.concatenate([da.from_delayed(each, (size,), np.int32) for each, size in blocks])

    def fit_predict(self, data: Data) -> Any:
        return self.fit(data).predict(data)

    def _label(self, data: Data) -> tuple[Any, list[Delayed]]:
        """Return the data, and the `RowLabels` of each of its partitions."""
        if not hasattr(self, "model_"):
            raise CoveyError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        names = self._features(data)
        check_columns([self.model_.n_columns, data.shape[1] if names is None else len(names)])
        return self._label_fitted(data)

    def _splits(self, data: Data) -> Splits:
        return DaskEngine().partitions(_partitions(data), partial(_batches, self._features(data)))

    def _features(self, data: Data) -> list[Hashable] | None:
        if isinstance(data, da.Array):
            return None
        names = list(data.columns if self._names is None else self._names)
        for name in names:
            if name not in data.columns:
                raise CoveyError(f"The frame has no column {name!r}. It has {list(data.columns)}.")
            if not pd.api.types.is_numeric_dtype(data.dtypes[name]):
                raise CoveyError(
                    f"The column {name!r} is not numeric. Name the features by `columns`."
                )
        if self.params.metric == "geo":
            check_axis_order(list(map(str, names)))
        return names

    @abstractmethod
    def _fit(self, splits: Splits) -> None: ...

    @abstractmethod
    def _label_fitted(self, data: Any) -> tuple[Any, list[Delayed]]: ...


class CFPlus(_Clusterer):
    """CF+ERC on Dask. Its `model_` is small, and labels are computed only when asked for."""

    _method = CFPlusParams

    def _fit(self, splits: Splits) -> None:
        self.model_, totals, self.costs_ = cfplus_job.cluster(splits, self.params, self.plan)
        self.sizes_ = totals.sizes.astype(np.int64)

    def _label_fitted(self, data: Any) -> tuple[Any, list[Delayed]]:
        model = delayed(cfplus_job.for_sharing(self.model_), traverse=False)
        predict = delayed(partial(_predict, self._features(data)))
        return data, [predict(model, part) for part in _partitions(data)]


class SNN(_Clusterer):
    """SNN on Dask, with the labels of `covey.SNN`. The fitted points stay on the workers.

    Labelling runs at once, and persists its input, whose rows must not change places meanwhile.
    """

    _method = SNNParams

    def _fit(self, splits: Splits) -> None:
        self.model_, self.costs_ = snn_job.cluster(splits, self.params, self.plan)
        self.sizes_ = self.model_.sizes

    def _label_fitted(self, data: Any) -> tuple[Any, list[Delayed]]:
        data = data.persist()
        splits = self._splits(data)
        with Job(splits.engine) as job:
            mail: DaskMail = self.model_.label_splits(job, splits, data.npartitions)
            bundles = dict(mail.bundles())
        return data, [delayed(_open)(bundles.get(split)) for split in range(data.npartitions)]


def _checked(data: object) -> Data:
    if isinstance(data, da.Array) and data.ndim == 2 and data.dtype.kind in "biuf":
        return data.rechunk({1: -1}) if data.numblocks[1] > 1 else data
    if isinstance(data, dd.DataFrame):
        return data
    raise CoveyError(
        f"Expected a Dask data frame or a numeric Dask array of rows, not {data!r:.80}. "
        "For data in memory, use covey.CFPlus or covey.SNN."
    )


def _partitions(data: Any) -> list[Delayed]:
    parts = data.to_delayed()
    return list(parts.ravel() if isinstance(data, da.Array) else parts)


def _batches(names: list[Hashable] | None, part: Any) -> list[Floats]:
    if names is None:
        return [np.ma.filled(part.astype(np.float64, copy=False), np.nan)]
    return [part[names].to_numpy(np.float64, na_value=np.nan)]


def _predict(names: list[Hashable] | None, model: Model, part: Any) -> RowLabels:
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
