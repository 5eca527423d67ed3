"""Float32 estimates of squared distances, by blocked matrix products, with a bound on their error.

An estimate is |x|² + |y|² - 2x·y, where x is a query and y a point, both scaled and measured from
the middle of the queries. If the true value is D, it is off by at most error * (|x|² + |y|²), which
is at most error * (3|x|² + 2D).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Points, aligned_zeros
from covey.jit.decorators import inline
from covey.jit.lanes import (
    WIDTH,
    convert,
    larger,
    load,
    multiply_add,
    prefetch,
    repeat,
    smaller,
    store,
    total,
)
from covey.neighbors.tree import LEAF, Stored, middle_of_three
from covey.neighbors.walk import UNBOUNDED

BLOCK = 32  # queries in one vector

_ROWS = 4  # points whose running sums fit in registers
_CLAMP = 1e15  # scaled coordinates are cut off here, so that their squares fit float32
_TRUSTED = 1e20  # larger estimates may come from cut-off coordinates
_UNDERFLOW = 1e-30, 1e-300  # more than float32 and float64 can lose near zero

Singles = NDArray[np.float32]


class Estimator(NamedTuple):
    """Holds some queries, each in one lane of a block, and their estimates for one leaf."""

    scale: float
    error: float
    middle: Floats
    queries: Singles  # (block, column, lane): -2x
    norms: Singles  # |x|² of each query
    rows: Singles  # (point, column): y
    once: Singles  # 0 where the vectors along a row meet a column again, else 1
    estimates: Singles  # (block, point, lane)


def new_estimator(n_queries: int, columns: int, typical_distance: float) -> Estimator:
    """Return room for whole blocks of queries, of at least WIDTH columns."""
    again = np.zeros(-columns % WIDTH)
    return Estimator(
        scale=1 / typical_distance,
        error=(columns + 16) * 2.0**-23,
        middle=np.empty(columns),
        queries=aligned_zeros((n_queries // BLOCK, columns, BLOCK), np.float32),
        norms=np.zeros(n_queries, np.float32),
        rows=np.zeros((_ROWS, columns), np.float32),
        once=np.insert(np.ones(columns, np.float32), columns - columns % WIDTH, again),
        estimates=aligned_zeros((n_queries // BLOCK, LEAF, BLOCK), np.float32),
    )


@inline
def set_queries(estimator: Estimator, queries: Points) -> None:
    first, center, last = queries[0], queries[len(queries) // 2], queries[len(queries) - 1]
    for column in range(queries.shape[1]):
        estimator.middle[column] = middle_of_three(first[column], center[column], last[column])
    for query in range(len(queries)):
        estimator.norms[query] = scale_row(estimator, queries, query, 0)
        block, lane = np.uint32(query // BLOCK), np.uint32(query % BLOCK)
        for column in range(queries.shape[1]):
            estimator.queries[block, column, lane] = np.float32(-2) * estimator.rows[0, column]


@inline
def estimate(estimator: Estimator, points: Stored, n_blocks: int) -> None:
    """Estimate the squared distance from each query to each point of a leaf."""
    for point in range(0, len(points), _ROWS):
        for row in range(min(_ROWS, len(points) - point)):
            norm = scale_row(estimator, points, point + row, row)
            for block in range(n_blocks):
                norms = load(estimator.norms, block * BLOCK, BLOCK) + norm
                store(estimator.estimates, (block * LEAF + point + row) * BLOCK, norms)
        for block in range(n_blocks):
            _add_products(estimator, block, point, points)


@inline
def scale_row(estimator: Estimator, points: Stored, point: int, row: int) -> float:
    """Write one point, centred and scaled, into a row, and return its squared length."""
    columns, squares = points.shape[1], repeat(np.float32(0), WIDTH)
    for column in range(0, columns, WIDTH):
        start = min(column, columns - WIDTH)  # the last vector overlaps the one before
        values = convert(load(points, point * columns + start), estimator.middle)
        values = (values - load(estimator.middle, start)) * estimator.scale
        scaled = smaller(larger(convert(values, estimator.rows), -_CLAMP), _CLAMP)
        store(estimator.rows, row * columns + start, scaled)
        squares += scaled * scaled * load(estimator.once, column)
    return float(total(squares))


@inline
def _add_products(estimator: Estimator, block: int, point: int, points: Stored) -> None:
    rows, columns = estimator.rows, points.shape[1]
    first = second = third = fourth = repeat(np.float32(0), BLOCK)
    for column in range(columns):
        prefetch(points, (point + _ROWS) * columns + _ROWS * column)
        queries = load(estimator.queries, (block * columns + column) * BLOCK, BLOCK)
        first = multiply_add(queries, rows[0, column], first)
        second = multiply_add(queries, rows[1, column], second)
        third = multiply_add(queries, rows[2, column], third)
        fourth = multiply_add(queries, rows[3, column], fourth)
    for row, products in enumerate((first, second, third, fourth)):
        offset = (block * LEAF + point + row) * BLOCK
        estimates = load(estimator.estimates, offset, BLOCK) + products
        store(estimator.estimates, offset, larger(estimates, 0.0))


@inline
def largest_square(estimator: Estimator, query: int, estimate: float) -> float:
    """Return the most that an exact square can be, given its estimate."""
    most = _with_error(estimator, query, estimate)
    return most / estimator.scale**2 + _UNDERFLOW[1] if most < _TRUSTED else UNBOUNDED


@inline
def largest_estimate(estimator: Estimator, query: int, square: float) -> float:
    """Return the most that an estimate can be, given the exact square."""
    return _with_error(estimator, query, (square + _UNDERFLOW[1]) * estimator.scale**2)


@inline
def as_estimate(estimator: Estimator, square: float) -> float:
    """Return an exact square in the units of estimates."""
    return min(square * estimator.scale**2, _CLAMP**2)


@inline
def _with_error(estimator: Estimator, query: int, value: float) -> float:
    margin = 3 * estimator.error * estimator.norms[query] + _UNDERFLOW[0]
    return float((value + margin) * (1 + 4 * estimator.error))
