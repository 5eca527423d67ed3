"""The communities of distinct points that are held in memory."""

import numpy as np

from covey.core.arrays import Floats, Indices, Labels
from covey.hierarchy.communities.find import Communities, Limits, find_communities
from covey.neighbors.choice import own_lists
from covey.neighbors.copies import originals, sketch
from covey.neighbors.dimension import Extent
from covey.neighbors.distinct import fingerprints
from covey.neighbors.tree import Stored, Tree, build_tree


def cluster_points(
    tree: Tree, masses: Floats | Indices, extent: Extent, k: int, approximate: bool, limits: Limits
) -> tuple[Communities, Floats]:
    """Return the communities, and each point's squared distance to its last neighbour.

    Near copies count as one point.
    """
    hashes = fingerprints(tree.points)
    among, original = originals(sketch(tree.points), hashes, extent.distance)
    some = among.astype(np.int32) if len(among) < len(hashes) else None
    lists = own_lists(tree, k, approximate, some, squares=True)
    found = find_communities(
        lists,
        np.bincount(original, masses),
        hashes[among],
        extent.dimension,
        lambda judges: exact_lists(tree.points[among[judges]], k),
        limits,
    )
    return found._replace(leaves=found.leaves[original]), lists.squared_radius[original]


def exact_lists(points: Stored, k: int) -> Labels:
    """Return the k nearest others of distinct points, in the order that they are given in."""
    tree = build_tree(points)
    lists = np.empty((len(points), min(k, len(points) - 1)), np.int32)
    lists[tree.order] = tree.order[own_lists(tree, k, False).indices]
    return lists
