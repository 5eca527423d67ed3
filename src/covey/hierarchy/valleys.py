"""The valley test: which basins are one cluster.

This is persistence-based merging (ToMATo, Chazal et al. 2013) on pooled evidence. A valley's depth
adds up how far the density falls from the lower side to the border, at its best saddle and on
average; how much less neighbours share across it than inside (Jarvis and Patrick 1973); and how few
of the links across it are short. Two groups stay apart if that is more than `valley` asks for, by
more than counting noise explains. Each group joins across its shallowest valley first.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Mask
from covey.core.unionfind import components
from covey.hierarchy import constants
from covey.hierarchy.basins import (
    HEIGHTS,
    NODES,
    PAIRS,
    ROUGHNESS,
    ROWS,
    SHARED,
    SPREADS,
    Basins,
)
from covey.hierarchy.borders import (
    CROSSINGS,
    LINKS,
    OVERLAPS,
    SADDLE_ROWS,
    SADDLES,
    SHORTNESS,
    Borders,
    group_pairs,
)
from covey.hierarchy.density import dimension_of

PEAKS = -1  # a column after those of `Basins.sums`: the height of each row's peak


class Rules(NamedTuple):
    """What a method asks of the tree."""

    n_neighbors: int
    valley: float
    min_cluster_size: float
    n_clusters: int | None
    unit: float = math.inf  # the weight of one independent observation, if a node can hold several
    bridges: bool = True  # whether a cluster may span a gap that no link crosses


class Valleys(NamedTuple):
    """Borders as last measured, each named by the basins at its highest saddle."""

    first: Indices
    second: Indices
    depths: Floats
    levels: Floats  # the height at which the two sides become one
    rows: Floats  # of the lighter side


class Merged(NamedTuple):
    groups: Indices  # of each basin, named by one of them
    sums: Floats  # of each group, under its name
    crossed: Valleys
    kept: Valleys  # those that a link crosses


def merge_basins(basins: Basins, borders: Borders, dimension: float, rules: Rules) -> Merged:
    """Join basins in rounds, until every valley that is left is deep enough."""
    sums = np.column_stack([basins.sums, basins.heights * basins.sums[:, ROWS]])
    borders = Borders._make(part[np.argsort(-borders.heights, kind="stable")] for part in borders)
    first, second, _, totals = borders
    highest, groups = np.arange(len(first)), np.arange(len(sums))
    crossed, n_nodes = [], sums[:, NODES].sum()
    while True:
        sides, saddles = (
            (sums.take(first, axis=0), sums.take(second, axis=0)),
            borders.heights[highest],
        )
        depths, needed, lower = _measure(*sides, totals, saddles, dimension, n_nodes, rules)
        rows = np.minimum(sides[0][:, ROWS], sides[1][:, ROWS])
        ends = borders.first[highest], borders.second[highest]
        valleys = Valleys(*ends, depths, lower - depths + needed, rows)
        is_linked = totals[:, LINKS] > 0
        taken = _shallowest(first, second, sums[:, NODES], depths, is_linked & (depths < needed))
        crossed.append(Valleys._make(part[taken] for part in valleys))
        if not len(taken):
            crossed_all = Valleys(*map(np.concatenate, zip(*crossed, strict=True)))
            return Merged(groups, sums, crossed_all, Valleys._make(p[is_linked] for p in valleys))
        into = components(len(sums), first[taken], second[taken])
        moved = np.flatnonzero(into != np.arange(len(into)))
        np.add.at(sums, into[moved], sums[moved])
        groups, first, second = into[groups], into[first], into[second]
        order, starts = group_pairs(first, second)
        first, second = first[order[starts]], second[order[starts]]
        highest = np.minimum.reduceat(highest[order], starts)
        totals = np.add.reduceat(totals.take(order, axis=0), starts)


def _shallowest(
    first: Indices, second: Indices, sizes: Floats, depths: Floats, shallow: Mask
) -> Indices:
    """Return the valleys that are the shallowest of their smaller side, one for each such side.

    The larger side has no say, or two clusters could meet in a speck that lies between them.
    """
    options = np.flatnonzero(shallow)
    first, second, depths = first[options], second[options], depths[options]
    least = np.full(len(sizes), np.inf)
    np.minimum.at(least, first, depths)
    np.minimum.at(least, second, depths)
    lead = sizes[first] - sizes[second]
    smaller = np.where(np.where(lead == 0, first > second, lead < 0), first, second)
    best = np.flatnonzero(depths == least[smaller])
    return options[best[np.unique(smaller[best], return_index=True)[1]]]


def _measure(
    one: Floats,
    other: Floats,
    border: Floats,
    saddles: Floats,
    dimension: float,
    n_nodes: float,
    rules: Rules,
) -> tuple[Floats, Floats, Floats]:
    """Return each valley's depth, the depth that it needs, and the height of its lower side."""
    c, k = constants, rules.n_neighbors
    one, other, border = one.T, other.T, border.T
    both, crossings = one + other, border[CROSSINGS]
    filled = dimension_of(both[SPREADS] / both[NODES])
    lower = np.minimum(one[HEIGHTS] / one[ROWS], other[HEIGHTS] / other[ROWS])
    peaks = np.minimum(one[PEAKS] / one[ROWS], other[PEAKS] / other[ROWS])
    fall = lower - border[SADDLES] / border[SADDLE_ROWS] + c.PEAK_WEIGHT * (peaks - saddles)
    # Each of two neighbours counts in its own list.
    overlap = (both[SHARED] / both[PAIRS] + 2) / (border[OVERLAPS] / crossings + 2)
    gap = c.SHORT_SHARE * (crossings + k) / (border[SHORTNESS] + c.SHORT_PRIOR)
    depths = fall * np.minimum(filled / dimension, 1)
    depths += c.OVERLAP_WEIGHT * np.log(overlap) + c.GAP_WEIGHT * np.log(gap)

    smaller = np.minimum(one[NODES], other[NODES])
    observations = np.maximum(both[ROWS] / rules.unit / both[NODES], 1)
    noise = np.minimum(c.SMOOTH * both[ROUGHNESS] / both[ROWS], observations**-0.5)
    thin = (2 - filled).clip(0) / (1 + crossings / k**2) * (1 + c.THIN_LONG * np.log1p(smaller / k))
    doubt = (
        c.DEVIATIONS + c.SMALL * np.sqrt(math.log(max(n_nodes, 1)) / smaller) + c.THIN_DOUBT * thin
    )
    asked = -math.log(rules.valley) if rules.valley else math.inf
    return depths, asked + noise * doubt, lower
