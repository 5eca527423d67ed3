"""The communities of distinct points that are held in memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Labels
from covey.hierarchy.communities import links
from covey.hierarchy.communities.find import JUDGES, Communities, Limits, find_communities
from covey.neighbors.candidates import Found
from covey.neighbors.choice import own_lists
from covey.neighbors.copies import originals, sketch
from covey.neighbors.dimension import Extent
from covey.neighbors.distinct import fingerprints
from covey.neighbors.tree import Stored, Tree, build_tree


class Clustered(NamedTuple):
    """Communities, and what their search found out."""

    communities: Communities
    reach: Floats  # the squared distance from each point to its last neighbour
    longest: float  # the square of the longest link in use


def cluster_points(
    tree: Tree,
    masses: NDArray[Any],
    extent: Extent,
    k: int | None,
    approximate: bool,
    limits: Limits,
    longest: float = np.inf,
) -> tuple[Clustered, Indices]:
    """Cluster distinct points. Near copies count as one point; return too those that stand in."""
    hashes = fingerprints(tree.points)
    among, original = originals(sketch(tree.points), hashes, extent.distance)
    k = k or links.count_neighbors(len(among))
    some = among.astype(np.int32) if len(among) < len(hashes) else None
    found, reach, longest = cluster_lists(
        own_lists(tree, k, approximate, some, squares=True),
        np.argsort(hashes[among]),
        lambda judges: exact_lists(tree.points[among[judges]], k),
        np.bincount(original, masses),
        extent.dimension,
        limits,
        longest,
    )
    return Clustered(found._replace(leaves=found.leaves[original]), reach[original], longest), among


def cluster_lists(
    lists: Found,
    order: Indices,
    search_among: Callable[[Indices], Labels] | None,
    masses: NDArray[Any],
    dimension: float,
    limits: Limits,
    longest: float = np.inf,
) -> Clustered:
    """Cluster points by lists that hold their squares, using no link longer than `longest`.

    `order` shuffles the points. `search_among` takes some of them and gives lists of the same
    length among just those; without it, all the points are judges.
    """
    kept, longest = links.unbroken(lists.indices, lists.squares, longest)
    place, reach = np.argsort(order).astype(np.int32), lists.squared_radius
    neighbors, kept = place[lists.indices[order]], kept[order]
    del lists
    judged = search_among(order[:JUDGES]) if search_among and len(order) > JUDGES else neighbors
    found = find_communities(neighbors, kept, judged, masses[order], dimension, limits)
    return Clustered(found._replace(leaves=found.leaves[place]), reach, longest)


def exact_lists(points: Stored, k: int) -> Labels:
    """Return the k nearest others of distinct points, in the order that they are given in."""
    tree = build_tree(points)
    lists = np.empty((len(points), min(k, len(points) - 1)), np.int32)
    lists[tree.order] = tree.order[own_lists(tree, k, False).indices]
    return lists
