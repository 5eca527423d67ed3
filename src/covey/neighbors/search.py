"""Exact nearest neighbours.

A squared distance is the float64 sum of squared differences in column order, and equal distances
go to the point with the smaller coordinates. So no result depends on the tree, the path or the CPU.
Give a tree distinct points where you can: a query beside a pile looks at all of its copies.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Labels, Points, for_kernel
from covey.jit.lanes import WIDTH
from covey.jit.threads import parallel_map, spans
from covey.neighbors.candidates import NOBODY, Found, new_found
from covey.neighbors.plan import make_plan, plan_without_order
from covey.neighbors.tree import FAN, LEAF, Stored, Tree, spatial_order, storage_type

_CACHED_POINTS = 1 << 16  # a tree of this size is searched as fast in any order


def nearest(tree: Tree, queries: NDArray[Any]) -> tuple[Indices, Floats]:
    """Return each query's nearest point, as a row of the tree's input, and its squared distance."""
    found = search(tree, queries, 1)
    return tree.order[found.indices[:, 0]], found.squared_radius


def search(tree: Tree, queries: NDArray[Any], k: int, with_squares: bool = False) -> Found:
    """Return the k nearest points of each query, or all the points if there are fewer."""
    found = new_found(len(queries), min(k, len(tree.points)), with_squares)
    skipped = np.full(len(queries), NOBODY, np.int32)
    queries = for_kernel(queries, storage_type(queries))
    _fill(tree, queries, _order_pays(tree, len(queries), k), skipped, found)
    return found


def search_own(
    tree: Tree, k: int, with_squares: bool = False, positions: NDArray[Any] | None = None
) -> Found:
    """Return the k nearest other points of the tree's points: all, or those at sorted positions."""
    queries = tree.points if positions is None else tree.points[positions]
    skipped = np.arange(len(queries), dtype=np.int32) if positions is None else positions
    found = new_found(len(queries), min(k, len(tree.points) - 1), with_squares)
    _fill(tree, queries, False, for_kernel(skipped, np.int32), found)
    return found


def _order_pays(tree: Tree, n_queries: int, k: int) -> bool:
    if n_queries <= LEAF or len(tree.points) <= FAN * LEAF:
        return False
    return k > 2 or tree.points.shape[1] >= WIDTH or len(tree.points) > _CACHED_POINTS


def _fill(tree: Tree, queries: Stored, sort: bool, skipped: Labels, found: Found) -> None:
    """Search for queries that are in spatial order, or with `sort` are put in it if need be."""
    k, order = found.indices.shape[1], None
    if k == 0 or len(queries) == 0:
        return

    def some(span: slice) -> Points:
        taken = queries[span] if order is None else queries.take(order[span], axis=0)
        return for_kernel(taken, np.float64)

    def search_some(span: slice) -> None:
        if order is None:
            plan.run(some(span), skipped[span], Found._make(part[span] for part in found))
            return
        part = found.blank(span.stop - span.start)
        plan.run(some(span), skipped[span], part)
        found.put(order[span], part)

    wanted = tree, k + int(skipped[0] != NOBODY), len(queries), some
    flat = plan_without_order(*wanted)
    order = spatial_order(queries) if sort and not flat else None
    plan = flat or make_plan(*wanted)
    parallel_map(search_some, spans(len(queries), plan.task_size), "neighbours")
