"""A given number of clusters: merge basins, those least worth keeping apart first."""

import heapq
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from covey.cfplus.entries import Entries
from covey.cfplus.guard import Terrain
from covey.core.arrays import Floats, Indices
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.core.peaks import Saddles
from covey.core.table import total_points
from covey.core.unionfind import components
from covey.neighbors.search import search_own
from covey.neighbors.tree import build_tree

_NEIGHBORS = 5
_NO_SADDLES = Saddles(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


class _Ways(NamedTuple):
    """Ways to merge two groups: over a saddle, or across a gap that is measured in thresholds."""

    first: Indices
    second: Indices
    heights: Floats
    gaps: Floats


def merge_down(
    terrain: Terrain, entries: Entries, threshold: float, wanted: int, least_weight: float
) -> Indices:
    """Return `wanted` groups of microclusters. Islands lighter than `least_weight` stay noise.

    If there are too few basins, single microclusters are merged instead.
    """
    if entries.size < wanted:
        raise CoveyError(
            f"n_clusters={wanted} is more than the {entries.size} microclusters. "
            "Ask for fewer, or lower the threshold."
        )
    basins, peaks, saddles = terrain
    islands = components(len(peaks), saddles.first, saddles.second)[basins]
    kept = np.bincount(islands, entries.weights)[islands] >= least_weight
    kept |= np.count_nonzero(kept) < wanted
    if len(np.unique(basins[kept])) < wanted:
        basins, peaks, saddles = np.arange(entries.size), entries.weights, _NO_SADDLES
    members, groups = entries.take(np.flatnonzero(kept)), basins[kept]
    while (excess := len(np.unique(groups)) - wanted) > 0:  # until near neighbours have joined all
        weights = np.bincount(groups, members.weights, len(peaks)).astype(float)
        usable = weights[saddles.first] > 0
        over = [part[usable] for part in (*saddles, np.zeros(len(usable)))]
        across = _gaps(members, groups, len(peaks), threshold)
        ways = _Ways._make(map(np.concatenate, zip(over, across, strict=True)))
        groups, saddles = _merge_cheapest(ways, weights, peaks, excess)[groups], _NO_SADDLES
    found = np.full(entries.size, NOISE)
    found[kept] = groups
    return found


def _gaps(members: Entries, groups: Indices, n_groups: int, threshold: float) -> _Ways:
    """Return the ways from each group to those with the nearest centres."""
    totals = total_points(members.means, groups.astype(np.int32), n_groups, members.weights)
    centers, present = totals.means(), np.flatnonzero(totals.sizes)
    offsets = np.square(members.means - centers[groups]).sum(axis=1)
    spreads = np.bincount(groups, members.spreads + members.weights * offsets)
    tree = build_tree(centers[present])
    found = search_own(tree, _NEIGHBORS, with_squares=True)
    ids = present[tree.order]
    radii = np.sqrt(spreads[ids] / totals.sizes[ids])
    gaps = np.sqrt(found.squares) - radii[:, None] - radii[found.indices]
    first, second = np.repeat(ids, gaps.shape[1]), ids[found.indices.ravel()]
    return _Ways(first, second, np.zeros(gaps.size), gaps.ravel().clip(0) / threshold)


def _merge_cheapest(ways: _Ways, weights: Floats, peaks: Floats, merges: int) -> Indices:
    """Merge up to `merges` times, at a cost of the lighter group's weight times its separation."""
    first, second, heights, gaps = (part.tolist() for part in ways)
    weight, peak = weights.tolist(), peaks.tolist()
    sets = DisjointSet(range(len(weight)))
    # Costs only rise as groups grow, so a way is priced again only when it comes up.
    queue = [(0.0, way) for way in range(len(first))]
    made: list[int] = []
    while queue and len(made) < merges:
        known, way = heapq.heappop(queue)
        one, other = sets[first[way]], sets[second[way]]
        if one == other:
            continue
        depth = 1 - heights[way] / min(peak[one], peak[other])
        cost = min(weight[one], weight[other]) * (depth**2 + gaps[way])
        if cost > known:
            heapq.heappush(queue, (cost, way))
            continue
        sets.merge(one, other)
        weight[sets[one]], peak[sets[one]] = (
            weight[one] + weight[other],
            max(peak[one], peak[other]),
        )
        made.append(way)
    return components(len(weight), ways.first[made], ways.second[made])
