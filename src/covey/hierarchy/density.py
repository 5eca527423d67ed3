"""Density from the distances to a node's nearest neighbours (Loftsgaarden and Quesenberry 1965).

A height is the logarithm of a density. It is measured twice: on the whole list, which is steady,
and on its nearer half, which is sharp. Whatever partitions add up is first rounded to a binary
fraction, so that the sums are exact in any order.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, concatenated
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.lists import squares_to
from covey.neighbors.tree import Stored

STEPS = 2.0**16
_TINY = np.finfo(np.float64).tiny


class Neighborhoods(NamedTuple):
    """What each node's own list says about the space around it, in logarithms but for spreads."""

    masses: Floats  # the mean weight of a node there, the nearest counting most
    radii: Floats  # the root mean square distance
    near_masses: Floats
    near_radii: Floats
    spreads: Floats  # the mean square of all distances but the last, over the last's
    near_spreads: Floats

    def heights(self, dimension: float) -> Floats:
        return rounded(self.masses - dimension * self.radii)

    def sharp_heights(self, dimension: float) -> Floats:
        return rounded(self.near_masses - dimension * self.near_radii)

    def take(self, nodes: Indices) -> "Neighborhoods":
        return Neighborhoods._make(part[nodes] for part in self)


def survey(points: Stored, weights: Floats, neighbors: Labels) -> Neighborhoods:
    """Measure the neighbourhood of each node."""

    def survey_some(span: slice) -> Neighborhoods:
        squares = squares_to(points, neighbors[span], span.start)
        return survey_lists(squares, neighbors[span], weights[span], weights)

    blocks = spans(len(neighbors), (1 << 17) // (neighbors.shape[1] + 1) + 1)
    return concatenated(parallel_map(survey_some, blocks))


def survey_lists(squares: Floats, lists: Labels, own: Floats, weights: Floats) -> Neighborhoods:
    """Measure nodes from their squared distances, their lists and their own weights."""
    found = np.ones((6, len(lists)))
    if lists.size:
        _survey(squares, lists, own, weights, half_of(lists.shape[1]), found)
    masses, areas, near_masses, near_areas = np.log(found[:4].clip(_TINY, 1 / _TINY))
    return Neighborhoods(masses, areas / 2, near_masses, near_areas / 2, *rounded(found[4:]))


def half_of(k: int) -> int:
    return math.ceil(k / 2)


def dimension_of(spreads: Floats) -> Floats:
    """Return the dimension that neighbourhoods fill: in d, their spread is d / (d + 2)."""
    dimensions: Floats = np.maximum(2 * spreads / np.maximum(1 - spreads, 1 / STEPS), 1)
    return dimensions


filled_dimension = cast(Callable[[float], float], inline(dimension_of))


def rounded(values: Floats) -> Floats:
    return np.asarray(np.rint(values * STEPS) / STEPS)


@kernel
def _survey(
    squares: Floats, lists: Labels, own: Floats, weights: Floats, half: int, found: Floats
) -> None:
    for node in range(len(lists)):
        within, mass, area = own[node], 0.0, 0.0
        for place in range(lists.shape[1]):
            if place == half - 1:
                found[5, node] = _spread(area / place, squares[node, place])
            if place == lists.shape[1] - 1:
                found[4, node] = _spread(area / place, squares[node, place])
            mass, area = mass + within, area + squares[node, place]
            within += weights[np.uint32(lists[node, place])]
            if place == half - 1:
                found[2, node], found[3, node] = 2 * mass / (half * (half + 1)), area / half
        k = lists.shape[1]
        found[0, node], found[1, node] = 2 * mass / (k * (k + 1)), area / k


@inline
def _spread(inner: float, last: float) -> float:
    return inner / last if 0 < inner < np.inf else 0.5  # else as in a plane, for want of a measure
