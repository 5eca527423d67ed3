"""Small groups: the basins of density.

Each core node climbs links to a peak, and the nodes that reach one peak are its basin (Koontz,
Narendra and Fukunaga 1976). What is kept of a basin is exact sums, so partitions can be measured
apart and added up.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Mask
from covey.core.labels import NOISE
from covey.hierarchy.background import CUT
from covey.hierarchy.borders import Borders, NodeGraph, find_borders, square_between
from covey.hierarchy.constants import LONGEST_LINK
from covey.hierarchy.density import STEPS, Neighborhoods, half_of, rounded
from covey.hierarchy.field import Field
from covey.jit.decorators import kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.candidates import precedes
from covey.neighbors.shared import NOT_MUTUAL, Shared
from covey.neighbors.tree import Stored

# The columns of `Basins.sums`. Over its nodes: their number, their two spreads, their mutual
# neighbours and what they share with those. Over its rows: their number, their heights, the squares
# of those, how far the sharp heights stray, and how many the background would put in their place.
NODES, SPREADS, NEAR_SPREADS, PAIRS, SHARED, ROWS, HEIGHTS, SQUARES, ROUGHNESS, EXPECTED = range(10)


class Basins(NamedTuple):
    """One entry for each peak."""

    peaks: Stored
    heights: Floats
    sums: Floats


class BasinGraph(NamedTuple):
    basin_of_node: Labels  # or NOISE
    peak_nodes: Indices
    basins: Basins
    borders: Borders


def find_basins(graph: NodeGraph, field: Field, climbs: bool = True) -> BasinGraph:
    """Return the basins and their borders. Without `climbs` each node is a basin.

    A climb also ends at a node of another partition. The background's links are cut, in place.
    """
    points, weights, around, core, neighbors, shared, linked = graph
    k, core = shared.shape[1], core.copy() if climbs else weights > 0
    heights, sharp, expected, longest = np.zeros((4, len(core)))

    def measure(span: slice) -> None:
        some = around.take(span)
        heights[span], sharp[span] = (
            some.heights(field.dimension),
            some.sharp_heights(field.dimension),
        )
        if field.background:
            excess = sharp[span] - field.background.levels(points[span])
            core[span] &= excess > CUT
            expected[span] = rounded(np.exp(-excess.clip(0)))
            longest[span] = (excess > CUT) * np.square(LONGEST_LINK * np.exp(some.near_radii))

    parallel_map(measure, spans(len(core), 1 << 15))
    if field.background:
        parallel_map(
            lambda span: _keep_short(points, neighbors, longest, span.start, linked[span]),
            graph.blocks(),
        )
    uphill = np.where(core, np.arange(len(core), dtype=np.int32), NOISE)
    parallel_map(
        lambda span: _climb(
            points, neighbors, linked[span], core, heights, climbs, span.start, uphill
        ),
        graph.blocks(),
    )
    peaks = np.flatnonzero(uphill == np.arange(len(uphill), dtype=np.int32))
    basin, sums = np.full(len(core), NOISE, np.int32), np.zeros((len(peaks), EXPECTED + 1))
    basin[peaks] = np.arange(len(peaks))
    _descend(uphill, basin)
    sharp -= rounded(np.log(np.array((k + 1) / (half_of(k) + 1))))  # to the scale of the heights
    _add_up(basin, around, shared, weights, heights, sharp, expected, sums)
    borders = find_borders(graph, np.where(core, basin, NOISE), heights)
    return BasinGraph(basin, peaks, Basins(points[peaks], heights[peaks], sums), borders)


@kernel
def _keep_short(
    points: Stored, neighbors: Labels, longest: Floats, first: int, linked: Mask
) -> None:
    for node in range(first, first + len(linked)):
        for place in range(linked.shape[1]):
            if linked[node - first, place]:
                other = neighbors[node, place]
                limit = min(longest[node], longest[other])
                linked[node - first, place] = (
                    limit > 0 and square_between(points, node, other) < limit
                )


@kernel
def _climb(
    points: Stored,
    neighbors: Labels,
    linked: Mask,
    core: Mask,
    heights: Floats,
    climbs: bool,
    first: int,
    uphill: Labels,
) -> None:
    """Step from a core node to its nearest higher link, and from another to its nearest link."""
    for node in range(first, first + len(linked)):
        for place in range(linked.shape[1] if climbs or not core[node] else 0):
            other = neighbors[node, place]
            if (linked[node - first, place] & core[other]) and (
                not core[node]
                or heights[other] > heights[node]
                or (heights[other] == heights[node] and precedes(points, other, node))
            ):
                uphill[node] = other
                break


@kernel
def _descend(uphill: Labels, basin: Labels) -> None:
    """Hand each peak's basin down to the nodes that climb to it."""
    for node in range(len(uphill)):
        if uphill[node] != NOISE:
            known = node
            while basin[known] == NOISE:
                known = uphill[known]
            while basin[node] == NOISE:
                basin[node] = basin[known]
                node = uphill[node]


@kernel
def _add_up(
    basin: Labels,
    around: Neighborhoods,
    shared: Shared,
    weights: Floats,
    heights: Floats,
    sharp: Floats,
    expected: Floats,
    sums: Floats,
) -> None:
    for node in range(len(shared)):
        if basin[node] != NOISE:
            n_pairs = n_shared = 0
            for place in range(shared.shape[1]):
                n_pairs += shared[node, place] != NOT_MUTUAL
                n_shared += max(shared[node, place], 0)
            total, weight, height = sums[np.uint32(basin[node])], weights[node], heights[node]
            total[NODES] += 1
            total[SPREADS] += around.spreads[node]
            total[NEAR_SPREADS] += around.near_spreads[node]
            total[PAIRS] += n_pairs
            total[SHARED] += n_shared
            total[ROWS] += weight
            total[HEIGHTS] += weight * height
            total[SQUARES] += weight * (np.rint(height * height * STEPS) / STEPS)
            total[ROUGHNESS] += weight * abs(sharp[node] - height)
            total[EXPECTED] += weight * expected[node]
