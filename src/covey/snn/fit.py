"""Shared-nearest-neighbour clustering of rows in memory."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Labels, Mask
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.core.sparse_table import measure_sparse
from covey.core.table import ClusterTable, measure_clusters, total_rows
from covey.hierarchy.density import survey
from covey.hierarchy.field import field_of
from covey.hierarchy.grow import tree_of_nodes
from covey.neighbors.dimension import extent_of_rows
from covey.neighbors.distinct import distinct_points
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.shared import count_shared
from covey.neighbors.spaces import distance_space, sparse_space
from covey.neighbors.sparse import embed_sparse
from covey.neighbors.tree import take_rows
from covey.snn.census import assign_noise, tree_of_components
from covey.snn.density import needs_basins, node_graph, tree_rules
from covey.snn.model import SNNModel
from covey.snn.params import Chosen, SNNParams
from covey.snn.resolution import choose, shortened
from covey.snn.steps import Links, core_points
from covey.snn.wide.fit import fit_dense, fit_space


class SNNFit(NamedTuple):
    """The model, and what it says about the rows that it was fitted on."""

    model: SNNModel
    labels: Labels
    table: ClusterTable | None  # distances give no centres
    core: Mask
    point_of_row: Labels

    @property
    def leaves(self) -> Labels:
        return take_rows(self.model.leaves, self.point_of_row)


def cluster(rows: Any, params: SNNParams, graph: NeighborGraph | None = None) -> SNNFit:
    """Cluster rows by the neighbours that they share, taken from `graph` if there is one."""
    if params.is_precomputed or not isinstance(rows, np.ndarray):
        return _cluster_matrix(rows, params, graph)
    if graph:
        graph.check_made_from(rows, params.metric)
    model: SNNModel
    if not params.is_plain(len(rows)) and (extent := extent_of_rows(rows, params.metric)).is_wide:
        model, core, point_of_row = fit_dense(rows, params, extent, graph)
    else:
        if graph is None:
            distinct = distinct_points(rows, params.metric)
            chosen = choose(params, distinct.tree.points.shape)
            graph = NeighborGraph.search(distinct, chosen.n_neighbors, params.metric)
        else:
            chosen = choose(params, graph.tree.points.shape, graph.n_neighbors)
        model, core = cluster_points(graph.cut(chosen.n_neighbors), params, chosen, rows.shape[1])
        point_of_row = graph.point_of_row
    labels = take_rows(model.labels, point_of_row)
    totals = total_rows(rows, labels, model.n_clusters, model.metric)
    table = measure_clusters(rows, labels, totals, model.metric)
    return SNNFit(model, labels, table, take_rows(core, point_of_row), point_of_row)


def _cluster_matrix(matrix: Any, params: SNNParams, graph: NeighborGraph | None) -> SNNFit:
    """Cluster sparse rows, or a matrix of distances."""
    if graph:
        raise CoveyError(
            "A graph goes with dense rows, not sparse ones or distances. Leave it out."
        )
    points = None if params.is_precomputed else embed_sparse(matrix, params.metric)
    space = distance_space(matrix) if points is None else sparse_space(points)
    model, core, point_of_row = fit_space(space, params, matrix.shape[1])
    labels = model.labels[point_of_row]
    table = (
        None if points is None else measure_sparse(points, labels, model.n_clusters, params.metric)
    )
    return SNNFit(model, labels, table, core[point_of_row], point_of_row)


def cluster_points(
    graph: NeighborGraph, params: SNNParams, chosen: Chosen, n_columns: int
) -> tuple[SNNModel, Mask]:
    """Return the model of the distinct points, and which of them are core."""
    links = Links(graph.neighbors, count_shared(graph.neighbors), chosen.min_shared)
    core = core_points(links, params.density, chosen.min_density)
    if needs_basins(params):
        points, copies = graph.tree.points, graph.copies.astype(np.float64)
        around = survey(points, copies, graph.neighbors)
        nodes = node_graph(points, copies, around, links, core, chosen)
        field = field_of(nodes, params.metric, seeks_background=chosen.valley > 0)
        if shorter := shortened(params, chosen, field):
            del links, nodes, around
            return cluster_points(graph.cut(shorter.n_neighbors), params, shorter, n_columns)
        leaves, tree = tree_of_nodes(nodes, field, tree_rules(params, chosen, graph.n_neighbors))
    else:
        leaves, tree = tree_of_components(graph.tree.points, graph.copies, links, core, chosen)
    core &= leaves != NOISE
    if params.assign_all:
        assign_noise(graph.tree.points, leaves)
        tree = replace(tree, sizes=np.bincount(leaves - NOISE, graph.copies)[1:].astype(float))
    parts = params, chosen, n_columns, graph.tree, graph.squared_radius
    return SNNModel(*parts, leaves=leaves, hierarchy=tree), core
