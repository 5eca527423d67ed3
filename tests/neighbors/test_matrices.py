import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.neighbors import kneighbors_graph

from covey import CoveyError
from covey.neighbors.precomputed import check_distances, dense_lists, first_at_zero, sparse_lists
from covey.neighbors.sparse import distinct_sparse, embed_sparse, search_sparse
from tests.naive import neighbors as naive


@pytest.mark.parametrize("seed", range(4))
def test_sparse_rows_have_the_neighbours_of_their_dense_form(seed):
    r = np.random.default_rng(seed)
    dense = r.normal(size=(300, 12)).round(seed % 2 * 9) * (r.random((300, 12)) < 0.2)
    rows = embed_sparse(csr_array(dense), "euclidean")
    firsts, point_of_row = distinct_sparse(rows)
    points = np.unique(dense + 0.0, axis=0)
    assert_array_equal(dense[firsts], points)
    assert_array_equal(points[point_of_row], dense)
    for queries, expected in [
        (None, naive.nearest_others(points, 7)),
        (rows * 2, naive.nearest(points, dense * 2, 7)),
    ]:
        found = search_sparse(rows[firsts], queries, 7)
        assert_array_equal(found.indices, expected[0])
        assert_array_equal(found.squares, expected[1])


def test_sparse_rows_are_scaled_or_refused_as_dense_ones():
    rows = csr_array([[3e-200, 0, 4e-200], [0, 2, 0]])
    assert_allclose(embed_sparse(rows, "cosine").toarray(), [[0.6, 0, 0.8], [0, 1, 0]])
    with pytest.raises(CoveyError, match="Row 1 is all zeros"):
        embed_sparse(csr_array([[1, 0], [0, 0]]), "cosine")
    with pytest.raises(CoveyError, match="Row 1 holds NaN in column 0"):
        embed_sparse(csr_array([[1, 0], [np.nan, 0]]), "euclidean")


def test_distances_give_the_lists_of_their_points():
    points = np.unique(np.random.default_rng(0).integers(9, size=(200, 3)), axis=0)
    matrix = np.sqrt(naive.squared_distances(points, points))
    expected, squares = naive.nearest_others(points, 5)
    stored = kneighbors_graph(points, 40, mode="distance", include_self=True)
    for found in dense_lists(matrix, np.arange(len(points)), 5), sparse_lists(stored, 5):
        assert_array_equal(found.indices, expected)
        assert_allclose(found.squares, squares)


def test_rows_no_distance_apart_are_one_point():
    places = np.array([0, 5, 0, 7, 5])
    assert_array_equal(first_at_zero(abs(places - places[:, None])), [0, 1, 0, 3, 1])


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([[0, 1, 2], [1, 0, 3]], "square"),
        ([[0, 1], [-1, 0]], "Negative.*row 1"),
        ([[0, 1], [np.nan, 0]], "Row 1 holds NaN"),
    ],
)
def test_what_is_no_matrix_of_distances_is_refused(form, matrix, cause):
    with pytest.raises(CoveyError, match=cause):
        check_distances(form(matrix))


def test_a_row_with_too_few_neighbours_is_named():
    with pytest.raises(CoveyError, match="Row 1 holds distances to 1 neighbours"):
        sparse_lists(csr_array([[0, 1, 2], [1, 0, 0], [2, 3, 0]]), 2)
