"""From distinct points, or from their lists of neighbours, to communities."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Labels, Mask, Points, for_kernel
from covey.core.labels import NOISE
from covey.core.metrics import BLOCK_VALUES
from covey.core.table import Totals, total_points
from covey.hierarchy.communities import gaps, links
from covey.hierarchy.communities.find import JUDGES, find_communities
from covey.hierarchy.communities.louvain import components
from covey.hierarchy.gaps import with_roots_joined
from covey.hierarchy.tree import ClusterTree
from covey.jit.threads import spans
from covey.neighbors.candidates import Found
from covey.neighbors.choice import own_lists
from covey.neighbors.copies import sketch
from covey.neighbors.hashes import fingerprints, hash_order
from covey.neighbors.search import nearest
from covey.neighbors.tree import Stored, build_tree


class Demands(NamedTuple):
    """What a method asks of the communities."""

    least_size: float  # of a cluster, in the units of the masses
    least_leaves: int = 0
    longest: float = np.inf  # squared; links no longer than this must connect a cluster
    allowed: Callable[[Labels], Mask] | None = None  # which links of the lists may be used
    assign_all: bool = False


class Vertices(NamedTuple):
    """Distinct points, as far as communities need them."""

    masses: NDArray[Any]
    places: Floats  # a few coordinates, which roughly keep distances
    order: Indices  # by hash
    dimension: float
    search_among: Callable[[Indices, int], Labels] | None  # k neighbours among just some nodes


class Clustered(NamedTuple):
    """Communities, and what their lists say of distances, as squares."""

    leaves: Labels  # of each point, or NOISE
    tree: ClusterTree
    scales: Floats  # from each point to the last of its nearest few
    gap: float  # this many times its scale away from a point, a row is a stranger to it
    longest: float  # the longest link in use
    parts: Labels  # of each point: what links that cross no gap connect


def vertices_of(points: Stored, masses: NDArray[Any], dimension: float) -> Vertices:
    order = hash_order(fingerprints(points))
    return Vertices(
        masses, sketch(points), order, dimension, lambda some, k: exact_lists(points[some], k)
    )


def cluster_vertices(lists: Found, nodes: Vertices, demands: Demands) -> Clustered:
    """Cluster nodes by their lists, which must hold the squares."""
    (kept, scales), gap = gaps.unbroken(lists.indices, lists.squares), gaps.gap_ratio(lists.squares)
    near = lists.squares <= gaps.LEAST_GAP * scales[:, None]
    if lists.squares.max(where=kept, initial=0) > demands.longest:
        parts = components(
            links.undirected(lists.indices, kept & (lists.squares <= demands.longest))
        )
        kept &= parts[lists.indices] == parts[:, None]
    if demands.allowed:
        kept &= demands.allowed(lists.indices)
    longest, order = float(lists.squares.max(where=kept, initial=0)), nodes.order
    place, neighbors = np.argsort(order).astype(np.int32), lists.indices
    del lists
    judged = neighbors = place[neighbors[order]]
    kept, masses = kept[order], nodes.masses[order]
    if nodes.search_among and len(order) > JUDGES:
        judged = nodes.search_among(order[:JUDGES], min(neighbors.shape[1], links.NEIGHBORS))
    least = demands.least_size, demands.least_leaves
    leaves, joins, n_clusters, parts = find_communities(
        neighbors, kept, near[order], judged, masses, nodes.dimension, *least
    )
    if demands.assign_all:
        assign_by_lists(leaves, neighbors, nodes.places[order])
    sizes = np.bincount(leaves - NOISE, masses)[1:].astype(np.float64)
    tree = ClusterTree(sizes, joins, n_clusters)
    return Clustered(leaves[place], tree, scales, gap, longest, parts[place])


def cut_by_centers(
    tree: ClusterTree, centers: Callable[[], Points], n_clusters: int
) -> ClusterTree:
    """Cut a tree. Below its roots, those join whose leaves have the nearest centres."""
    if n_clusters < tree.n_roots:
        tree = with_roots_joined(tree, centers(), np.arange(tree.n_leaves))
    return tree.cut(n_clusters)


def leaf_totals(points: Stored, masses: NDArray[Any], leaves: Labels, n_leaves: int) -> Totals:
    """Add up the points of each leaf."""
    blocks = spans(len(points), max(BLOCK_VALUES // points.shape[1], 2 * n_leaves, 1))
    parts = (
        total_points(
            for_kernel(points[span], np.float64), leaves[span], n_leaves, masses[span] * 1.0
        )
        for span in blocks
    )
    return reduce(Totals.plus, parts)


def exact_lists(points: Stored, k: int) -> Labels:
    """Return the k nearest others of distinct points, in the order that they are given in."""
    tree = build_tree(points)
    lists = np.empty((len(points), min(k, len(points) - 1)), np.int32)
    lists[tree.order] = tree.order[own_lists(tree, k, False).indices]
    return lists


def assign_by_lists(leaves: Labels, neighbors: Labels, places: Floats) -> None:
    """Give noise the leaf of its nearest clustered neighbour, or else of the nearest place."""
    noise, members = np.flatnonzero(leaves == NOISE), np.flatnonzero(leaves != NOISE)
    if len(noise) and len(members):
        listed = leaves[neighbors[noise]]
        leaves[noise] = listed[np.arange(len(noise)), (listed != NOISE).argmax(axis=1)]
        if len(rest := noise[leaves[noise] == NOISE]):
            leaves[rest] = leaves[nearest(build_tree(places, members), places[rest])[0]]


def firmness_of(squares: Floats, usual: float) -> Floats:
    """Turn squared distances into scores from 0 to 1, of which the `usual` one gets 0.8.

    One scale serves all clusters: in many dimensions, strangers gather in the loosest of them.
    """
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.square(squares / (2 * usual or np.finfo(float).tiny))))
