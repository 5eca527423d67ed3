"""Exact nearest neighbours.

A squared distance is the float64 sum of squared differences in column order, and equal distances
go to the point with the smaller coordinates. So no result depends on the tree, the path or the CPU.
Give a tree distinct points where you can: a query beside a pile looks at all of its copies.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Labels, for_kernel
from covey.core.threads import parallel_map, spans
from covey.neighbors.packets import PACKET, search_packets
from covey.neighbors.pool import Found
from covey.neighbors.single import search_singly
from covey.neighbors.tree import FAN, LEAF, Tree, spatial_order, storage_type

_NOBODY = -1
_CACHED_POINTS = 1 << 16  # a tree of this size is searched as fast in any order


def nearest(tree: Tree, queries: NDArray[Any]) -> tuple[Indices, Floats]:
    """Return each query's nearest point, as a row of the tree's input, and its squared distance."""
    found = search(tree, queries, 1)
    return tree.order[found.indices[:, 0]], found.reach


def search(tree: Tree, queries: NDArray[Any], k: int, with_squares: bool = False) -> Found:
    """Return the k nearest points of each query, or all the points if there are fewer."""
    found = _blank(len(queries), min(k, len(tree.points)), with_squares)
    skipped = np.full(len(queries), _NOBODY, np.int32)
    queries = for_kernel(queries, storage_type(queries))
    if not _order_pays(tree, len(queries), k):
        _fill(tree, queries, skipped, found)
        return found
    order = spatial_order(queries)

    def search_some(span: slice) -> None:
        rows = order[span]
        part = _blank(len(rows), found.indices.shape[1], with_squares)
        _fill(tree, queries.take(rows, axis=0), skipped[span], part)
        found.indices[rows], found.reach[rows] = part.indices, part.reach
        if with_squares:
            found.squares[rows] = part.squares

    parallel_map(search_some, _tasks(tree, len(queries), k))
    return found


def search_own(
    tree: Tree, k: int, with_squares: bool = False, positions: NDArray[Any] | None = None
) -> Found:
    """Return the k nearest other points of the tree's points: all, or those at sorted positions."""
    queries = tree.points if positions is None else tree.points[positions]
    skipped = np.arange(len(queries), dtype=np.int32) if positions is None else positions
    found = _blank(len(queries), min(k, len(tree.points) - 1), with_squares)
    _fill(tree, queries, for_kernel(skipped, np.int32), found, "neighbours")
    return found


def _blank(count: int, k: int, with_squares: bool) -> Found:
    squares = np.empty((count if with_squares else 0, k))
    return Found(np.empty((count, k), np.int32), np.zeros(count), squares)


def _order_pays(tree: Tree, n_queries: int, k: int) -> bool:
    if n_queries <= LEAF or len(tree.points) <= FAN * LEAF:
        return False
    return k > 2 or not len(tree.leaves) or len(tree.points) > _CACHED_POINTS


def _tasks(tree: Tree, n_queries: int, k: int) -> list[slice]:
    """Cut the queries so that a task stays short even if the tree prunes little."""
    n_points, columns = tree.points.shape
    visited = min(n_points, (k + LEAF) * 2 ** min(columns, 31))
    size = min((1 << 31) // (visited * columns), (1 << 18) // (k + LEAF), n_queries // 4)
    return spans(n_queries, max(size // PACKET, 8 if len(tree.leaves) else 1) * PACKET)


def _fill(
    tree: Tree, queries: NDArray[Any], skipped: Labels, found: Found, label: str | None = None
) -> None:
    k = found.indices.shape[1]
    if k == 0 or len(queries) == 0:
        return
    wanted = k + int(skipped[0] != _NOBODY)
    path = search_singly if len(tree.leaves) else search_packets

    def search_some(span: slice) -> None:
        part = Found(found.indices[span], found.reach[span], found.squares[span])
        path(tree, for_kernel(queries[span], np.float64), skipped[span], wanted, part)

    parallel_map(search_some, _tasks(tree, len(queries), k), label)
