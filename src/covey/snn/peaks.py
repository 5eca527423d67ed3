"""Which of the guard's basins are one cluster.

Borders are taken from the highest down. Two groups stay apart when the dip at their border is

1. below `valley` times the level of the lower group,
2. deeper than counting k neighbours explains, and
3. enough to set off more rows than chance would in a sample of this size.

Unlike in CFPlus, heights are not counts in a fixed radius: how far a ratio of them can stray
depends on k and on the dimension that the points fill.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, concatenated
from covey.core.unionfind import find
from covey.jit.decorators import inline, kernel
from covey.neighbors.tree import Stored

FULL_SPREAD = 1 << 16

# A log density from k neighbours strays by about 1/√k, and a peak and a saddle are both extremes.
_DEVIATIONS = 4.5
# Links across a border in even density share about this part of their lists. On a curve or
# a lattice they share more, which says little further.
_USUAL_OVERLAP, _MOST_OVERLAP = 0.55, 0.7
# In more dimensions, tiny changes of distance would pass for deep valleys.
_MOST_DIMENSIONS = 5.0
# Of n points, chance sets off a share of the order of 1/√n (the excess mass).
_LEAST_EXCESS = 0.5


class Basins(NamedTuple):
    """One entry for each peak, in any order."""

    peaks: Stored  # the coordinates, which settle ties
    heights: Floats
    points: Indices
    rows: Indices
    spreads: Indices  # summed over the points
    binned: Indices  # how many of the points are
    links: Indices  # from its points to their mutual neighbours
    shared: Indices  # summed over the links


class Borders(NamedTuple):
    """One entry for the strong links between two basins."""

    first: Indices
    second: Indices
    heights: Floats  # of the lower end of the highest link
    links: Indices
    shared: Indices  # summed over the links


class _Groups(NamedTuple):
    """Basins as they are joined. A group's totals are kept at its root."""

    parents: Indices
    levels: Floats  # the mean log height of its peaks, which unlike the highest does not drift up
    points: Floats
    excess: Floats  # its rows, in units of the least excess
    spreads: Floats
    binned: Floats
    links: Floats
    overlaps: Floats  # summed over the links


class _Rule(NamedTuple):
    k: int
    least_depth: float
    height_dimensions: int
    crowding: float  # from 0 to 1, as the points make from 200 to 400 lists


def combine_borders(parts: Sequence[Borders]) -> Borders:
    """Return one entry for each pair of basins."""
    first, second, heights, links, shared = concatenated(parts)
    pairs = np.minimum(first, second) << 32 | np.maximum(first, second)
    order = np.argsort(pairs)
    starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
    pairs = pairs[order[starts]]
    sums = (np.add.reduceat(values[order], starts) for values in (links, shared))
    return Borders(
        pairs >> 32, pairs & 0xFFFFFFFF, np.maximum.reduceat(heights[order], starts), *sums
    )


def join_basins(basins: Basins, borders: Borders, k: int, valley: float) -> Indices:
    """Return, for each basin, the one that stands for its cluster. `borders` is combined."""
    rank = np.empty(len(basins.peaks), np.int64)
    rank[_by_height(basins)] = np.arange(len(rank))
    swapped = rank[borders.first] > rank[borders.second]
    higher = np.where(swapped, borders.second, borders.first)
    lower = np.where(swapped, borders.first, borders.second)
    order = np.lexsort((rank[higher] << 32 | rank[lower], -borders.heights))
    overlaps = _summed_overlaps(borders, k) / borders.links
    groups = _Groups(
        np.arange(len(rank)),
        _logarithm(basins.heights),
        basins.points.astype(np.float64),
        basins.rows / basins.rows.sum() * math.sqrt(basins.points.sum()) / _LEAST_EXCESS,
        basins.spreads / FULL_SPREAD,
        basins.binned.astype(np.float64),
        basins.links.astype(np.float64),
        _summed_overlaps(basins, k),
    )
    # The more lists there is room for, the more borders look deep, or overlap little, by chance.
    crowding = 2 - min(max(400 * k / int(basins.points.sum()), 1.0), 2.0)
    rule = _Rule(k, -math.log(valley), min(basins.peaks.shape[1], 2), crowding)
    saddles = _logarithm(borders.heights[order])
    _join(groups, higher[order], lower[order], saddles, overlaps[order], rule)
    return groups.parents


