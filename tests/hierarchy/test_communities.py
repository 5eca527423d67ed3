import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from covey.hierarchy.communities.linkage import merge_order
from covey.hierarchy.communities.links import rank_weights, undirected
from covey.hierarchy.communities.louvain import Graph, components, contract, louvain, within
from tests.naive import communities as naive
from tests.naive.neighbors import nearest_others


@pytest.fixture(params=range(5))
def graphs(request):
    """One graph in two parts, as covey holds it and as a matrix."""
    r = np.random.default_rng(request.param)
    points = r.normal(size=(50, 6)) + 100 * (np.arange(50) % 2)[:, None]
    lists, weights = nearest_others(points, 9)[0], rank_weights(9) * (r.random((50, 9)) < 0.8)
    matrix = np.zeros((50, 50))
    np.put_along_axis(matrix, lists, weights, axis=1)
    return undirected(lists.astype(np.int32), weights > 0), matrix + matrix.T


def test_contracting_adds_up_the_links(graphs):
    graph, matrix = graphs
    labels = np.arange(50, dtype=np.int32) % 7 * 2
    small, expected = contract(graph, labels), naive.contract(matrix, labels)
    assert_array_equal(small.volumes, expected.sum(axis=1))
    np.fill_diagonal(expected, 0)
    assert_array_equal(
        csr_array((small.weights, small.ends, small.starts), (13, 13)).toarray(), expected
    )


@pytest.mark.parametrize("resolution", [0.5, 4])
def test_communities_are_near_a_peak_of_modularity(graphs, resolution):
    graph, matrix = graphs
    labels = louvain(graph, resolution)
    reached = naive.modularity(matrix, labels, resolution)
    assert naive.best_move(matrix, labels, resolution) <= reached + 1e-12
    assert reached >= naive.modularity(matrix, np.arange(50) % 2, resolution) - 1e-12


def test_components_are_the_parts(graphs):
    labels = components(graphs[0])
    assert_array_equal(labels, np.resize(labels[:2], 50))
    assert labels[0] != labels[1]


def test_merges_are_those_of_average_linkage(graphs):
    graph, matrix = graphs
    clusters = components(within(graph, louvain(graph, 2)))
    matrix = np.triu(matrix * np.random.default_rng(0).uniform(1, 2, matrix.shape))  # no ties
    links = csr_array(matrix := matrix + matrix.T)
    graph = Graph(links.indptr, links.indices, links.data, matrix.sum(axis=1))
    groups, made = [frozenset([leaf]) for leaf in range(50)], []
    for first, second in merge_order(graph, clusters):
        made.append(groups[first] | groups[second])
        groups = [made[-1] if leaf in made[-1] else groups[leaf] for leaf in range(50)]
    assert made == naive.average_linkage(matrix, clusters)
