"""Choosing between the exact search and the approximate one."""

from covey.neighbors.candidates import Found
from covey.neighbors.cells import build_cells, search_cells
from covey.neighbors.dimension import FEW_DIMENSIONS
from covey.neighbors.limits import check_lists
from covey.neighbors.search import search_own
from covey.neighbors.tree import Tree


def own_lists(tree: Tree, k: int, approximate: bool, squares: bool = False) -> Found:
    """Return the k nearest others of a tree's points. In few columns, exact search is faster."""
    check_lists(len(tree.points), k)
    if approximate and tree.points.shape[1] > FEW_DIMENSIONS:
        return search_cells(build_cells(tree.points, k), None, k, squares)
    return search_own(tree, k, squares)
