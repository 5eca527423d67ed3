"""The valley guard: it splits SNN's components where density dips between two peaks.

Each core point climbs strong links to a peak of density, and the points that reach one peak are its
basin. This module finds the basins and their borders, and `peaks` decides which to join. What
passes between them is maxima and whole-number sums, so partitions can be measured apart.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Mask, concatenated, for_kernel
from covey.core.labels import NOISE, relabel
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.candidates import precedes
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.lists import squares_to
from covey.neighbors.shared import NOT_MUTUAL, Shared
from covey.neighbors.tree import Stored
from covey.snn.peaks import FULL_SPREAD, Basins, Borders, combine_borders, join_basins
from covey.snn.steps import Links

_BLOCK_LINKS = 1 << 17
_RECENT = 1 << 12  # how many borders a block remembers; a power of two


class Terrain(NamedTuple):
    """What each point's own list says about the space around it."""

    heights: Floats  # rows for each unit of area, or of length if there is one column
    spreads: Labels  # the mean squared distance to a neighbour, where the last is FULL_SPREAD
    binned: Mask  # it is a cell of a well filled lattice, as in rounded data


def guarded_components(
    graph: NeighborGraph, links: Links, core: Mask, anchor: Labels, valley: float
) -> Labels:
    """Like `core_components`, but each point gets a peak, and valleys separate them."""
    if not (graph.n_neighbors and core.any()):
        return anchor
    points, terrain = graph.tree.points, survey_graph(graph)
    uphill = climb(links, core, anchor, terrain.heights, points)
    peaks = np.flatnonzero(uphill == np.arange(len(uphill), dtype=np.int32))
    basin = basin_of_each(uphill, peaks)
    sums = add_up_basins(basin, len(peaks), graph.copies, terrain, links)
    basins = Basins(points[peaks], terrain.heights[peaks], *sums)
    borders = find_borders(links, np.where(core, basin, NOISE), terrain.heights)
    leaders = peaks[join_basins(basins, borders, graph.n_neighbors, valley)]
    return relabel(basin, leaders.astype(np.int32))


def survey(squares: Floats, rows: Indices | int, dimensions: int) -> Terrain:
    """Measure points from their (n, k) squared distances, and the rows at them and their lists.

    The mean of the squares is steadier than the last alone, and changes smoothly on a lattice.
    """
    k = squares.shape[1]
    with np.errstate(all="ignore"):  # squares may have overflowed or vanished
        area = squares.sum(axis=1)
        spreads = np.fmin(area / squares[:, -1] / k, 1) * FULL_SPREAD
        heights = rows / (area if dimensions > 1 else np.sqrt(area))
    binned = (squares[:, min(1, k - 1)] * 0.999 <= squares[:, 0]) & (rows > 4 * (k + 1))
    return Terrain(heights, spreads.astype(np.int32), binned)


def climb(links: Links, core: Mask, anchor: Labels, heights: Floats, points: Stored) -> Labels:
    """Return each point's next step uphill: itself at a peak, and its anchor if it is not core."""
    uphill = anchor.copy()
    parallel_map(
        lambda span: _climb(links, core, heights, points, span.start, span.stop, uphill),
        _blocks(links.shared.shape, 8),
    )
    return uphill


def add_up_basins(
    basin: Labels, count: int, copies: Indices, terrain: Terrain, links: Links
) -> list[Indices]:
    """Return the sums that `Basins` holds, from `points` on, for each of `count` basins."""
    sums = np.zeros((count, 6), np.int64)
    _add_up(for_kernel(basin, np.int32), copies, terrain, links.shared, sums)
    return list(sums.T)


def find_borders(links: Links, core_basin: Labels, heights: Floats) -> Borders:
    """Sum up strong links between basins, each from its end in the lower-numbered basin.

    `core_basin` is NOISE for a point that is not core.
    """

    def find(span: slice) -> Borders:
        most = (span.stop - span.start) * links.shared.shape[1]
        first, second, counts, shared = np.empty((4, most), np.int64)
        found = Borders(first, second, np.empty(most), counts, shared)
        recent = np.zeros(_RECENT, np.int64)
        used = _find_borders(links, core_basin, heights, span.start, span.stop, recent, found)
        return Borders._make(field[:used].copy() for field in found)

    return combine_borders(parallel_map(find, _blocks(links.shared.shape)))


