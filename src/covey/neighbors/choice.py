"""Choosing between the exact search and the approximate one."""

from typing import Literal, get_args

import numpy as np

from covey.core.arrays import Labels
from covey.neighbors.candidates import Found
from covey.neighbors.cells import build_cells, search_cells
from covey.neighbors.dimension import FEW_DIMENSIONS
from covey.neighbors.limits import check_lists
from covey.neighbors.search import search_own
from covey.neighbors.tree import Tree, tree_of_ordered

Search = Literal["auto", "exact", "approximate"]
SEARCHES: tuple[Search, ...] = get_args(Search)
CHEAP_ROWS = 20_000  # up to here, comparing all pairs takes about a second


def own_lists(
    tree: Tree, k: int, approximate: bool, among: Labels | None = None, squares: bool = False
) -> Found:
    """Return the k nearest others of a tree's points, or of those `among` them among themselves.

    Lists hold positions in `among`, if given. In few columns the exact search is the faster, so it
    serves for both.
    """
    points = tree.points
    check_lists(len(points if among is None else among), k)
    if approximate and points.shape[1] > FEW_DIMENSIONS:
        found = search_cells(build_cells(points, k, among), None, k, squares)
        if among is None:
            return found
        position = np.empty(len(points), np.int32)
        position[among] = np.arange(len(among))
        return found._replace(indices=position[found.indices])
    if among is not None:
        tree = tree_of_ordered(points[among], among.astype(np.int64))
    return search_own(tree, k, squares)
