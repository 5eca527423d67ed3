import numpy as np
import pytest
from numpy.testing import assert_array_equal

import covey
from covey.neighbors.cells import OVERLAP, build_cells, memberships, search_cells
from covey.neighbors.copies import originals, sketch
from covey.neighbors.hashes import fingerprints
from tests.naive import neighbors as naive


def topics(n_rows, columns=24):
    r = np.random.default_rng(0)
    return r.normal(size=(40, columns))[r.integers(40, size=n_rows)] + r.normal(
        size=(n_rows, columns)
    )


@pytest.mark.parametrize("ties", [False, True])
def test_a_query_is_searched_exactly_among_the_members_of_its_cell(ties):
    points = np.unique(topics(1500, 9).round(0 if ties else 9), axis=0)
    cells, queries = build_cells(points, 4, size=30), points[::10] + 0.5
    own = naive.nearest(cells.centers.points, points, OVERLAP)[0]
    assert_array_equal(memberships(cells.centers, points), own)
    lists, answers = search_cells(cells, None, 4, True), search_cells(cells, queries, 4, True)
    homes = naive.nearest(cells.centers.points, queries, 1)[0][:, 0]
    for cell in range(len(cells.centers.points)):
        members = np.flatnonzero((own == cell).any(axis=1))
        rows, squares = naive.nearest_others(points[members], 4)
        at_home = own[members, 0] == cell
        assert_array_equal(lists.indices[members[at_home]], members[rows[at_home]])
        assert_array_equal(lists.squares[members[at_home]], squares[at_home])
        rows, _ = naive.nearest(points[members], queries[homes == cell], 4)
        assert_array_equal(answers.indices[homes == cell], members[rows])


def test_small_cells_still_fill_every_list():
    points = topics(600, 9) * np.geomspace(1, 1e6, 600)[:, None]
    lists = search_cells(build_cells(points, 12, size=1), None, 12).indices
    assert all(len({row, *others}) == 13 for row, others in enumerate(lists))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_most_neighbours_are_found_whatever_the_order_threads_and_type(metric):
    rows = topics(6000).astype(np.float32)
    order = np.random.default_rng(1).permutation(len(rows))
    found = covey.neighbor_graph(rows, 10, metric=metric, search="approximate").indices
    other = covey.neighbor_graph(
        rows[order].astype(float), 10, metric=metric, search="approximate", n_jobs=1
    )
    assert_array_equal(order[other.indices], found[order])
    exact = covey.neighbor_graph(rows, 10, metric=metric).indices
    assert 0.9 < (found[:, :, None] == exact[:, None]).any(axis=2).mean() < 1


def test_near_copies_share_an_original_and_other_points_do_not():
    r, kinds = np.random.default_rng(0), np.arange(3000) % 100
    points = np.r_[topics(100)[kinds] + r.normal(0, 1e-4, (3000, 24)), np.eye(24)]
    among, original = originals(sketch(points), fingerprints(points), 5.0)
    firsts = among[original]
    assert_array_equal(kinds[firsts[:3000]], kinds)
    assert len(set(firsts[:3000])) == 100
    assert_array_equal(firsts[3000:], np.arange(3000, 3024))
