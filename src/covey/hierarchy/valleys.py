"""The valley test: which basins are one cluster.

This is persistence-based merging (ToMATo, Chazal et al. 2013) on pooled evidence. A valley's depth
adds up how far the density falls from the lower peak to the highest saddle; how much less
neighbours share across it than inside (Jarvis and Patrick 1973); and how few of the links across it
are short. Two groups stay apart if that exceeds what `valley` asks for and what counting noise
explains, added in quadrature. Each group joins across its highest saddle first.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Mask
from covey.core.unionfind import find
from covey.hierarchy.basins import (
    HEIGHTS,
    NEAR_SPREADS,
    NODES,
    PAIRS,
    ROUGHNESS,
    ROWS,
    SHARED,
    SPREADS,
    Basins,
)
from covey.hierarchy.borders import CROSSINGS, LINKS, OVERLAPS, SHORTNESS, Borders
from covey.hierarchy.constants import (
    DOUBT,
    GAP_WEIGHT,
    OVERLAP_WEIGHT,
    SHORT_SHARE,
    SMOOTH,
    THIN_DOUBT,
)
from covey.hierarchy.density import filled_dimension
from covey.jit.decorators import inline, kernel

_OPEN, _CROSSED, _GONE = range(3)
_SCRAMBLER = 0x2545_F491_4F6C_DD1D

States = NDArray[np.int8]


class Rules(NamedTuple):
    """What a method asks of the tree."""

    n_neighbors: int
    valley: float
    min_cluster_size: float
    n_clusters: int | None
    unit: float = math.inf  # the weight of one independent observation, if a node can hold several
    bridges: bool = True  # whether a cluster may span a gap that no link crosses
    fewest_rows: float = 0  # that a valley can set off


class Valleys(NamedTuple):
    """Borders as last measured, each named by the basins at its highest saddle."""

    first: Indices
    second: Indices
    depths: Floats
    needed: Floats  # to stay apart
    heights: Floats  # of the lower side
    rows: Floats  # of the lighter side
    doubts: Floats  # the depth that counting noise explains

    def take(self, which: Indices | Mask) -> "Valleys":
        return Valleys._make(part[which] for part in self)


class Merged(NamedTuple):
    groups: Indices  # of each basin, named by one of them
    sums: Floats  # of each group, under its name
    crossed: Valleys
    kept: Valleys  # those that a link crosses


class _Test(NamedTuple):
    k: float
    dimension: float
    unit: float
    fewest_rows: float
    asked: float  # the depth that `valley` asks for
    doubt: float
    thin_doubt: float
    smooth: float
    overlap_weight: float
    gap_weight: float
    short_share: float


class _Groups(NamedTuple):
    """Basins as they are joined. A group is kept at its root."""

    parents: Indices
    sums: Floats
    peaks: Floats
    way_out: Indices  # the highest of its borders that can be crossed, or -1
    rounds: Indices  # the last in which it changed


def merge_basins(basins: Basins, borders: Borders, dimension: float, rules: Rules) -> Merged:
    """Join basins in rounds, until every valley that is left is deep enough."""
    count, sums = len(basins.peaks), basins.sums.copy()
    groups = _Groups(np.arange(count), sums, basins.heights.copy(), *np.zeros((2, count), np.int64))
    order = np.argsort(-borders.heights, kind="stable")
    borders = Borders._make(part.take(order, axis=0) for part in borders)
    valleys = Valleys(borders.first.copy(), borders.second.copy(), *np.zeros((5, len(order))))
    asked = -math.log(rules.valley) if rules.valley else math.inf
    known = rules.n_neighbors, dimension, rules.unit, rules.fewest_rows, asked
    tuned = DOUBT, THIN_DOUBT, SMOOTH, OVERLAP_WEIGHT, GAP_WEIGHT, SHORT_SHARE
    test = _Test._make(map(float, (*known, *tuned)))
    live, states = np.arange(len(order)), np.zeros(len(order), np.int8)
    slots = np.empty(2 << len(order).bit_length(), np.int64)
    _merge(groups, borders, valleys, test, live, states, slots)
    is_kept = (states == _OPEN) & (borders.sums[:, LINKS] > 0)
    crossed, kept = (valleys.take(np.flatnonzero(which)) for which in (states == _CROSSED, is_kept))
    return Merged(groups.parents, sums, crossed, kept)


@kernel
def _merge(
    groups: _Groups,
    borders: Borders,
    valleys: Valleys,
    test: _Test,
    live: Indices,
    states: States,
    slots: Indices,
) -> None:
    count, number = len(live), 0
    while True:
        for border in live[:count]:
            groups.way_out[borders.first[border]] = groups.way_out[borders.second[border]] = -1
        for border in live[:count][::-1]:
            first, second = borders.first[border], borders.second[border]
            if max(groups.rounds[first], groups.rounds[second]) == number:
                _measure(groups, borders, border, test, valleys)
            if valleys.depths[border] < valleys.needed[border] and borders.sums[border, LINKS]:
                groups.way_out[first] = groups.way_out[second] = border
        number += 1
        if not _cross(groups, borders, live[:count], states, number):
            break
        count = _pool(groups, borders, live[:count], states, slots, number)
    for basin in range(len(groups.parents)):
        groups.parents[basin] = find(groups.parents, basin)


@inline
def _cross(groups: _Groups, borders: Borders, live: Indices, states: States, number: int) -> bool:
    """Cross the borders that are the way out of their smaller side. Return whether any was.

    The larger side has no say, or two clusters could meet in a speck that lies between them.
    """
    crossed = False
    for border in live:
        small, large = borders.second[border], borders.first[border]
        if groups.sums[large, NODES] < groups.sums[small, NODES]:
            small, large = large, small
        if groups.way_out[small] == border:
            groups.parents[small], states[border], crossed = large, _CROSSED, True
            borders.first[border] = small
    for border in live:
        if states[border] == _CROSSED:
            small = borders.first[border]
            root = find(groups.parents, small)
            groups.rounds[root] = number
            groups.peaks[root] = max(groups.peaks[root], groups.peaks[small])
            for column in range(groups.sums.shape[1]):
                groups.sums[root, column] += groups.sums[small, column]
    return crossed


@inline
def _pool(
    groups: _Groups, borders: Borders, live: Indices, states: States, slots: Indices, number: int
) -> int:
    """Add up the borders that now lie between the same groups. Return how many are left."""
    size, count, parents = 2, 0, groups.parents
    while size < 2 * len(live):
        size *= 2
    for slot in range(size):
        slots[slot] = -1
    for border in live:
        if states[border] == _CROSSED:
            continue
        ends = find(parents, borders.first[border]), find(parents, borders.second[border])
        first, second = min(ends), max(ends)
        borders.first[border], borders.second[border], twin = first, second, -1
        if first != second and max(groups.rounds[first], groups.rounds[second]) == number:
            slot = ((first << 32 | second) * _SCRAMBLER >> 32) & (size - 1)
            twin = slots[slot]
            while twin >= 0 and (borders.first[twin] != first or borders.second[twin] != second):
                slot = (slot + 1) & (size - 1)
                twin = slots[slot]
            slots[slot] = border if twin < 0 else twin
        if first != second and twin < 0:
            live[count], count = border, count + 1
            continue
        states[border] = _GONE
        for column in range(borders.sums.shape[1] if twin >= 0 else 0):
            borders.sums[twin, column] += borders.sums[border, column]
    return count


@inline
def _measure(groups: _Groups, borders: Borders, border: int, test: _Test, valleys: Valleys) -> None:
    """Write down a valley's depth, and the depth that it needs."""
    first, second, across = borders.first[border], borders.second[border], borders.sums[border]
    one, other = groups.sums[first], groups.sums[second]
    nodes = one[NODES] + other[NODES]
    spreads = max(one[SPREADS] + other[SPREADS], one[NEAR_SPREADS] + other[NEAR_SPREADS])
    filled = filled_dimension(spreads / nodes)
    fall = min(groups.peaks[first], groups.peaks[second]) - borders.heights[border]
    # Each of two neighbours counts in its own list.
    inside = (one[SHARED] + other[SHARED]) / (one[PAIRS] + other[PAIRS]) + 2
    overlap = np.log(inside / (across[OVERLAPS] / across[CROSSINGS] + 2))
    gap = np.log((across[CROSSINGS] + test.k) / (across[SHORTNESS] / test.short_share + 1))
    depth = fall * min(filled / test.dimension, 1)
    depth += test.overlap_weight * overlap + test.gap_weight * gap

    thin = max(2 - filled, 0) / (1 + across[CROSSINGS] / test.k**2)
    chance = test.doubt * np.sqrt(np.log(nodes) / test.k) + test.thin_doubt * thin
    doubt = max(_noise(one, test), _noise(other, test)) * chance
    valleys.depths[border], valleys.needed[border] = depth, np.hypot(test.asked, doubt)
    valleys.heights[border] = min(one[HEIGHTS] / one[ROWS], other[HEIGHTS] / other[ROWS])
    valleys.rows[border], valleys.doubts[border] = min(one[ROWS], other[ROWS]), doubt
    if valleys.rows[border] < test.fewest_rows:
        valleys.needed[border] = np.inf


@inline
def _noise(group: Floats, test: _Test) -> float:
    """Return the counting noise of a group's heights, as a share of that of a random scatter."""
    observations = max(group[ROWS] / test.unit / group[NODES], 1.0)
    return float(min(test.smooth * group[ROUGHNESS] / group[ROWS], 1 / np.sqrt(observations)))
