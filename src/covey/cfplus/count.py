"""A given number of clusters: merge basins, those least worth keeping apart first."""

from typing import NamedTuple

import numpy as np

from covey.cfplus.density import Terrain
from covey.cfplus.peaks import Saddles
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Indices, distinct_values
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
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
    if len(distinct_values(basins[kept])) < wanted:
        basins, peaks, saddles = np.arange(entries.size), entries.weights, _NO_SADDLES
    members, groups = entries.take(np.flatnonzero(kept)), basins[kept]
    while (
        len(distinct_values(groups)) > wanted
    ):  # again, if the ways to near groups did not join enough
        weights = np.bincount(groups, members.weights, len(peaks)).astype(float)
        usable = weights[saddles.first] > 0
        over = [part[usable] for part in (*saddles, np.zeros(len(usable)))]
        across = _gaps(members, groups, len(peaks), threshold)
        ways = _Ways._make(map(np.concatenate, zip(over, across, strict=True)))
        groups, saddles = _merge_cheapest(ways, weights, peaks, wanted)[groups], _NO_SADDLES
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


def _merge_cheapest(ways: _Ways, weights: Floats, peaks: Floats, wanted: int) -> Indices:
    """Return what each group merges into, until `wanted` are left or the ways run out.

    A merge costs the lighter group's weight times its separation. Costs rise as groups grow, so
    each round makes only a few of the merges that remain, and prices the rest again.
    """
    roots, peaks = np.arange(len(weights)), peaks.copy()
    while len(ways.first) and (excess := np.count_nonzero(weights) - wanted):
        first, second, heights, gaps = ways
        lead = weights[first] - weights[second]
        light = np.where(np.where(lead == 0, first < second, lead < 0), first, second)
        depths = 1 - heights / np.minimum(peaks[first], peaks[second])
        costs = weights[light] * (depths**2 + gaps)
        cheapest = np.full(len(weights), np.inf)
        np.minimum.at(cheapest, light, costs)
        offers = np.flatnonzero(costs == cheapest[light])
        offers = offers[np.unique(light[offers], return_index=True)[1]]  # one from each group
        taken = offers[np.argsort(costs[offers], kind="stable")[: excess // 4 + 1]]
        into = components(len(weights), first[taken], second[taken])
        roots, weights = into[roots], np.bincount(into, weights, len(into)).astype(float)
        np.maximum.at(peaks, into, peaks.copy())
        apart = into[first] != into[second]
        ways = _Ways(into[first[apart]], into[second[apart]], heights[apart], gaps[apart])
    return roots
