"""Exact nearest neighbours among sparse rows, which are never made dense.

Products through an inverted index rule most points out. Distances and ties are then those of the
dense search: sums of squared differences in column order, and the smaller coordinates first.
"""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, for_kernel
from covey.core.errors import CoveyError
from covey.core.metrics import LARGEST_VALUE
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.candidates import NOBODY, Found, new_found

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ERROR = 2.0**-50  # of an estimate, for each term and as a share of the squared lengths


class _Lines(NamedTuple):
    """The rows, or the columns, of a matrix."""

    starts: Indices
    places: Indices
    values: Floats


def embed_sparse(rows: Any, metric: str) -> "csr_array":
    """Return a copy of the rows as points, with sorted columns and no stored zero."""
    from scipy.sparse import csr_array

    points = csr_array(rows, dtype=np.float64, copy=True)
    points.sum_duplicates()
    points.eliminate_zeros()
    counts = np.diff(points.indptr)
    row_of = np.arange(len(counts)).repeat(counts)
    if len(wrong := np.flatnonzero(~(np.abs(points.data) <= LARGEST_VALUE))):
        value, row, column = points.data[wrong[0]], row_of[wrong[0]], points.indices[wrong[0]]
        what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
        raise CoveyError(f"Row {row} holds {what} in column {column}. Drop or fill such rows.")
    if metric == "cosine":
        if not counts.all():
            raise CoveyError(
                f"Row {counts.argmin()} is all zeros, so it has no cosine distance. Drop such rows."
            )
        points.data /= np.maximum.reduceat(np.abs(points.data), points.indptr[:-1])[row_of]
        points.data /= np.sqrt(np.bincount(row_of, points.data**2))[row_of]
    return points


def distinct_sparse(points: "csr_array") -> tuple[Indices, Labels]:
    """Return the first row at each distinct point, by rising coordinates, and each row's point."""
    # A row becomes bytes that sort as its dense form would: at the first column where two rows
    # differ, a negative value comes before none, and none before a positive one.
    bits, positive = points.data.view(np.uint64), points.data > 0
    columns = points.indices.astype(np.uint64)
    words = np.where(positive, ~columns, columns), np.where(positive, bits, ~bits)
    text, end = np.column_stack(words).astype(">u8").tobytes(), b"\x80"
    keys = [text[16 * start : 16 * stop] + end for start, stop in pairwise(points.indptr.tolist())]
    _, firsts, point_of_row = np.unique(np.array(keys, object), True, True)
    return firsts, point_of_row.astype(np.int32)


def search_sparse(points: "csr_array", queries: "csr_array | None", k: int) -> Found:
    """Return the k nearest points of each query or, given None, the k nearest others of each."""
    n_points, asking = points.shape[0], points if queries is None else queries
    found = new_found(asking.shape[0], min(k, n_points - (queries is None)), with_squares=True)
    own = np.arange(asking.shape[0]) if queries is None else np.full(asking.shape[0], NOBODY)
    arguments = _lines(points), _lines(points.tocsc()), _lines(asking), own
    lengths = for_kernel(points.power(2).sum(axis=1), np.float64)
    parallel_map(
        lambda span: _search(*arguments, lengths, span.start, span.stop, np.zeros(n_points), found),
        spans(len(own) if found.indices.size else 0, (1 << 23) // (n_points + points.nnz // 8) + 1),
        "neighbours",
    )
    return found


def _lines(matrix: Any) -> _Lines:
    whole = (for_kernel(part, np.int64) for part in (matrix.indptr, matrix.indices))
    return _Lines(next(whole), next(whole), for_kernel(matrix.data, np.float64))


@kernel
def _search(
    points: _Lines,
    columns: _Lines,
    queries: _Lines,
    skipped: Indices,
    lengths: Floats,
    first: int,
    stop: int,
    products: Floats,
    found: Found,
) -> None:
    for query in range(first, stop):
        length, nearest, squares = 0.0, found.indices[query], found.squares[query]
        for entry in range(queries.starts[query], queries.starts[query + 1]):
            column, value = queries.places[entry], queries.values[entry]
            length += value * value
            for other in range(columns.starts[column], columns.starts[column + 1]):
                products[np.uint32(columns.places[other])] += value * columns.values[other]
        for place in range(len(squares)):
            squares[place] = np.inf
        terms, last = queries.starts[query + 1] - queries.starts[query] + 4, len(squares) - 1
        for point in range(len(products)):
            error = _ERROR * (terms + points.starts[point + 1] - points.starts[point])
            least = (length + lengths[point]) * (1 - error) - 2 * products[point]
            products[point] = 0.0
            if least <= squares[last] and point != skipped[query]:
                _insert(nearest, squares, point, _square(points, point, queries, query))
        found.squared_radius[query] = squares[last]


@inline
def _square(points: _Lines, point: int, queries: _Lines, query: int) -> float:
    mine, stop = points.starts[point], points.starts[point + 1]
    total = 0.0
    for theirs in range(queries.starts[query], queries.starts[query + 1]):
        while mine < stop and points.places[mine] < queries.places[theirs]:
            total += points.values[mine] ** 2
            mine += 1
        difference = queries.values[theirs]
        if mine < stop and points.places[mine] == queries.places[theirs]:
            difference -= points.values[mine]
            mine += 1
        total += difference**2
    for rest in range(mine, stop):
        total += points.values[rest] ** 2
    return total


@inline
def _insert(nearest: Labels, squares: Floats, point: int, square: float) -> None:
    """Put a point in its place in a sorted list, after its equals, if it belongs there."""
    place = len(squares) - 1
    if square < squares[place]:
        while place > 0 and square < squares[place - 1]:
            nearest[place], squares[place] = nearest[place - 1], squares[place - 1]
            place -= 1
        nearest[place], squares[place] = point, square
