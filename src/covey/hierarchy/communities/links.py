"""From lists of neighbours to weighted links."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Labels, Mask
from covey.hierarchy.communities.louvain import Graph, from_matrix

NEIGHBORS = 20
NEAREST = 4  # neighbours that give a point its scale, so that five points can be a group
GAP = 8.0  # the log of the empty volume, in units of a neighbourhood's, that makes a gap
LEAST_GAP = 1.2  # in hundreds of dimensions, the tail of one blob has that much empty volume
_UNIT = 1 << 12  # weights are whole multiples of one over this


def count_neighbors(n_points: int) -> int:
    """Return how long the lists should be. Among few points, long ones would span the clusters."""
    return min(NEIGHBORS, int(np.sqrt(n_points)) + 1, n_points - 1)


def local_dimension(squares: Floats) -> float:
    """Estimate the dimension from each point's nearest distances (Levina and Bickel 2004)."""
    logs = np.log(np.maximum(squares[:, :NEAREST], np.finfo(float).tiny))
    if logs.shape[1] < 2:
        return 1.0
    return 2 / max(float(np.median(logs[:, -1] - logs[:, :-1].mean(axis=1))), 1e-3)


def gap_ratio(squares: Floats) -> float:
    """Return how many times a point's squared scale a squared distance must be to be a gap."""
    return LEAST_GAP * float(np.exp(min(2 * GAP / local_dimension(squares), 100)))


def unbroken(neighbors: Labels, squares: Floats, longest: float) -> Mask:
    """Return which links cross no gap, join no lone point, and have a square of at most `longest`.

    A gap is far longer than the scale of either end. A point is lone if half of its nearest links
    are gaps, as with the local outlier factor (Breunig et al. 2000), or lead to lone points.
    """
    scales = squares[:, :NEAREST].max(axis=1, initial=0)
    limits = np.minimum(scales, np.finfo(float).max / (ratio := gap_ratio(squares))) * ratio
    kept: Mask = (squares <= limits[:, None]) & (squares <= limits[neighbors])
    joined, half = np.ones(len(kept), np.bool_), min(NEAREST, neighbors.shape[1]) / 2
    near, is_open = neighbors[:, :NEAREST].copy(), kept[:, :NEAREST].copy()
    for _ in range(NEAREST):
        joined = (is_open & joined[near]).sum(axis=1) > half
    kept &= joined[:, None] & joined[neighbors] & (squares <= longest)
    return kept


def rank_weights(k: int) -> NDArray[np.float32]:
    """Return a weight for each place in a list. Near neighbours weigh most."""
    return (_UNIT // np.arange(2, k + 2) + 1).astype(np.float32)


def undirected(neighbors: Labels, weights: NDArray[Any]) -> Graph:
    """Return the union of the lists, in which a link weighs the sum of its two directions."""
    from scipy.sparse import csr_array

    n_points, k = neighbors.shape
    starts = np.arange(n_points + 1, dtype=np.int32 if neighbors.size < 2**30 else np.int64) * k
    listed = csr_array((weights.ravel(), neighbors.ravel(), starts), shape=(n_points, n_points))
    volumes = weights.sum(axis=1, dtype=np.float64) + listed.T @ np.ones(n_points)
    return from_matrix(listed + listed.T, volumes)
