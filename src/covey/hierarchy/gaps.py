"""The gaps between groups that no link joins."""

from dataclasses import replace

import numpy as np

from covey.core.arrays import Floats, Indices
from covey.core.unionfind import components
from covey.hierarchy.tree import NO_JOINS, ClusterTree, link
from covey.neighbors.search import search_own
from covey.neighbors.tree import Stored, build_tree

_NEIGHBORS = 8


def find_gaps(points: Stored, groups: Indices) -> tuple[Indices, Floats]:
    """Return pairs of points that connect all the groups, and their distances, nearest first.

    A point's neighbours may all be in its own group, so the groups are thinned out until they see
    each other. A gap that is found late is thereby somewhat overstated.
    """
    pairs, squares = [NO_JOINS], [np.empty(0)]
    searched = np.arange(len(points))
    while len(searched) and groups.min() < groups.max():
        tree = build_tree(points, searched)
        found = search_own(tree, _NEIGHBORS, with_squares=True)
        own = groups[tree.order]
        starts, places = np.nonzero(own[found.indices] != own[:, None])
        pairs.append(tree.order[np.column_stack([starts, found.indices[starts, places]])])
        squares.append(found.squares[starts, places])
        if np.bincount(own).max() == 1:  # each group has seen its nearest
            groups = components(groups.max() + 1, *groups[np.concatenate(pairs)].T)[groups]
        searched = searched[np.argsort(groups[searched], kind="stable")]
        ranks = np.arange(len(searched)) - np.searchsorted(groups[searched], groups[searched])
        searched = np.sort(searched[ranks % (_NEIGHBORS // 2) == 0])
    joined, lengths = np.concatenate(pairs), np.sqrt(np.concatenate(squares))
    order = np.lexsort((joined[:, 0] << 32 | joined[:, 1], lengths))
    return joined[order], lengths[order]


def with_roots_joined(tree: ClusterTree, points: Stored, leaves: Indices) -> ClusterTree:
    """Return the tree with one root, the nearest joined first. `leaves` is that of each point."""
    roots = components(tree.n_leaves, *tree.joins.T)
    joins = np.concatenate([tree.joins, leaves[find_gaps(points, roots[leaves])[0]]])
    return replace(tree, joins=joins[link(tree.n_leaves, joins)[1]])
