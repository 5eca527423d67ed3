"""Shared-nearest-neighbour clustering of rows in memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Labels, Mask, Rows
from covey.core.labels import NOISE, relabel
from covey.core.table import ClusterTable, measure_clusters, total_rows
from covey.hierarchy.density import survey
from covey.hierarchy.field import field_of
from covey.hierarchy.grow import flat_tree, tree_of_nodes
from covey.hierarchy.tree import ClusterTree
from covey.neighbors.distinct import distinct_points
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.shared import count_shared
from covey.neighbors.tree import take_rows
from covey.snn.census import assign_noise, take_census
from covey.snn.density import needs_basins, node_graph, tree_rules
from covey.snn.model import SNNModel
from covey.snn.params import Chosen, SNNParams
from covey.snn.resolution import choose
from covey.snn.steps import Links, core_points, paper_groups


class SNNFit(NamedTuple):
    """The model, and what it says about the rows that it was fitted on."""

    model: SNNModel
    labels: Labels
    table: ClusterTable
    core: Mask
    point_of_row: Labels

    @property
    def leaves(self) -> Labels:
        return take_rows(self.model.leaves, self.point_of_row)


def cluster(rows: Rows, params: SNNParams, graph: NeighborGraph | None = None) -> SNNFit:
    """Cluster rows by the neighbours that they share, taken from `graph` if there is one."""
    if graph is None:
        distinct = distinct_points(rows, params.metric)
        chosen = choose(params, len(distinct.copies))
        graph = NeighborGraph.search(distinct, chosen.n_neighbors, params.metric)
    else:
        graph.check_made_from(rows, params.metric)
        chosen = choose(params, len(graph.copies), graph.n_neighbors)
    model, core = cluster_points(graph.cut(chosen.n_neighbors), params, chosen, rows.shape[1])
    labels = take_rows(model.labels, graph.point_of_row)
    totals = total_rows(rows, labels, model.n_clusters, model.metric)
    table = measure_clusters(rows, labels, totals, model.metric)
    return SNNFit(model, labels, table, take_rows(core, graph.point_of_row), graph.point_of_row)


def cluster_points(
    graph: NeighborGraph, params: SNNParams, chosen: Chosen, n_columns: int
) -> tuple[SNNModel, Mask]:
    """Return the model of the distinct points, and which of them are core."""
    links = Links(graph.neighbors, count_shared(graph.neighbors), chosen.min_shared)
    core = core_points(links, params.density, chosen.min_density)
    grow = _tree_of_valleys if needs_basins(params) else _tree_of_components
    leaves, tree = grow(graph, links, core, params, chosen)
    core &= leaves != NOISE
    if params.assign_all:
        assign_noise(graph.tree.points, leaves)
        tree = replace(tree, sizes=np.bincount(leaves - NOISE, graph.copies)[1:].astype(float))
    parts = params, chosen, n_columns, graph.tree, graph.squared_radius
    return SNNModel(*parts, leaves=leaves, hierarchy=tree), core


def _tree_of_components(
    graph: NeighborGraph, links: Links, core: Mask, _: SNNParams, chosen: Chosen
) -> tuple[Labels, ClusterTree]:
    groups = paper_groups(links, core, graph.copies, chosen.min_density)[0]
    census, points = take_census(graph.tree.points, graph.copies, groups), graph.tree.points
    leaves = np.empty(len(groups), np.int32)
    leaves[census.groups], tree = flat_tree(
        census.sizes, points[census.smallest], chosen.min_cluster_size
    )
    return relabel(groups, leaves), tree


def _tree_of_valleys(
    graph: NeighborGraph, links: Links, core: Mask, params: SNNParams, chosen: Chosen
) -> tuple[Labels, ClusterTree]:
    points, copies = graph.tree.points, graph.copies.astype(np.float64)
    nodes = node_graph(points, copies, survey(points, copies, graph.neighbors), links, core, chosen)
    field = field_of(nodes, params.metric, seeks_background=chosen.valley > 0)
    return tree_of_nodes(nodes, field, tree_rules(params, chosen, graph.n_neighbors))
