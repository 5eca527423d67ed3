"""Fine communities, the clusters that they make up, and the order in which they merge."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Indices, Labels, Mask
from covey.core.labels import NOISE
from covey.hierarchy.communities import gaps, links
from covey.hierarchy.communities.linkage import merge_order
from covey.hierarchy.communities.louvain import (
    Graph,
    added,
    components,
    contract,
    louvain,
    move_nodes,
    subgraph,
    within,
)
from covey.neighbors.shared import count_overlaps

FINEST = 32.0  # the resolution of the leaves, which gives a few hundred
SLOPE = 0.0075  # the leak that a unit of entropy is worth, over the log of the dimension
SHARE_OF_FINEST = 0.5  # or this share of what it costs the leaves, which follow no real border
JUDGES = 8192  # points whose links judge the levels, so that more rows do not make finer clusters
_STEP, _COARSEST = 0.75, 0.01  # the resolutions tried


class Communities(NamedTuple):
    """The leaves, and how they join. The first joins make the clusters whole."""

    leaves: Labels  # of each point, or NOISE
    joins: Indices  # as in `ClusterTree`
    n_clusters: int
    parts: Labels  # of each point: what the kept links connect


def find_communities(
    neighbors: Labels,
    kept: Mask,
    near: Mask,
    judged: Labels,
    masses: NDArray[Any],
    dimension: float,
    least_size: float,
    least_leaves: int,
) -> Communities:
    """Cluster distinct points, which are in the order of their hashes, by their `kept` links.

    `judged` has the lists of the first JUDGES points among just those, or is `neighbors`. `masses`
    only decide which clusters reach `least_size`. The `near` links are hardly longer than their
    point's scale, and show which clusters are only lone points.
    """
    graph = links.undirected(neighbors, kept)
    leaves = louvain(graph, FINEST)
    fine = contract(graph, leaves)
    parts, trusted = components(fine)[leaves], kept
    if len(judged) < len(neighbors):
        trusted = parts[judged] == parts[: len(judged), None]
        fine = _plus(fine, judged, trusted, leaves)
    clusters, resolution = _best_level(fine, leaves, judged, trusted, dimension)
    clusters = move_nodes(graph, resolution, clusters[leaves])
    leaves = _leaves_within(graph, clusters, leaves, least_leaves)
    whole = _plus(contract(graph, leaves), judged, np.ones_like(trusted), leaves)
    of_leaf = np.empty(len(whole.volumes), np.int32)
    of_leaf[leaves] = clusters
    of_leaf = components(within(whole, of_leaf))  # moves can leave a cluster in pieces
    clusters = of_leaf[leaves]
    large = np.bincount(clusters, masses) >= least_size
    large[clusters[gaps.scattered(neighbors, near, parts, clusters)]] = False
    large = large[of_leaf]
    numbers = np.where(large, np.cumsum(large) - 1, NOISE).astype(np.int32)
    joins = merge_order(subgraph(whole, large), of_leaf[large])
    return Communities(numbers[leaves], joins, len(np.unique(of_leaf[large])), parts)


def _leaves_within(graph: Graph, clusters: Labels, old: Labels, least: int) -> Labels:
    """Return leaves that lie within the clusters: at least `least`, if there are so many points."""
    graph, resolution = within(graph, clusters), FINEST
    pieces = np.unique(clusters.astype(np.int64) << 32 | old, return_inverse=True)[1]
    leaves = louvain(graph, resolution, pieces.astype(np.int32))
    while len(np.unique(leaves[graph.volumes > 0])) < least and resolution < len(leaves):
        resolution = max(2 * resolution, least / 4)
        leaves = louvain(graph, resolution)
    return leaves


def _plus(graph: Graph, judged: Labels, kept: Mask, leaves: Labels) -> Graph:
    """Add the links of the judges, who are the first points, to a graph of leaves."""
    judges = contract(links.undirected(judged, kept), leaves)
    scale = len(leaves) // len(judged)
    return added(
        graph, judges._replace(weights=judges.weights * scale, volumes=judges.volumes * scale)
    )


def _best_level(
    fine: Graph, leaves: Labels, judged: Labels, trusted: Mask, dimension: float
) -> tuple[Labels, float]:
    """Coarsen the leaves step by step, and return the best level with its resolution.

    Finer levels have more entropy (Rényi's of order 2, the log of the effective number of clusters)
    but leak more: a larger share of the links' weight runs between clusters. The leak grows slowly
    while splits follow real borders, and fast after that, so the best level is where entropy stops
    paying for it. Every border leaks more in more dimensions, and among fewer points. Links weigh
    by the neighbours that their ends share (Jarvis and Patrick 1973), so that those of stray points
    count for little.
    """
    k, shared = judged.shape[1], count_overlaps(judged)
    weights = links.rank_weights(k).astype(np.float64) * trusted * shared / (2.0 * k + 2 - shared)
    starts, ends = np.broadcast_to(leaves[: len(judged), None], judged.shape), leaves[judged]
    crossing = starts != ends
    starts, ends, leaks = (
        starts[crossing],
        ends[crossing],
        weights[crossing] / max(weights.sum(), 1),
    )
    sizes = np.bincount(leaves) / len(leaves)

    levels, resolutions = [np.arange(len(sizes), dtype=np.int32)], [FINEST]
    while (resolution := resolutions[-1] * _STEP) > _COARSEST:
        joined = louvain(contract(fine, levels[-1]), resolution)[levels[-1]]
        levels.append(move_nodes(fine, resolution, joined))
        resolutions.append(resolution)
    entropy = np.array([-np.log(np.square(np.bincount(level, sizes)).sum()) for level in levels])
    leak = np.array([leaks[level[starts] != level[ends]].sum() for level in levels])
    slope = max(SLOPE * np.log(max(dimension, 1)), SHARE_OF_FINEST * leak[0] / max(entropy[0], 1))
    best = np.argmax(slope * entropy - leak)
    return levels[best], resolutions[best]
