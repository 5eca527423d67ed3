from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from covey.datasets import blobs
from covey.jit.threads import use_threads
from covey.neighbors.candidates import NOBODY, new_found
from covey.neighbors.flat import pack_panels, search_panels
from covey.neighbors.packets import search_in_packets
from covey.neighbors.search import nearest, search, search_own
from covey.neighbors.single import search_singly
from covey.neighbors.tree import FEW_COLUMNS, build_tree
from tests.awkward import KINDS, awkward
from tests.naive import neighbors as naive

COLUMNS = [1, 2, 3, FEW_COLUMNS, FEW_COLUMNS + 1, 100]


def assert_own_neighbors(points, k):
    tree = build_tree(points)
    found = search_own(tree, k, with_squares=True)
    indices, squares = naive.nearest_others(tree.points, k)
    assert_array_equal(tree.points, points[tree.order])
    assert_array_equal(found.indices, indices)
    assert_array_equal(found.squares, squares)
    assert_array_equal(found.squared_radius, squares.max(axis=1, initial=0))


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("kind", KINDS)
def test_own_neighbors_equal_all_pairs(kind, columns):
    for rows, k in [(500, 1), (600, 30), (300, 140)]:
        assert_own_neighbors(np.unique(awkward(kind, rows, columns, seed=k), axis=0), k)


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("kind", KINDS)
def test_other_queries_equal_all_pairs(kind, columns):
    rows = awkward(kind, 700, columns)
    points, queries = np.unique(rows[:550], axis=0), rows[500:]
    tree = build_tree(points)
    indices, squares = naive.nearest(points, queries, 9)
    found = search(tree, queries, 9, with_squares=True)
    assert_array_equal(tree.order[found.indices], indices)
    assert_array_equal(found.squares, squares)
    assert_array_equal(nearest(tree, queries), (indices[:, 0], squares[:, 0]))


@pytest.mark.parametrize("columns", [2, 20])
@pytest.mark.parametrize("rows", [1, 2, 5, 6, 31, 32, 33, 256, 257, 2049])
def test_every_shape_of_tree(rows, columns):
    assert_own_neighbors(awkward("blobs", rows, columns), 5)


@pytest.mark.parametrize("columns", [2, 20])
def test_copies_and_underflow_still_leave_out_the_point_itself(columns):
    assert_own_neighbors(np.repeat(awkward("lattice", 20, columns), 15, axis=0), 8)
    assert_own_neighbors(awkward("blobs", 200, columns) * 1e-162, 8)


@pytest.mark.parametrize(("columns", "rows"), [(2, 70_000), (12, 8_000), (24, 8_000)])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_sample_of_a_large_search(columns, rows, threads):
    with use_threads(threads):
        tree = build_tree(np.unique(awkward("rounded", rows, columns) * [[1.5]], axis=0))
        found = search_own(tree, 12)
    sample = np.arange(0, len(tree.points), 1500)
    expected = naive.nearest(tree.points, tree.points[sample], 13)[0][:, 1:]
    assert_array_equal(found.indices[sample], expected)
    assert_array_equal(search_own(tree, 12, positions=sample).indices, expected)


def test_no_queries():
    tree = build_tree(awkward("blobs", 50, 2))
    assert search(tree, np.empty((0, 2)), 3).indices.shape == (0, 3)


@pytest.mark.parametrize("kind", ["uniform", "wild", "placeholders", "lattice", "far and tight"])
@pytest.mark.parametrize("k", [1, 20])
def test_every_path_gives_the_same_result(kind, k):
    tree = build_tree(np.unique(awkward(kind, 700, 11), axis=0))
    queries = awkward(kind, 230, 11, seed=1)
    indices, squares = naive.nearest(tree.points, queries, k)
    panels = pack_panels(tree.points, np.arange(len(tree.points), dtype=np.int32), queries)
    packets = partial(search_in_packets, 32), partial(search_in_packets, 192)
    for path in search_singly, *packets, lambda _, *rest: search_panels(panels, *rest):
        found = new_found(len(queries), k, with_squares=True)
        path(tree, k, queries, np.full(len(queries), NOBODY, np.int32), found)
        assert_array_equal(found.indices, indices)
        assert_array_equal(found.squares, squares)


def test_a_far_outlier_ties_with_every_point_yet_reaches_few_leaves():
    tree, query = build_tree(awkward("uniform", 100_000, 2)), np.full((1, 2), 1e30)
    found = new_found(1, 5)
    assert search_singly(tree, 5, query, np.full(1, NOBODY, np.int32), found) < 300
    assert_array_equal(found.indices, naive.nearest(tree.points, query, 5)[0])


def test_scattered_placeholders_leave_the_search_as_narrow():
    def leaves_reached(rows):
        tree, found = build_tree(rows), new_found(len(rows), 10)
        return search_in_packets(32, tree, 10, tree.points, np.full(len(rows), NOBODY, "i4"), found)

    clean, holed = blobs(20_000, 40).rows, blobs(20_000, 40).rows
    holed[np.random.default_rng(0).random(holed.shape) < 0.001] = -9e30
    assert leaves_reached(holed) < 3 * leaves_reached(clean)
