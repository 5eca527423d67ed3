"""The cluster tree, its gaps and the choice of clusters, against their naive twins."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import cut_tree, linkage

from covey import CoveyError
from covey.hierarchy import select
from covey.hierarchy.gaps import find_gaps, with_roots_joined
from covey.hierarchy.tree import ClusterTree, link
from tests.hierarchy.support import groups_of, random_spanning_pairs
from tests.naive import hierarchy as naive
from tests.support import SEEDS, same_partition

every_seed = pytest.mark.parametrize("seed", SEEDS[::3])


def random_tree(random):
    n_leaves = random.integers(1, 30)
    joins = random_spanning_pairs(random, n_leaves)[: random.integers(n_leaves)]
    n_clusters = random.integers(n_leaves - len(joins), n_leaves + 1)
    return ClusterTree(random.integers(1, 5, n_leaves).astype(float), joins, n_clusters)


@every_seed
def test_pairs_join_in_order_unless_they_are_joined_already(seed):
    pairs = np.random.default_rng(seed).integers(25, size=(seed, 2))
    (children, used), (nodes, expected) = link(25, pairs), naive.tree_nodes(25, pairs)
    assert used.tolist() == expected
    assert [nodes[first] | nodes[second] for first, second in children] == nodes[25:]
    assert len(np.unique(children)) == children.size


@every_seed
def test_labels_and_nodes(seed):
    tree = random_tree(np.random.default_rng(seed))
    nodes, table = naive.tree_nodes(tree.n_leaves, tree.joins)[0], tree.nodes()
    made = tree.joins[: tree.n_leaves - tree.n_clusters]
    clusters = sorted(
        naive.join_all(nodes[: tree.n_leaves], made),
        key=lambda leaves: (-tree.sizes[list(leaves)].sum(), min(leaves)),
    )
    assert tree.is_whole()
    assert [set(np.flatnonzero(tree.labels == label)) for label in range(len(clusters))] == clusters
    for place, node in enumerate(nodes):
        above = [other for other in nodes if other > node]
        assert table["parent"][place] == (nodes.index(above[0]) if above else -1)
        assert table["size"][place] == tree.sizes[list(node)].sum()
        assert table["cluster"][place] == (clusters.index(node) if node in clusters else -1)
    assert len(table["parent"]) == len(nodes)


@every_seed
def test_keeping_some_clusters_keeps_them_whole(seed):
    random = np.random.default_rng(seed)
    tree = random_tree(random)
    wanted = random.random(tree.n_clusters) < 0.6
    smaller, numbers = tree.keeping(wanted)
    kept = wanted[tree.labels]
    assert smaller.is_whole()
    assert np.array_equal(numbers >= 0, kept)
    assert groups_of(smaller.labels[numbers[kept]]) == groups_of(tree.labels[kept])
    assert np.array_equal(smaller.cluster_sizes, tree.cluster_sizes[wanted])


def test_a_tree_whose_parts_do_not_fit_is_not_whole():
    tree = ClusterTree(np.ones(4), np.array([[0, 1], [1, 2]]), 3)
    for spoiled in (
        {"joins": np.array([[0, 1], [1, 0]])},
        {"joins": np.array([[0, 1], [1, 4]])},
        {"joins": np.array([[0, 1], [-1, 2]])},
        {"sizes": np.array([1, 1, np.nan, 1])},
        {"n_clusters": 1},
        {"n_clusters": 5},
    ):
        assert not replace(tree, **spoiled).is_whole()
    with pytest.raises(CoveyError, match="the 4 leaves"):
        tree.cut(5)


@every_seed
def test_gaps_connect_all_groups_and_are_overstated_by_no_more_than_their_widths(seed):
    random = np.random.default_rng(seed)
    count, columns = random.integers(2, 12), random.integers(1, 6)
    centers = random.uniform(0, 100, (count, columns))
    groups = random.permutation(np.repeat(np.arange(count), random.integers(1, 90, count)))
    points = centers[groups] + random.uniform(-1e-3, 1e-3, (len(groups), columns))
    pairs, lengths = find_gaps(points, groups)
    assert_allclose(lengths, np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1))
    assert (np.diff(lengths) >= 0).all()
    used = naive.tree_nodes(count, groups[pairs])[1]
    assert_allclose(lengths[used], linkage(centers, "single")[:, 2], atol=0.01)


@every_seed
def test_the_nearest_roots_join_first(seed):
    random = np.random.default_rng(seed)
    count = random.integers(3, 60)
    points = random.normal(size=(count, 2)) + 30 * random.integers(3, size=(count, 2))
    tree = with_roots_joined(ClusterTree.flat(np.ones(count)), points, np.arange(count))
    assert tree.n_roots == 1
    for wanted in range(max(count // 3, 1), count):  # the widest gaps can be overstated
        expected = cut_tree(linkage(points, "single"), wanted)[:, 0]
        assert same_partition(tree.cut(wanted).labels, expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_chosen_nodes_are_worth_the_most_of_all_choices(seed):
    random = np.random.default_rng(seed)
    count = random.integers(3, 10)
    pairs = random_spanning_pairs(random, count)
    children, nodes = link(count, pairs)[0], naive.tree_nodes(count, pairs)[0]
    shares, credits = random.dirichlet(np.ones(count)), random.normal(0, 0.2, count)
    heights, levels = random.normal(0, 0.3, count), -random.exponential(0.5, count - 1).cumsum()
    allowed = random.random(count - 1) < 0.9

    def worth(node):
        """A node lives from the level at which it is whole to that of its next join."""
        leaves, inside = list(nodes[node]), [each <= nodes[node] for each in nodes[count:]]
        if not allowed[inside].all():
            return -math.inf
        births = heights[leaves].clip(max=levels[inside].min(initial=np.inf))
        death = levels[(children == node).any(axis=1)][0]
        life = max(np.average(births, weights=shares[leaves]) - death, 0)
        life, share = (
            life + min(credits[node] if node < count else 0, 2 * life),
            shares[leaves].sum(),
        )
        return share * -math.expm1(-max(life, 0)) * math.log(1 / share)

    state, within = np.zeros((4, len(nodes))), allowed.copy()
    state[:3, :count] = shares, heights, credits
    select._select(children, levels, 2.0, state, within)
    chosen = naive.best_choice(children, count, worth)
    assert set(naive.join_all(nodes[:count], pairs[within])) == {nodes[node] for node in chosen}
