"""The public way to make a neighbour graph."""

from typing import Literal

from numpy.typing import ArrayLike

from covey.core.errors import CoveyError
from covey.core.inputs import check_filled, read_rows
from covey.core.params import METRICS, Metric, check_choice, check_whole, checked_jobs
from covey.jit.threads import use_threads
from covey.neighbors.distinct import distinct_points
from covey.neighbors.graph import NeighborGraph


def neighbor_graph(
    X: ArrayLike,
    n_neighbors: int | None = None,
    *,
    indices: ArrayLike | None = None,
    metric: Metric = "euclidean",
    search: Literal["exact", "approximate"] = "exact",
    n_jobs: int | None = None,
) -> NeighborGraph:
    """Find the nearest other points of every row, for `SNN.fit(X, graph=...)` or for export.

    Parameters
    ----------
    X : array of shape (rows, columns)
        Identical rows count as one point.
    n_neighbors : int
        With `indices` it may be left out, to use all the neighbours that they hold.
    indices : integer array of shape (rows, candidates), optional
        Row numbers from an approximate index, in any order, to use in place of a search. A row's
        own number, repeats and -1 are ignored. A row left with too few is searched exactly.
    metric : "euclidean", "cosine" or "geo"
    search : "exact" or "approximate"
        In many columns the approximate search takes time in proportion to the rows, and the exact
        one to their square. Neither depends on the order of the rows.
    n_jobs : int or None
        The number of threads. None uses all cores.
    """
    check_choice("metric", metric, METRICS)
    check_choice("search", search, ("exact", "approximate"))
    if n_neighbors is not None:
        check_whole("n_neighbors", n_neighbors, 1)
    rows, _ = read_rows(X, metric)
    check_filled(rows)
    with use_threads(checked_jobs(n_jobs)):
        if indices is not None:
            return NeighborGraph.from_table(rows, indices, n_neighbors, metric)
        if n_neighbors is None:
            raise CoveyError("Give n_neighbors, or the indices from an approximate search.")
        rough = search == "approximate"
        return NeighborGraph.search(
            distinct_points(rows, metric, rough), n_neighbors, metric, rough
        )
