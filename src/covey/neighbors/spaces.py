"""Sparse rows and matrices of distances, which give lists of neighbours but no coordinates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Points
from covey.neighbors import precomputed
from covey.neighbors.candidates import Found
from covey.neighbors.dimension import local_dimension
from covey.neighbors.landmarks import place_points
from covey.neighbors.sparse import distinct_sparse, search_sparse

# Distances to neighbours alone understate the dimension of embeddings and cells. Beyond the first
# of these, they are taken to have the second.
_FEW_BY_LISTS, _USUAL_DIMENSION = 5.0, 50.0


class Space(NamedTuple):
    """Distinct points, and what can be found out about them."""

    point_of_row: Labels
    lists: Callable[[Indices, int], Found]  # among some points, or if there are no places, all
    places: Points | None
    dimension: float
    most_neighbors: int | None = None
    sparse: Any = None


def sparse_space(rows: Any) -> Space:
    """Describe embedded sparse rows."""
    firsts, point_of_row = distinct_sparse(rows)
    points = rows[firsts]
    lengths = points.power(2).sum(axis=1)

    def squares(some: Indices, others: Indices) -> Floats:
        products = (points[some] @ points[others].T).toarray()
        return np.asarray(lengths[some, None] + lengths[others] - 2 * products)

    def lists(some: Indices, k: int) -> Found:
        return search_sparse(points[some], None, k)

    return Space(point_of_row, lists, *place_points(squares, shuffled(len(firsts))), sparse=points)


def distance_space(matrix: Any) -> Space:
    """Describe a dense or CSR matrix of distances."""
    precomputed.check_distances(matrix)
    if not isinstance(matrix, np.ndarray):
        most = max(precomputed.stored_neighbors(matrix), 1)
        dimension = local_dimension(precomputed.sparse_lists(matrix, min(most, 4)).squares)
        return Space(
            np.arange(matrix.shape[0], dtype=np.int32),
            lambda _, k: precomputed.sparse_lists(matrix, k),
            None,
            dimension if dimension <= _FEW_BY_LISTS else _USUAL_DIMENSION,
            most,
        )
    firsts, point_of_row = np.unique(precomputed.first_at_zero(matrix), return_inverse=True)

    def squares(some: Indices, others: Indices) -> Floats:
        return np.square(matrix[np.ix_(firsts[some], firsts[others])], dtype=np.float64)

    def lists(some: Indices, k: int) -> Found:
        return precomputed.dense_lists(matrix, firsts[some].astype(np.int64), k)

    places, dimension = place_points(squares, shuffled(len(firsts)))
    return Space(point_of_row.astype(np.int32), lists, places, dimension)


def shuffled(size: int) -> Indices:
    """Return a fixed order that stands in for that of hashes."""
    return np.random.default_rng(0).permutation(size)
