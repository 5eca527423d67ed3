import numpy as np
import pytest

from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.grid import add_up_cells, curve_codes, insertion_order, make_grid
from covey.cfplus.tree.build import build_tree, insert_all, seal
from covey.cfplus.tree.entries import Entries
from covey.cfplus.tree.nodes import ROOT
from tests.naive import cfplus as naive
from tests.support import awkward_rows


def check_node(nodes, tree, node, start):
    """Assert the invariants of a subtree whose first position is `start`, and return its end."""
    level, size = nodes.levels[node], nodes.sizes[node]
    assert (2 if level else 1) <= size <= (nodes.branching_factor if level else nodes.leaf_size)
    means = nodes.means.transpose(0, 2, 1).reshape(-1, nodes.means.shape[1])
    assert np.isinf(means[node * nodes.slots + size : (node + 1) * nodes.slots]).all()
    for entry in range(node * nodes.slots, node * nodes.slots + size):
        end = start + 1
        if level:
            assert nodes.levels[nodes.children[entry]] == level - 1
            end = check_node(nodes, tree, nodes.children[entry], start)
        below = tree.microclusters.take(np.arange(start, end))
        weight, mean, spread = naive.feature(below.means, below.weights)
        error = 1e-11 * np.abs(below.means).max()
        assert tree.search.ends[entry] == end
        assert nodes.weights[entry] == pytest.approx(weight)
        assert means[entry] == pytest.approx(mean, abs=error)
        assert nodes.spreads[entry] == pytest.approx(spread + below.spreads.sum(), 1e-6, error**2)
        reach = np.linalg.norm(below.means - means[entry], axis=1) + below.radii
        assert tree.search.radii[entry] == pytest.approx(reach.max(), abs=error)
        start = end
    return start


@pytest.mark.parametrize("seed", range(40))
def test_invariants_hold_for_rows_weights_and_whole_entries(seed):
    random = np.random.default_rng(seed)
    rows, threshold = awkward_rows(random, 200)
    weights = random.integers(1, 5, len(rows)).astype(float)
    spreads = random.random(len(rows)) * threshold**2 * (seed % 2)
    params = CFPlusParams(branching_factor=random.integers(2, 10), leaf_size=random.integers(2, 10))
    nodes = insert_all(Entries(rows, weights, spreads), threshold * (seed % 3 > 0), params)
    tree = seal(nodes)
    found = tree.microclusters
    assert check_node(nodes, tree, nodes.state[ROOT], 0) == found.size
    weight, mean, spread = naive.feature(found.means, found.weights)
    expected = naive.feature(rows, weights)
    assert weight == expected[0]
    assert mean == pytest.approx(expected[1], abs=1e-9 * threshold)
    assert spread + found.spreads.sum() == pytest.approx(expected[2] + spreads.sum(), rel=1e-6)
    if seed % 3 == 0:
        assert np.array_equal(found.means, rows[tree.sources])
        assert sorted(tree.sources) == list(range(len(rows)))


@pytest.mark.parametrize("seed", range(12))
def test_the_tree_is_the_naive_tree(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(150, random.choice([1, 2, 3, 12])))
    threshold = random.uniform(0.02, 0.3) * rows.shape[1]
    branching, leaf = random.integers(3, 12, 2)
    params = CFPlusParams(branching_factor=branching, leaf_size=leaf)
    found = build_tree(Entries.of_points(rows), threshold, params).microclusters
    expected = naive.cf_tree(rows, threshold, branching, leaf).microclusters()
    assert found.weights.tolist() == [len(entry.points) for entry in expected]
    assert found.means == pytest.approx(np.array([entry.mean() for entry in expected]))


def test_a_row_exactly_at_the_threshold_is_not_absorbed():
    rows = np.array([[0.0], [1.0]])
    assert build_tree(Entries.of_points(rows), 1.0, CFPlusParams()).microclusters.size == 2


def test_height_stays_logarithmic_when_gaps_shrink():
    rows = np.sqrt(np.arange(5000.0))[:, None]
    params = CFPlusParams(branching_factor=2, leaf_size=2)
    search = build_tree(Entries.of_points(rows), 0.0, params).search
    assert search.levels[search.root] <= 13


@pytest.mark.parametrize("seed", range(12))
def test_cells_are_the_features_of_their_rows(seed):
    random = np.random.default_rng(seed)
    rows, threshold = awkward_rows(random, columns=(1, 2, 3))
    weights = random.integers(0, 4, len(rows)).astype(float)
    halvings = seed % 4
    grid = make_grid(threshold, rows[0], halvings)
    cells = add_up_cells(Entries.of_points(rows, weights), grid)
    center = grid.offset[: rows.shape[1]]
    rows, weights, keys = (
        part[weights > 0] for part in (rows, weights, np.rint((rows - center) / grid.side))
    )
    _, first, cell_of = np.unique(keys + 0.0, axis=0, return_index=True, return_inverse=True)
    assert cells.size == len(first)
    for found, cell in enumerate(np.argsort(first)):
        members = rows[cell_of == cell]
        weight, mean, spread = naive.feature(members, weights[cell_of == cell])
        assert naive.distances(members, members).max() <= threshold / 2**halvings
        assert cells.weights[found] == weight
        assert cells.means[found] == pytest.approx(mean, abs=1e-9 * threshold)
        assert cells.spreads[found] == pytest.approx(spread, abs=1e-8 * threshold**2)


@pytest.mark.parametrize("seed", range(6))
def test_cells_go_in_block_by_block_with_the_strays_last(seed):
    rows = np.random.default_rng(seed).standard_cauchy((3000, 1 + seed % 3))
    grid = make_grid(0.1, rows[0])
    cells = add_up_cells(Entries.of_points(rows), grid)
    order = insertion_order(cells, grid, rows[0])
    blocks = curve_codes(cells.means, grid, rows[0])[order] >> 15
    turns = [(np.count_nonzero(blocks == block) <= 8, block) for block in blocks]
    assert sorted(order) == list(range(cells.size))
    assert turns == sorted(turns)
    assert turns[0][0] < turns[-1][0]


@pytest.mark.parametrize("seed", range(12))
def test_finer_cells_add_up_to_the_coarser_ones(seed):
    rows, threshold = awkward_rows(np.random.default_rng(seed), columns=(1, 2, 3))
    nested = Entries.of_points(rows)
    for halvings in (4, 3, 1, 0):
        grid = make_grid(threshold, rows[0], halvings)
        nested, direct = add_up_cells(nested, grid), add_up_cells(Entries.of_points(rows), grid)
        assert np.array_equal(nested.weights, direct.weights)
        assert nested.means == pytest.approx(direct.means, abs=1e-9 * threshold)
        assert nested.spreads == pytest.approx(direct.spreads, abs=1e-7 * threshold**2)
