"""Density from the distances to a node's nearest neighbours (Loftsgaarden and Quesenberry 1965).

A height is the logarithm of a density. It is measured twice: on the whole list, which is steady,
and on its nearer half, which is sharp. Whatever partitions add up is first rounded to a binary
fraction, so that the sums are exact in any order.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from covey.core.arrays import Floats, Indices, Labels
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

    def take(self, nodes: Indices | slice) -> "Neighborhoods":
        return Neighborhoods._make(part[nodes] for part in self)


def survey(points: Stored, weights: Floats, neighbors: Labels) -> Neighborhoods:
    """Measure the neighbourhood of each node."""

    found = Neighborhoods._make(np.empty((len(Neighborhoods._fields), len(neighbors))))

    def survey_some(span: slice) -> None:
        squares = squares_to(points, neighbors[span], span.start)
        some = survey_lists(squares, neighbors[span], weights[span], weights)
        for whole, part in zip(found, some, strict=True):
            whole[span] = part

    parallel_map(survey_some, spans(len(neighbors), (1 << 17) // (neighbors.shape[1] + 1) + 1))
    return found


def survey_lists(squares: Floats, lists: Labels, own: Floats, weights: Floats) -> Neighborhoods:
    """Measure nodes from their squared distances, their lists and their own weights."""
    found = np.ones((2, 3, len(lists)))
    if lists.size:
        _survey(squares, lists, own, weights, half_of(lists.shape[1]), found)
    (near_masses, near_areas), (masses, areas) = np.log(found[:, :2].clip(_TINY, 1 / _TINY))
    return Neighborhoods(masses, areas / 2, near_masses, near_areas / 2, *rounded(found[::-1, 2]))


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
    """Weights count under an Epanechnikov kernel, so that no two neighbours' order matters."""
    for node in range(len(lists)):
        count, area, mass, moment = 1, 0.0, own[node], 0.0
        for part, length in enumerate((half, lists.shape[1])):
            for place in range(count - 1, length):
                square, weight = squares[node, place], weights[np.uint32(lists[node, place])]
                area, mass, moment = area + square, mass + weight, moment + weight * square
            count, last = length + 1, squares[node, length - 1]
            is_sound = (last > 0) & (moment < np.inf)
            mean = (mass - moment / last) / (count - area / last) if is_sound else mass / count
            spread = (area / last - 1) / (length - 1) if is_sound & (length > 1) else 0.5
            found[part, 0, node], found[part, 1, node], found[part, 2, node] = (
                mean,
                area / length,
                spread,
            )
