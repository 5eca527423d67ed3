"""CFPlus as a scikit-learn estimator."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from covey.api.estimators.base import Clusterer
from covey.cfplus.fit import cluster, cluster_stream, empty_stream
from covey.cfplus.model import CFPlusModel, Microclusters
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.stream import Stream
from covey.core.arrays import Floats, Labels, for_kernel
from covey.core.errors import CoveyError
from covey.core.inputs import as_numbers, check_filled
from covey.core.params import Auto, Metric
from covey.core.table import HEAVIEST, NO_WEIGHTS, ClusterTable
from covey.core.units import asks_metres, implied_metric

_RESULTS = ("model_", "table_", "labels_")


class CFPlus(Clusterer[CFPlusParams]):
    """Clusters of any shape in one pass, with memory that follows the microclusters, not the rows.

    Rows are summarised in a CF+ tree, and microclusters closer than the threshold are linked into
    clusters (Ryu and Jung 2020). Those are split where the density dips, and a background is noise.

    Parameters
    ----------
    threshold : float, text such as "100m", or "auto"
        The distance that counts as near: metres for geo, 1 - cos for cosine. Groups of rows closer
        than this can join, and a row beyond twice this from every microcluster is noise.
        A unit (mm, cm, m, km, ft, mi) implies geo, except on three plain columns.
    min_samples : int or "auto"
        As in DBSCAN, a place is dense if this many rows lie within the threshold of it. "auto"
        follows the background if there is one, and is 1 otherwise.
    valley : float from 0 to 1
        Two density peaks stay apart if the best path between them dips below this share of the
        lower one. 0 gives the paper's rule: plain connected components.
    min_cluster_size : int
        Smaller clusters become noise.
    n_clusters : int or None
        Ask for this many clusters: the cluster tree is cut there.
    max_radius : float, text such as "200m", or None
        Find hotspots: the fullest places, each within this distance of its centre. Other rows are
        noise, and `n_clusters` keeps the fullest so many.
    window : float, text such as "1d", or None
        X's last column is a time, and this much of it counts as far as `threshold`, or without
        one as `max_radius`. Datetimes are in seconds. The units are ms, s, min, h, d and w.
    branching_factor, leaf_size : int
        The most entries in an inner node and in a leaf.
    max_microclusters : int or None
        Bounds memory; None allows about 2 GB of them. An automatic threshold grows to fit, and a
        given one raises an error.
    metric : "euclidean", "cosine" or "geo"
        Geo takes latitude then longitude, in degrees.
    assign_all : bool
        Give noise to the nearest cluster.
    n_jobs : int or None
        Threads; all cores by default. Never changes a label.
    verbose : bool
        Draw progress bars on long steps.

    Attributes
    ----------
    labels_ : int32 array of shape (n_rows,)
        -1 is noise; clusters count from 0 by falling size. After `partial_fit`, of the last batch.
    n_clusters_ : int
    threshold_ : float
        The threshold in use.
    min_samples_ : int or "auto"
    hierarchy_ : DataFrame
        The nodes of the cluster tree, which `cut` cuts elsewhere.
    clusters_ : DataFrame
        For each cluster: size, centre, radius, and the position of the row nearest the centre.
    microclusters_ : Microclusters
        Has `centers`, `radii`, `weights` and `labels`.
    """

    _kind = CFPlusParams

    def __init__(
        self,
        threshold: float | str = CFPlusParams.threshold,
        *,
        min_samples: int | Auto = CFPlusParams.min_samples,
        valley: float = CFPlusParams.valley,
        min_cluster_size: int = CFPlusParams.min_cluster_size,
        n_clusters: int | None = CFPlusParams.n_clusters,
        max_radius: float | str | None = CFPlusParams.max_radius,
        window: float | str | None = CFPlusParams.window,
        branching_factor: int = CFPlusParams.branching_factor,
        leaf_size: int = CFPlusParams.leaf_size,
        max_microclusters: int | None = CFPlusParams.max_microclusters,
        metric: Metric = CFPlusParams.metric,
        assign_all: bool = CFPlusParams.assign_all,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.threshold = threshold
        self.min_samples = min_samples
        self.valley = valley
        self.min_cluster_size = min_cluster_size
        self.n_clusters = n_clusters
        self.max_radius = max_radius
        self.window = window
        self.branching_factor = branching_factor
        self.leaf_size = leaf_size
        self.max_microclusters = max_microclusters
        self.metric = metric
        self.assign_all = assign_all
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of X. Weights are counts, scaled up only if their mean is under 1."""
        with self._fitting():
            rows, params = self._rows(X, reset=True), self._params()
            model, self.labels_, self.table_, self._row_leaves = cluster(
                rows, params, _weights(sample_weight, len(rows))
            )
            self._adopt(model)
            self.__dict__.pop("_last_batch", None)
        return self

    def partial_fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows. Clusters are worked out when they are next asked for."""
        started = self.__sklearn_is_fitted__()
        with self._fitting():
            rows, params = self._rows(X, reset=not started, may_be_empty=True), self._params()
            if not len(rows):
                self.labels_ = np.empty(0, np.int32)
                return self
            check_filled(rows)
            stream = self._stream.under(params) if started else empty_stream(params, rows.shape[1])
            self._go_on(stream.plus(rows, _weights(sample_weight, len(rows))), rows.copy())
        return self

    def merge(self, other: "CFPlus") -> Self:
        """Take in all the rows that another fitted CFPlus has seen, and return this one.

        Both need the same metric, columns and threshold. `labels_` is then empty: use `predict`.
        """
        check_is_fitted(self)
        check_is_fitted(other)
        names = self._columns, other._columns
        if all(names) and names[0] != names[1]:
            raise CoveyError(f"Models of the columns {names[0]} and {names[1]} cannot be merged.")
        if self._scaling or other._scaling:
            raise CoveyError("Models saved with --scale cannot be merged, as their units differ.")
        with self._running():
            stream = self._stream.under(self._params()).merged(other._stream)
        self._go_on(stream, np.empty((0, stream.n_columns)))
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """Return the label of each row's nearest microcluster, or -1 if it is far from them all."""
        check_is_fitted(self)
        rows = self._rows(X, reset=False)
        with self._running():
            return self.model_.predict(rows)

    @property
    def microclusters_(self) -> Microclusters:
        """The leaf entries of the tree: their `centers`, `radii`, `weights` and `labels`."""
        return self.model_.microclusters

    def __sklearn_is_fitted__(self) -> bool:
        return "_stream" in vars(self)

    # `fit` sets these. After `partial_fit` or `merge` they are worked out when first read.

    @cached_property
    def model_(self) -> CFPlusModel:
        """The fitted model, whose `predict` takes NumPy rows."""
        return self._finish().model_

    @cached_property
    def table_(self) -> ClusterTable | None:  # type: ignore[override]
        """The arrays behind `clusters_`."""
        return self._finish().table_

    @cached_property
    def labels_(self) -> Labels:  # type: ignore[override]
        """The label of each fitted row; after `partial_fit`, of each row of the last batch."""
        model = self.model_
        if "_last_batch" not in vars(self):
            raise AttributeError("This model was saved without its labels. Use predict.")
        with self._running():
            return model.predict(self._last_batch)

    @property
    def n_clusters_(self) -> int:
        """The number of clusters."""
        return self.model_.n_clusters

    @property
    def threshold_(self) -> float:
        """The threshold in use, whether given or chosen."""
        return self.model_.threshold

    @property
    def min_samples_(self) -> int | Auto:
        """The number in use: 1 with no background, and "auto" where it follows a background."""
        return self.model_.min_samples

    def _set_columns(self, count: int, names: list[str]) -> None:
        given = vars(self) | {"metric": self._implied_metric or self.metric}
        if count and asks_metres(given):
            self._implied_metric = implied_metric(given, count, names)
        super()._set_columns(count, names)

    def _table_of_cut(self) -> ClusterTable:
        if self.model_.params.max_radius is None or self.table_ is None:
            return super()._table_of_cut()
        return self.table_.take(slice(self.n_clusters_))

    def _finish(self) -> Self:
        check_is_fitted(self)
        with self._running():
            model, self.table_ = cluster_stream(self._stream)
        self._adopt(model)
        return self

    def _adopt(self, model: CFPlusModel) -> None:
        self.model_, self._stream = model, model.stream
        if model.params.max_radius is not None and self._row_leaves is not None:
            self._row_leaves = model.labels_of(self._row_leaves)  # a cut drops leaves

    def _go_on(self, stream: Stream, last_batch: Any) -> None:
        for name in _RESULTS:
            self.__dict__.pop(name, None)
        self._stream, self._last_batch, self._row_leaves = stream, last_batch, None


def _weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return NO_WEIGHTS
    weights = for_kernel(as_numbers(sample_weight, "sample_weight"), np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise CoveyError(
            f"sample_weight has the shape {weights.shape}, but there are {n_rows} rows."
        )
    if not (weights.min() >= 0 and weights.max() <= HEAVIEST):
        row = int(np.argmin((weights >= 0) & (weights <= HEAVIEST)))
        raise CoveyError(
            f"sample_weight is {weights[row]} in row {row}; it must be from 0 to {HEAVIEST:g}."
        )
    return weights