def _summed_overlaps(sums: Basins | Borders, k: int) -> Floats:
    """An overlap is the share of two lists that is the same, counting each point in its own."""
    return np.asarray((sums.shared + 2 * sums.links) / (k + 1))


def _by_height(basins: Basins) -> Indices:
    order = np.argsort(-basins.heights)
    if (basins.heights[order[1:]] == basins.heights[order[:-1]]).any():
        return np.lexsort((*basins.peaks.T[::-1], -basins.heights))
    return order


def _logarithm(heights: Floats) -> Floats:
    limits = np.finfo(np.float64)
    return np.asarray(np.log(heights.clip(limits.tiny, limits.max)))


@kernel
def _join(
    groups: _Groups, first: Indices, second: Indices, saddles: Floats, overlaps: Floats, rule: _Rule
) -> None:
    for border in range(len(saddles)):
        high, low = find(groups.parents, first[border]), find(groups.parents, second[border])
        if groups.levels[high] < groups.levels[low]:
            high, low = low, high
        if high != low and not _apart(groups, high, low, saddles[border], overlaps[border], rule):
            groups.parents[low] = high
            groups.points[high] += groups.points[low]
            groups.excess[high] += groups.excess[low]
            groups.spreads[high] += groups.spreads[low]
            groups.binned[high] += groups.binned[low]
            groups.links[high] += groups.links[low]
            groups.overlaps[high] += groups.overlaps[low]
            share = groups.points[low] / groups.points[high]
            groups.levels[high] += share * (groups.levels[low] - groups.levels[high])
    for basin in range(len(groups.parents)):
        groups.parents[basin] = find(groups.parents, basin)


@inline
def _apart(
    groups: _Groups, high: int, low: int, saddle: float, overlap: float, rule: _Rule
) -> bool:
    dimensions = _dimensions(_pooled(groups.spreads, groups.points, high, low), rule.k)
    depth = (groups.levels[low] - saddle) * dimensions / rule.height_dimensions
    # A gap or a neck narrower than a list barely dents the density, but few neighbours span it.
    # With many columns all lists overlap little, and so a border is measured against the inside.
    usual = min(_USUAL_OVERLAP, 1.1 * _pooled(groups.overlaps, groups.links, high, low))
    depth += (2 - rule.crowding) * math.log(usual / min(overlap, _MOST_OVERLAP))
    # No path leads around a chance gap in a curve, and each stretch of k points may hold one.
    stretches = max(min(groups.points[high], groups.points[low]) / rule.k, 1.0)
    deviations = (
        _DEVIATIONS + 0.3 * rule.crowding + max(2 - dimensions, 0.0) * math.log(stretches) / 2
    )
    # On a lattice only the counts are random, and four times the rows have half the noise.
    deviations *= 1 - _pooled(groups.binned, groups.points, high, low) / 2
    excess = min(groups.excess[high], groups.excess[low]) * (1 - math.exp(-depth))
    return bool(depth > max(rule.least_depth, deviations / math.sqrt(rule.k)) and excess > 1)


@inline
def _pooled(sums: Floats, counts: Floats, first: int, second: int) -> float:
    return float((sums[first] + sums[second]) / (counts[first] + counts[second]))


@inline
def _dimensions(spread: float, k: int) -> float:
    """In d dimensions, the neighbours before the last have a spread of d / (d + 2)."""
    inner = (spread * k - 1) / max(k - 1, 1)
    return min(max(2 * inner / max(1 - inner, 1e-9), 1.0), _MOST_DIMENSIONS)
