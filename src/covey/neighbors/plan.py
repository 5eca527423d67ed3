"""Choosing how to search, by trying a few queries. The choice never changes a result."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Labels, Points
from covey.jit.lanes import WIDTH
from covey.jit.threads import parallel_map
from covey.neighbors.candidates import NOBODY, Found, new_found
from covey.neighbors.estimates import BLOCK
from covey.neighbors.flat import TILE, pack_panels, search_panels
from covey.neighbors.packets import search_in_packets
from covey.neighbors.single import search_singly
from covey.neighbors.tree import LEAF, Tree

Run = Callable[[Points, Labels, Found], int]
Source = Callable[[slice], Points]

_WIDE = 6 * BLOCK  # a wide packet prepares each leaf less often, but reaches more leaves
_PACKET_GAIN = 3.5  # how much less a leaf costs each query in a packet
_QUERIES_FOR_A_TRIAL = 2048
_FLAT_GAIN = 4  # how much less a point costs each query in panels than in a packet
_FEW_POINTS, _MOST_FLAT = 1 << 10, 1 << 15
_PANEL_VALUES = 1 << 22  # panels are a second copy of the points


class SearchPlan(NamedTuple):
    run: Run  # takes queries, the point that each skips, and where to write
    task_size: int


def plan_without_order(tree: Tree, k: int, n_queries: int, source: Source) -> SearchPlan | None:
    """Plan a search among so few points that putting the queries in order would cost more."""
    n_points, columns = tree.points.shape
    is_flat = columns >= WIDTH and n_points <= _FEW_POINTS and n_queries >= TILE
    return _flat_plan(tree, k, n_queries, source) if is_flat else None


def _flat_plan(tree: Tree, k: int, n_queries: int, source: Source) -> SearchPlan | None:
    """Plan to estimate every distance, unless float32 is too coarse to rule points out."""
    if tree.points.size > _PANEL_VALUES:
        return None
    everyone = np.arange(len(tree.points), dtype=np.int32)
    run = partial(search_panels, pack_panels(tree.points, everyone, tree.points), k)
    if _work_of(run, k, n_queries, source) > 2 * k + WIDTH:
        return None
    quick = min(2**32 / tree.points.size, 2**19 / (k + LEAF), max(n_queries / 8, 1024))
    return SearchPlan(run, max(int(quick) // TILE, 1) * TILE)


def make_plan(tree: Tree, k: int, n_queries: int, source: Source) -> SearchPlan:
    """Plan a search for the queries that `source` gives, in spatial order."""
    n_points, columns = tree.points.shape
    singly, narrow = partial(search_singly, tree, k), partial(search_in_packets, BLOCK, tree, k)

    def plan(run: Run, unit: int, reached: float) -> SearchPlan:
        quick = min(2**32 / (reached * columns), 2**19 / (k + LEAF), max(n_queries / 8, 256))
        return SearchPlan(run, max(int(quick) // unit, 1) * unit)

    if columns < WIDTH or (len(tree.leaves) and n_queries < _QUERIES_FOR_A_TRIAL):
        return plan(singly, 512, (k + LEAF) << columns)
    if n_queries < _QUERIES_FOR_A_TRIAL:
        return plan(narrow, BLOCK, n_points)
    in_packets = LEAF * _work_of(narrow, k, n_queries, source)
    alone = LEAF * _work_of(singly, k, n_queries, source) if len(tree.leaves) else np.inf
    prunes_little = n_points <= min(_FLAT_GAIN * min(in_packets, alone * _PACKET_GAIN), _MOST_FLAT)
    if prunes_little and (flat := _flat_plan(tree, k, n_queries, source)):
        return flat
    if alone * _PACKET_GAIN < in_packets:
        return plan(singly, 512, alone * _PACKET_GAIN)
    if in_packets < min(64 * _WIDE, 0.9 * n_points):
        return plan(narrow, BLOCK, in_packets)
    return plan(partial(search_in_packets, _WIDE, tree, k), _WIDE, in_packets)


def _work_of(run: Run, k: int, n_queries: int, source: Source) -> float:
    """Return what a run counts for each query, on average over a few blocks of queries."""

    def count(start: int) -> int:
        skipped = np.full(BLOCK, NOBODY, np.int32)
        return run(source(slice(start, start + BLOCK)), skipped, new_found(BLOCK, k))

    trials = min(n_queries // _QUERIES_FOR_A_TRIAL, 6) or 1
    starts = [int((trial + 0.4) / trials * n_queries) // BLOCK * BLOCK for trial in range(trials)]
    return float(np.mean(parallel_map(count, starts))) / BLOCK
