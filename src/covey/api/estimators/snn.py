"""The scikit-learn face of shared-nearest-neighbour clustering."""

from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from covey.api.estimators.base import Clusterer
from covey.api.estimators.geometry import SKIPPED
from covey.core.arrays import Floats, Labels, Rows
from covey.core.errors import CoveyError
from covey.core.metrics import unembed
from covey.core.params import Auto, Metric
from covey.core.sparse_table import measure_sparse
from covey.core.table import measure_clusters, total_rows
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.tree import FEW_COLUMNS
from covey.snn.fit import cluster
from covey.snn.model import SNNModel
from covey.snn.params import Density, Search, SNNParams


class _NoCenters(CoveyError, AttributeError):
    """`hasattr` expects an AttributeError of an attribute that is not there."""


class SNN(Clusterer[SNNParams]):
    """Clusters of any shape and of very different densities, by shared nearest neighbours.

    Identical rows count as one point. Two points that are each other's neighbours are as similar as
    the number of neighbours that they share. Clusters grow from core points along strong links.
    In many dimensions they are the communities of that graph. X may be sparse.
    Neither row order nor the thread count changes a label. A fit takes about 5 bytes for each
    neighbour of each point, besides copies of the points.

    Parameters
    ----------
    n_neighbors : int or "auto"
        How many nearest other points each point lists. More give fewer, larger clusters.
    min_shared : int or "auto"
        The least similarity of a strong link.
    min_density : int or "auto"
        The least density of a core point. 0 gives Jarvis-Patrick clustering.
    density : "count" or "sum"
        Whether density is the number of strong links or the sum of all similarities.
    valley : float from 0 to 1, or "auto"
        Two density peaks stay apart if the best path between them dips below this share of the
        lower one. "auto" turns this off only when the first three parameters are all given.
    min_cluster_size : int or "auto"
        Smaller clusters become noise. "auto" is 5, or 1 if `valley` is off.
    n_clusters : int or None
        Ask for this many clusters: the cluster tree is cut there.
    search : "exact", "approximate" or "auto"
        How neighbours are found among dense rows that fill many dimensions. "auto" is approximate
        above 20,000 rows, unless the first three parameters are all given.
    metric : "euclidean", "cosine", "geo" or "precomputed"
        "geo" takes latitude then longitude in degrees, and measures in metres. With "precomputed",
        X is a square matrix of distances, dense or sparse; `predict` and `clusters_` are refused.
    assign_all : bool
        Give noise to the cluster of the nearest clustered point.
    n_jobs : int or None
        The number of threads. None uses all cores.
    verbose : bool
        Draw progress bars for long steps.

    Attributes
    ----------
    labels_ : int32 array of shape (rows,)
        -1 is noise. Clusters count from 0 by falling size.
    core_sample_indices_ : int64 array
        The rows that are core points.
    n_clusters_ : int
    clusters_ : pandas.DataFrame
        Each cluster's size, centre, radius and representative row.
    hierarchy_ : pandas.DataFrame
        The nodes of the cluster tree, which `cut` cuts elsewhere.
    probabilities_ : float array of shape (rows,)
        How firmly each row belongs to its cluster, from 0 to 1; 0 for noise.
    n_neighbors_, min_shared_, min_density_, valley_, min_cluster_size_, search_
        The values in use, whether given or chosen.

    Examples
    --------
    >>> rows = [[0], [1], [2], [3], [20], [21], [22], [50]]
    >>> SNN(n_neighbors=2, min_shared=0, min_density=1).fit_predict(rows).tolist()
    [0, 0, 0, 0, 1, 1, 1, -1]
    """

    _kind = SNNParams
    _point_of_row: Labels | None = None  # of the fitted rows that were not skipped

    def __init__(
        self,
        n_neighbors: int | Auto = SNNParams.n_neighbors,
        min_shared: int | Auto = SNNParams.min_shared,
        min_density: int | Auto = SNNParams.min_density,
        *,
        density: Density = SNNParams.density,
        valley: float | Auto = SNNParams.valley,
        min_cluster_size: int | Auto = SNNParams.min_cluster_size,
        n_clusters: int | None = SNNParams.n_clusters,
        search: Search = SNNParams.search,
        metric: Metric = SNNParams.metric,
        assign_all: bool = SNNParams.assign_all,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.min_shared = min_shared
        self.min_density = min_density
        self.density = density
        self.valley = valley
        self.min_cluster_size = min_cluster_size
        self.n_clusters = n_clusters
        self.search = search
        self.metric = metric
        self.assign_all = assign_all
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: Any = None, *, graph: NeighborGraph | None = None) -> Self:
        """Cluster the rows of X. Given their `covey.neighbor_graph`, nothing is searched again."""
        params = self._params()
        if not isinstance(graph, NeighborGraph | None):
            raise CoveyError(
                f"graph must come from covey.neighbor_graph, not be a {type(graph).__name__}. "
                "For a table of neighbours, pass covey.neighbor_graph(X, indices=table)."
            )
        with self._fitting():
            result = cluster(self._rows(X, reset=True), params, graph)
            self._point_of_row, self._row_leaves = result.point_of_row, result.leaves
            self._adopt(result.model)
            self.labels_, self.table_ = result.labels, result.table
            self.core_sample_indices_ = np.flatnonzero(result.core)
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """Return the label of each row's nearest fitted point.

        A row farther from that point than the point's last neighbour is noise, unless `assign_all`.
        """
        check_is_fitted(self, "model_")
        with self._running():
            return self.model_.predict(self._rows(X, reset=False))

    @cached_property
    def probabilities_(self) -> Floats:  # type: ignore[override]
        """How firmly each fitted row belongs to its cluster, from 0 to 1; 0 for noise."""
        if self._point_of_row is None:
            raise AttributeError("Only a fit gives probabilities_. Use score_samples.")
        probabilities = np.full(len(self.labels_), np.nan)
        probabilities[self.labels_ != SKIPPED] = self.model_.firmness[self._point_of_row]
        return probabilities

    @property
    def clusters_(self) -> pd.DataFrame:
        """A row for each cluster: its size, centre, radius and representative rows."""
        if self.model_.params.is_precomputed:
            raise _NoCenters(
                'With metric="precomputed" clusters have no centres. Count labels_ for their sizes.'
            )
        return super().clusters_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = str(self.metric) == "precomputed"
        return tags

    def _read(self, X: ArrayLike, reset: bool) -> Rows:
        """Return sparse rows as they are, unless they are few columns or the model's are dense."""
        rows: Any = super()._read(X, reset)
        if isinstance(rows, np.ndarray) or str(self._fitted_metric) == "precomputed":
            return cast(Rows, rows)
        stays = rows.shape[1] > FEW_COLUMNS if reset else self._sparse_points is not None
        return cast(Rows, rows if stays else rows.toarray())

    @property
    def _sparse_points(self) -> Any:
        return getattr(self.model_, "sparse", None)

    def _table_of_cut(self) -> Any:
        model, points = self.model_, self._sparse_points
        if model.params.is_precomputed:
            return None
        if points is not None:
            own = self._point_of_row
            some = np.arange(len(model.labels)) if own is None else own
            table = measure_sparse(points[some], model.labels[some], model.n_clusters, model.metric)
            table = table._replace(sizes=model.hierarchy.cluster_sizes)
            return table.among(np.full(len(some), -1)) if own is None else table
        if self._point_of_row is None:
            return super()._table_of_cut()
        fitted = np.flatnonzero(self.labels_ != SKIPPED)
        rows = unembed(model.tree.points, model.metric)[self._point_of_row]
        totals = total_rows(rows, self.labels_[fitted], model.n_clusters, model.metric)
        return measure_clusters(rows, self.labels_[fitted], totals, model.metric).among(fitted)

    def _adopt(self, model: SNNModel) -> None:
        self.__dict__.pop("probabilities_", None)
        self.model_ = model
        self.n_clusters_ = model.n_clusters
        for name, value in model.chosen.items():
            setattr(self, f"{name}_", value)
