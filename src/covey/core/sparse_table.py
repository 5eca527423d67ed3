"""The table of clusters for sparse points, which are never made dense."""

from typing import TYPE_CHECKING

import numpy as np

from covey.core.arrays import Labels
from covey.core.metrics import from_chord, onto_surface
from covey.core.params import Metric
from covey.core.table import N_REPRESENTATIVES, ClusterTable

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def measure_sparse(
    points: "csr_array", labels: Labels, n_clusters: int, metric: Metric
) -> ClusterTable:
    """Return what `measure_clusters` gives for the dense form of embedded rows."""
    from scipy.sparse import csr_array

    rows = np.flatnonzero(labels >= 0)
    points, labels = points[rows], labels[rows]
    sizes = np.bincount(labels, minlength=n_clusters).astype(np.float64)
    shape = n_clusters, len(rows)
    averaging = csr_array((1 / sizes[labels], (labels, np.arange(len(rows)))), shape=shape)
    centers = onto_surface((averaging @ points).toarray(), metric)
    row_of = np.arange(len(rows)).repeat(np.diff(points.indptr))
    changes = points.data * (points.data - 2 * centers[labels[row_of], points.indices])
    lengths = np.einsum("ij,ij->i", centers, centers)
    squares = (lengths[labels] + np.bincount(row_of, changes, len(rows))).clip(0)
    farthest = np.zeros(n_clusters)
    np.maximum.at(farthest, labels, squares)
    _, order = np.unique(np.column_stack([labels, squares]), axis=0, return_index=True)
    ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    order, ranks = order[ranks < N_REPRESENTATIVES], ranks[ranks < N_REPRESENTATIVES]
    nearest = np.full((n_clusters, N_REPRESENTATIVES), -1)
    nearest[labels[order], ranks] = rows[order]
    means = np.bincount(labels, squares, n_clusters) / sizes.clip(1)
    radii = from_chord(np.sqrt([farthest, means]), metric)
    return ClusterTable(sizes, centers, radii[0], radii[1], nearest[:, 0], nearest[:, 1:])
