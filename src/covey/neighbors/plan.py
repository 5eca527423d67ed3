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
from covey.neighbors.packets import search_in_packets
from covey.neighbors.single import search_singly
from covey.neighbors.tree import LEAF, Tree

Run = Callable[[Points, Labels, Found], int]
Source = Callable[[slice], Points]

_WIDE = 6 * BLOCK  # a wide packet prepares each leaf less often, but reaches more leaves
_PACKET_GAIN = 3.5  # how much less a leaf costs each query in a packet
_QUERIES_FOR_A_TRIAL = 2048


class SearchPlan(NamedTuple):
    run: Run  # takes queries, the point that each skips, and where to write
    task_size: int


def make_plan(tree: Tree, k: int, n_queries: int, source: Source) -> SearchPlan:
    """SearchPlan a search for the queries that `source` gives, in spatial order."""
    n_points, columns = tree.points.shape
    singly, narrow = partial(search_singly, tree, k), partial(search_in_packets, BLOCK, tree, k)

    def plan(run: Run, unit: int, reached: float) -> SearchPlan:
        quick = min(2**32 / (reached * columns), 2**19 / (k + LEAF), max(n_queries / 8, 256))
        return SearchPlan(run, max(int(quick) // unit, 1) * unit)

    if columns < WIDTH or (len(tree.leaves) and n_queries < _QUERIES_FOR_A_TRIAL):
        return plan(singly, 512, (k + LEAF) << columns)
    if n_queries < _QUERIES_FOR_A_TRIAL:
        return plan(narrow, BLOCK, n_points)
    in_packets = _points_reached(narrow, k, n_queries, source)
    alone = _points_reached(singly, k, n_queries, source) if len(tree.leaves) else np.inf
    if alone * _PACKET_GAIN < in_packets:
        return plan(singly, 512, alone * _PACKET_GAIN)
    if in_packets < min(64 * _WIDE, 0.9 * n_points):
        return plan(narrow, BLOCK, in_packets)
    return plan(partial(search_in_packets, _WIDE, tree, k), _WIDE, in_packets)


def _points_reached(run: Run, k: int, n_queries: int, source: Source) -> float:
    """Return how many points a query meets, on average over a few blocks of queries."""

    def leaves_reached(start: int) -> int:
        skipped = np.full(BLOCK, NOBODY, np.int32)
        return run(source(slice(start, start + BLOCK)), skipped, new_found(BLOCK, k))

    trials = min(n_queries // _QUERIES_FOR_A_TRIAL, 6)
    starts = [int((trial + 0.4) / trials * n_queries) // BLOCK * BLOCK for trial in range(trials)]
    return LEAF * float(np.mean(parallel_map(leaves_reached, starts))) / BLOCK
