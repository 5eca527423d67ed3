import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covey
from covey.neighbors.distinct import distinct_points
from tests.awkward import awkward
from tests.naive import neighbors as naive
from tests.naive.snn import similarities


@pytest.fixture(params=[2, 20])
def rows(request):
    return awkward("blobs", 400, request.param)


def test_indices_and_distances_describe_rows(rows):
    indices, squares = naive.nearest_others(rows, 7)
    graph = covey.neighbor_graph(np.vstack([rows, rows[:5]]), 7)
    assert_array_equal(graph.indices, np.vstack([indices, indices[:5]]))
    assert_array_equal(graph.distances[:400], np.sqrt(squares))
    assert repr(graph) == "NeighborGraph(rows=405, points=400, n_neighbors=7, metric='euclidean')"


def test_distances_are_in_the_metrics_units():
    places = covey.neighbor_graph([[60, 10], [60, 10.001]], 1, metric="geo")
    assert_allclose(places.distances, 55.6, atol=0.05)
    assert_allclose(covey.neighbor_graph([[2, 0], [0, 5]], 1, metric="cosine").distances, 1)


def test_named_axes_are_put_in_order():
    places = pd.DataFrame({"lon": [10, 10.001], "lat": [60, 60]})
    assert_allclose(covey.neighbor_graph(places, 1, metric="geo").distances, 55.6, atol=0.05)


def test_the_union_links_every_listed_pair_by_its_overlap(rows):
    lists = [{row, *others} for row, others in enumerate(naive.nearest_others(rows, 6)[0])]
    expected = np.zeros((len(rows), len(rows)))
    for row, mine in enumerate(lists):
        for other in mine - {row}:
            jaccard = len(mine & lists[other]) / len(mine | lists[other])
            expected[row, other] = expected[other, row] = jaccard
    matrix = covey.neighbor_graph(rows, 6).to_sparse("jaccard", links="union")
    assert_allclose(matrix.toarray(), expected)


def test_refitting_from_a_graph_equals_a_fresh_fit(rows):
    graph = covey.neighbor_graph(rows, 25)
    for settings in (25, 9, 8), (10, 2, 3), (1, 0, 0):
        fresh, reused = covey.SNN(*settings).fit(rows), covey.SNN(*settings).fit(rows, graph=graph)
        assert_array_equal(reused.labels_, fresh.labels_)
        assert_array_equal(reused.predict(rows * 1.2), fresh.predict(rows * 1.2))
    assert covey.SNN().fit(rows, graph=graph).n_neighbors_ <= 25


def test_a_large_graph_gives_the_automatic_values_of_a_fresh_fit():
    rows = awkward("blobs", 13_000, 2)
    reused = covey.SNN().fit(rows, graph=covey.neighbor_graph(rows, 35))
    assert reused.model_.chosen == covey.SNN().fit(rows).model_.chosen


@pytest.mark.parametrize("n_jobs", [0, "all"])
def test_a_bad_thread_count_is_named(n_jobs):
    with pytest.raises(covey.CoveyError, match="n_jobs"):
        covey.neighbor_graph([[0], [1]], 1, n_jobs=n_jobs)


def test_a_graph_that_does_not_fit_is_refused(rows):
    graph = covey.neighbor_graph(rows, 10)
    for model, other, cause in [
        (covey.SNN(11, 3, 3), rows, "larger n_neighbors"),
        (covey.SNN(5, 1, 1), rows[::-1], "other rows"),
        (covey.SNN(5, 1, 1), rows[1:], "other rows"),
        (covey.SNN(5, 1, 1), rows[:, :1], "other rows"),
        (covey.SNN(5, 1, 1, metric="cosine"), rows, "metric"),
    ]:
        with pytest.raises(covey.CoveyError, match=cause):
            model.fit(other, graph=graph)
    with pytest.raises(covey.CoveyError, match="indices="):
        covey.SNN().fit(rows, graph=graph.indices)


@pytest.mark.parametrize("lists_itself", [False, True])
def test_a_table_in_any_order_gives_the_exact_graph(rows, lists_itself):
    exact = naive.nearest_others(rows, 9)[0]
    table = naive.nearest(rows, rows, 10)[0] if lists_itself else exact
    shuffled = np.random.default_rng(0).permuted(table, axis=1).astype(np.uint32)
    assert_array_equal(covey.neighbor_graph(rows, indices=shuffled).indices, exact)
    assert_array_equal(covey.neighbor_graph(rows, 4, indices=shuffled).indices, exact[:, :4])


def test_an_approximate_table_is_used_as_it_is(rows):
    misses_the_nearest = naive.nearest_others(rows, 9)[0][:, 1:]
    graph = covey.neighbor_graph(rows, indices=misses_the_nearest)
    assert_array_equal(graph.indices, misses_the_nearest)


def test_padding_is_never_read_as_the_last_row(rows):
    exact = naive.nearest_others(rows, 9)[0]
    table = exact.copy()
    table[::3, 4:], table[1::7, 0] = -1, table[1::7, 1]
    assert_array_equal(covey.neighbor_graph(rows, indices=table).indices, exact)


def test_a_table_of_repeated_rows(rows):
    doubled = np.repeat(rows, 2, axis=0)
    graph = covey.neighbor_graph(doubled, 6, indices=naive.nearest(doubled, doubled, 7)[0])
    assert_array_equal(graph.indices, covey.neighbor_graph(doubled, 6).indices)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([[1.0], [0.0], [1.0]], "whole numbers"),
        ([[1], [0]], "each of the 3 rows"),
        ([[1], [0], [3]], "holds 3"),
        ([[1], [0], [-2]], "holds -2"),
        (None, "Give n_neighbors"),
    ],
)
def test_a_bad_table_is_refused(table, cause):
    with pytest.raises(covey.CoveyError, match=cause):
        covey.neighbor_graph([[0], [1], [2]], indices=table)


def test_sparse_export(rows):
    expected = np.zeros((401, 401))
    for row, partners in enumerate(similarities(naive.nearest_others(rows, 12)[0])):
        expected[row, list(partners)] = list(partners.values())
    expected[400, 3] = expected[3, 400] = 12
    graph = covey.neighbor_graph(np.vstack([rows, rows[3]]), 12)
    assert_array_equal(graph.to_sparse().toarray(), expected)
    assert_array_equal(graph.to_sparse("jaccard").toarray(), expected / (24 - expected))
    assert graph.to_sparse(min_shared=5).nnz == (expected >= 5).sum()


def test_a_pile_exports_in_linear_memory():
    assert covey.neighbor_graph(np.zeros((5000, 2)), 10).to_sparse().nnz == 2 * 4999


def test_distinct_points_survive_hash_collisions():
    rows = np.random.default_rng(0).integers(900, size=(600_000, 2))  # ~20 collisions in 32 bits
    tree, copies, point_of_row = distinct_points(rows)
    _, firsts, counts = np.unique(rows @ [900, 1], return_index=True, return_counts=True)
    assert_array_equal(tree.points[point_of_row], rows)
    assert_array_equal(np.sort(tree.order), np.sort(firsts))
    assert_array_equal(copies[point_of_row[firsts]], counts)
