"""Finding near copies: points that differ by little more than rounding.

They would fill each other's lists, so communities count them as one point. Each point is folded
into a short sketch that roughly keeps distances (a count sketch; Charikar et al. 2002), and points
in one cell of a grid over the sketches are compared with its first. That takes linear time however
many copies there are.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Points, for_kernel
from covey.core.metrics import BLOCK_VALUES
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.distinct import Distinct
from covey.neighbors.hashes import fingerprints, hash_order, lowest_runs
from covey.neighbors.tree import Stored, tree_of_ordered

TOLERANCE = 2.0**-10  # of a neighbourhood's radius: about the precision of float16
_CELL = 32  # tolerances
_SHIFTS = 0.5, 0.2, 0.8  # copies that the lines of one grid part meet in the next
_FOLDS = 8, 7  # each column adds to one of 8 sums and to one of 7


def sketch(points: Stored) -> Floats:
    """Return a few sums for each point, which lie about as far apart as the points do."""
    factors = np.sin(np.arange(1.0, 2 * points.shape[1] + 1) ** 2).round(6).reshape(2, -1)
    sums = np.zeros((len(points), sum(_FOLDS)))
    parallel_map(
        lambda span: _sketch(for_kernel(points[span], np.float64), factors, sums[span]),
        spans(len(points), BLOCK_VALUES // points.shape[1] + 1),
    )
    return sums


def originals(sketches: Floats, hashes: NDArray[Any], radius: float) -> tuple[Indices, Indices]:
    """Return the points that stand for their near copies, rising, and each point's among those.

    `radius` is the `Extent.distance` of the points.
    """
    tolerance, firsts = TOLERANCE * radius, np.arange(len(hashes))
    left = hash_order(hashes)
    for shift in _SHIFTS if tolerance else ():
        blocks = (sketches[span] / (_CELL * tolerance) for span in spans(len(hashes), 1 << 16))
        cells = np.concatenate([fingerprints(np.floor(block + shift)) for block in blocks])[left]
        order, starts = lowest_runs(cells, len(cells))
        first = np.repeat(order[starts], np.diff(starts, append=len(order)))
        later, hosts = order[first != order], left[first[first != order]]
        near = np.linalg.norm(sketches[left[later]] - sketches[hosts], axis=1) <= tolerance
        firsts[left[later[near]]] = hosts[near]
        firsts, left = firsts[firsts], np.delete(left, later[near])
    left.sort()
    return left, np.searchsorted(left, firsts)


def without_near_copies(distinct: Distinct, radius: float, in_place: bool) -> Distinct:
    """Make near copies one point. `in_place` saves memory, and spoils the points given."""
    points = distinct.tree.points
    among, original = originals(sketch(points), fingerprints(points), radius)
    if len(among) == len(points):
        return distinct
    in_place &= 2 * len(among) > len(points)
    kept = points[: len(among)] if in_place else np.empty_like(points[: len(among)])
    for span in spans(len(among), BLOCK_VALUES // points.shape[1] + 1):
        kept[span] = points[among[span]]
    return Distinct(
        tree_of_ordered(kept, distinct.tree.order[among]),
        np.bincount(original, distinct.copies).astype(distinct.copies.dtype),
        original[distinct.point_of_row].astype(np.int32),
    )


@kernel
def _sketch(points: Points, factors: Floats, sums: Floats) -> None:
    for row in range(len(points)):
        _fold(points[row], factors[0], _FOLDS[0], sums[row])
        _fold(points[row], factors[1], _FOLDS[1], sums[row, _FOLDS[0] :])


@inline
def _fold(point: Floats, factors: Floats, width: int, sums: Floats) -> None:
    for lane in range(width):
        total = 0.0
        for column in range(lane, len(point), width):
            total += point[np.uint32(column)] * factors[np.uint32(column)]
        sums[lane] = total
