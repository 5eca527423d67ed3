"""SNN from library parts, so that only its neighbour search differs between two runs."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from covey.core.labels import NOISE


def library_snn(points, n_neighbors, min_shared, min_density, algorithm="brute"):
    """Return labels by covey's rules, except that the search settles ties in distance."""
    distinct, point_of_row, copies = np.unique(
        points, axis=0, return_inverse=True, return_counts=True
    )
    centered = distinct - distinct.mean(axis=0)  # brute force subtracts squared lengths
    search = NearestNeighbors(n_neighbors=n_neighbors, algorithm=algorithm, n_jobs=-1)
    neighbors = search.fit(centered).kneighbors(return_distance=False)
    similarity = _similarities(neighbors)
    strong = similarity >= min_shared
    core = strong.sum(axis=1) >= min_density
    labels = _grow_clusters(neighbors, np.where(strong & core[neighbors], similarity, -1), core)
    piles = np.flatnonzero((labels == NOISE) & (copies > min_density))
    labels[piles] = len(labels) + piles
    return labels[point_of_row]


def _similarities(neighbors):
    """Return how many neighbours a point shares with each in its list, or -1 if not mutual."""
    owners, others = np.indices(neighbors.shape)[0].ravel(), neighbors.ravel()
    lists = csr_array((np.ones(others.size, np.int16), (owners, others)), (len(neighbors),) * 2)
    shared, mutual = (lists @ lists.T)[owners, others], lists[others, owners]
    return np.where(mutual, shared, -1).reshape(neighbors.shape)


def _grow_clusters(neighbors, to_core, core):
    """Join core points by their links, and give any other the cluster of its strongest link."""
    owners, places = np.nonzero((to_core >= 0) & core[:, None])
    links = coo_array((np.ones(len(owners)), (owners, neighbors[owners, places])), (len(core),) * 2)
    components = connected_components(links, directed=False)[1]
    anchors = neighbors[np.arange(len(core)), to_core.argmax(axis=1)]
    borders = np.where(to_core.max(axis=1) >= 0, components[anchors], NOISE)
    return np.where(core, components, borders)