def survey_graph(graph: NeighborGraph) -> Terrain:
    points, copies = graph.tree.points, graph.copies
    repeats = copies.max() > 1

    def survey_some(span: slice) -> Terrain:
        lists = graph.neighbors[span]
        rows = copies[span] + copies.take(lists).sum(axis=1) if repeats else lists.shape[1] + 1
        return survey(squares_to(points, lists, span.start), rows, points.shape[1])

    parts = parallel_map(survey_some, _blocks(graph.neighbors.shape))
    return concatenated(parts)


def basin_of_each(uphill: Labels, peaks: Indices) -> Labels:
    basin = np.full(len(uphill), NOISE, np.int32)
    basin[peaks] = np.arange(len(peaks))
    _descend(uphill, basin)
    return basin


def _blocks(shape: tuple[int, ...], scale: int = 1) -> list[slice]:
    return spans(shape[0], scale * _BLOCK_LINKS // (shape[1] + 1) + 1)


@kernel
def _climb(
    links: Links, core: Mask, heights: Floats, points: Stored, start: int, stop: int, uphill: Labels
) -> None:
    for point in range(start, stop):
        for place in range(links.shared.shape[1] if core[point] else 0):
            other = np.uint32(links.neighbors[point, place])
            strong = core[other] & (links.shared[point, place] >= links.min_shared)
            if strong & (heights[other] >= heights[point]) and (
                heights[other] > heights[point]
                or precedes(points, links.neighbors[point, place], point)
            ):
                uphill[point] = other
                break


@kernel
def _descend(uphill: Labels, basin: Labels) -> None:
    """Hand each peak's basin down to the points that climb to it."""
    for point in range(len(uphill)):
        if uphill[point] != NOISE:
            known = point
            while basin[known] == NOISE:
                known = uphill[known]
            while basin[point] == NOISE:
                basin[point] = basin[known]
                point = uphill[point]


@kernel
def _add_up(
    basin: Labels, copies: Indices, terrain: Terrain, shared: Shared, sums: Indices
) -> None:
    for point in range(len(basin)):
        if basin[point] != NOISE:
            n_links = n_shared = 0
            for place in range(shared.shape[1]):
                n_links += shared[point, place] != NOT_MUTUAL
                n_shared += max(shared[point, place], 0)
            total = sums[np.uint32(basin[point])]
            total[0] += 1
            total[1] += copies[point]
            total[2] += terrain.spreads[point]
            total[3] += terrain.binned[point]
            total[4] += n_links
            total[5] += n_shared


@kernel
def _find_borders(
    links: Links,
    core_basin: Labels,
    heights: Floats,
    start: int,
    stop: int,
    recent: Indices,
    found: Borders,
) -> int:
    used, k = 0, links.shared.shape[1]
    for point in range(start, stop):
        own = core_basin[point]
        for place in range(k if own != NOISE else 0):
            other, shared = np.uint32(links.neighbors[point, place]), links.shared[point, place]
            if (core_basin[other] > own) & (shared >= links.min_shared):
                entry = _entry_for(own, core_basin[other], recent, found, used)
                used = max(used, entry + 1)
                height = min(heights[point], heights[other])
                found.heights[entry] = max(found.heights[entry], height)
                found.links[entry] += 1
                found.shared[entry] += shared
    return used


@inline
def _entry_for(first: int, second: int, recent: Indices, found: Borders, used: int) -> int:
    """Return the border's entry if it is remembered, or else a new one."""
    slot = (first * 67 + second) & (_RECENT - 1)
    entry: int = recent[slot]
    if entry < used and found.first[entry] == first and found.second[entry] == second:
        return entry
    recent[slot] = used
    found.first[used], found.second[used] = first, second
    found.heights[used], found.links[used], found.shared[used] = 0.0, 0, 0
    return used
