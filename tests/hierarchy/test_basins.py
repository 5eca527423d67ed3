"""Density, basins, borders and the valley test, against their naive twins."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from covey.hierarchy import basins, borders, constants
from covey.hierarchy.background import CUT, Background
from covey.hierarchy.basins import find_basins
from covey.hierarchy.density import STEPS, dimension_of, survey
from covey.hierarchy.field import Field
from covey.hierarchy.valleys import Rules, merge_basins
from covey.neighbors.search import search_own
from covey.neighbors.tree import build_tree
from tests.hierarchy.support import groups_of, random_graph
from tests.naive import hierarchy as naive
from tests.support import SEEDS

PLANE = Field(2.0, 2, None)
every_seed = pytest.mark.parametrize("seed", SEEDS[::3])


@every_seed
def test_neighborhoods(seed):
    points, weights, around, _, lists, *_ = random_graph(np.random.default_rng(seed))
    for node, listed in enumerate(lists):
        half = listed[: math.ceil(len(listed) / 2)]
        expected = [naive.neighborhood(points, weights, node, part) for part in (listed, half)]
        assert_allclose([part[node] for part in around[:4]], np.ravel(expected), atol=1e-9)
        spreads = [naive.spread(points, node, part) for part in (listed, half)]
        assert_allclose([part[node] for part in around[4:]], spreads, atol=1 / STEPS)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_even_rows_show_their_dimension_and_their_density(dimension):
    points = build_tree(np.random.default_rng(0).random((8_000, dimension))).points
    tree, ones = build_tree(points), np.ones(len(points))
    lists = search_own(tree, 24).indices
    around, crowded = survey(tree.points, ones, lists), survey(tree.points / 2, 3 * ones, lists)
    assert dimension_of(around.spreads.mean()) == pytest.approx(dimension, rel=0.1)
    rise = crowded.heights(dimension) - around.heights(dimension)
    assert_allclose(rise, math.log(3 * 2**dimension), atol=2 / STEPS)


@every_seed
def test_each_node_climbs_to_its_peak(seed):
    graph = random_graph(np.random.default_rng(seed))
    found, heights = find_basins(graph, PLANE), graph.around.heights(2)
    reached = np.append(found.peak_nodes, -1)[found.basin_of_node]
    parts = graph.points, heights, graph.core, graph.neighbors, graph.linked
    assert_array_equal(reached, naive.peaks_reached(*parts))
    assert_array_equal(found.basins.peaks, graph.points[found.peak_nodes])
    assert_array_equal(found.basins.heights, heights[found.peak_nodes])
    alone = find_basins(graph, PLANE, climbs=False)
    assert_array_equal(
        alone.peak_nodes[alone.basin_of_node][graph.core], np.flatnonzero(graph.core)
    )


@every_seed
def test_a_basin_keeps_the_sums_of_its_nodes(seed):
    graph = random_graph(np.random.default_rng(seed))
    found, heights = find_basins(graph, PLANE), graph.around.heights(2)
    for basin, sums in enumerate(found.basins.sums):
        own = found.basin_of_node == basin
        weights, mutual = graph.weights[own], graph.shared[own][graph.shared[own] >= 0]
        expected = {
            basins.NODES: own.sum(),
            basins.SPREADS: graph.around.spreads[own].sum(),
            basins.PAIRS: len(mutual),
            basins.SHARED: mutual.sum(),
            basins.ROWS: weights.sum(),
            basins.HEIGHTS: weights @ heights[own],
            basins.SQUARES: weights @ heights[own] ** 2,
            basins.EXPECTED: 0,
        }
        assert_allclose(sums[list(expected)], list(expected.values()), atol=weights.sum() / STEPS)


@every_seed
def test_a_background_holds_no_peak_and_no_long_link(seed):
    graph = random_graph(np.random.default_rng(seed))
    points, sharp, before = graph.points, graph.around.sharp_heights(2), graph.linked.copy()
    level = round(np.quantile(sharp, 0.3) - CUT, 2)
    flat = np.r_[level, np.zeros(2 * points.shape[1])]
    background = Background(points[0], 1.0, flat, level, 1.0)
    found = find_basins(graph, PLANE._replace(background=background))
    stands_out = sharp - level > CUT
    reach = constants.LONGEST_LINK * np.exp(graph.around.near_radii) * stands_out
    for node, place in np.ndindex(before.shape):
        other = graph.neighbors[node, place]
        is_short = math.dist(points[node], points[other]) < min(reach[[node, other]])
        assert graph.linked[node, place] == (before[node, place] and is_short)
    assert (found.basin_of_node[~stands_out] == -1).all()
    assert (found.basin_of_node[stands_out & graph.core] >= 0).all()
    expected = (graph.weights * np.exp(level - sharp))[found.basin_of_node >= 0].sum()
    assert found.basins.sums[:, basins.EXPECTED].sum() == pytest.approx(expected, abs=0.02)


@every_seed
@pytest.mark.parametrize("n_basins", [3, 10_000])  # many of them collide in the kernel's memory
def test_a_border_keeps_the_sums_of_its_crossings(seed, n_basins):
    random = np.random.default_rng(seed)
    graph = random_graph(random)
    basin = random.integers(-1, n_basins, len(graph.points)).astype(np.int32)
    heights, radii = graph.around.heights(2), np.exp(graph.around.near_radii)
    found, expected = (
        borders.find_borders(graph, basin, heights),
        naive.crossings(basin, graph.neighbors),
    )
    assert sorted(zip(found.first, found.second, strict=True)) == sorted(expected)
    for first, second, highest, sums in zip(*found, strict=True):
        nodes, others, places = np.transpose(expected[first, second])
        lengths = np.linalg.norm(graph.points[nodes] - graph.points[others], axis=1)
        totals = {
            borders.CROSSINGS: len(nodes),
            borders.LINKS: graph.linked[nodes, places].sum(),
            borders.OVERLAPS: graph.shared[nodes, places].sum(),
            borders.SHORTNESS: np.exp(-2 * lengths**2 / radii[nodes] / radii[others]).sum(),
        }
        assert highest == heights[[nodes, others]].min(axis=0).max()
        assert_allclose(sums[list(totals)], list(totals.values()), atol=len(nodes) / STEPS)


@every_seed
def test_groups_join_across_their_highest_shallow_valley_first(seed):
    random = np.random.default_rng(seed)
    graph = random_graph(random)
    graph = graph._replace(core=np.ones_like(graph.core))
    found, heights, k = find_basins(graph, PLANE), graph.around.heights(2), graph.shared.shape[1]
    sharp = graph.around.sharp_heights(2) - math.log((k + 1) / (math.ceil(k / 2) + 1))
    sums, (first, second, saddles, totals) = found.basins.sums, found.borders
    places, valley = {pair: at for at, pair in enumerate(zip(first, second, strict=True))}, 0.9

    def rank_if_shallow(group, other, between):
        at = [places[pair] for pair in between]
        sides = (
            set(np.flatnonzero(np.isin(found.basin_of_node, [*each]))) for each in (group, other)
        )
        depth, doubt = naive.valley(graph, heights, sharp, *sides, 2, constants)
        is_shallow = totals[at, borders.LINKS].any() and depth < math.hypot(doubt, math.log(valley))
        return min((-saddles[place], place) for place in at) if is_shallow else None

    merged = merge_basins(found.basins, found.borders, 2.0, Rules(k, valley, 1, None))
    expected = naive.merge_rounds(sums[:, basins.NODES], places, rank_if_shallow)
    assert groups_of(merged.groups) == expected
    assert len(merged.crossed.first) == len(sums) - len(expected)
    assert (merged.kept.depths >= merged.kept.needed).all()
    for group in map(list, expected):
        assert_allclose(merged.sums[merged.groups[group[0]]], sums[group].sum(0))


@every_seed
def test_with_no_valley_asked_for_groups_are_the_linked_basins(seed):
    found = find_basins(random_graph(np.random.default_rng(seed)), PLANE)
    merged = merge_basins(found.basins, found.borders, 2.0, Rules(8, 0.0, 1, None))
    links = np.column_stack(found.borders[:2])[found.borders.sums[:, borders.LINKS] > 0]
    alone = [frozenset([basin]) for basin in range(len(merged.groups))]
    assert groups_of(merged.groups) == set(naive.join_all(alone, links))
