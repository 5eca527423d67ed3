"""Shared-nearest-neighbour clustering of rows in memory."""

from dataclasses import replace
from typing import NamedTuple

from covey.core.arrays import Labels, Mask, Rows
from covey.core.table import ClusterTable, measure_clusters, total_rows
from covey.jit.threads import parallel_map
from covey.neighbors.distinct import Distinct, distinct_points
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.shared import count_shared
from covey.neighbors.tree import take_rows
from covey.snn import resolution
from covey.snn.density import guarded_components
from covey.snn.model import SNNModel
from covey.snn.numbering import assign_noise, number_groups
from covey.snn.params import Chosen, SNNParams
from covey.snn.steps import Links, anchors, core_components, density, group_points
from covey.snn.unassigned import adopt_strays, adopts_strays


class Fit(NamedTuple):
    """The model, and what it says about the rows that it was fitted on."""

    model: SNNModel
    labels: Labels
    table: ClusterTable
    core: Mask


def cluster(rows: Rows, params: SNNParams, graph: NeighborGraph | None = None) -> Fit:
    """Cluster rows by the neighbours that they share, taken from `graph` if there is one."""
    if graph is None:
        graph = widest_graph(distinct_points(rows, params.metric), params)
    else:
        graph.check_made_from(rows, params.metric)
    chosen = choose(graph, params)
    graph = graph.cut(chosen.n_neighbors)
    labels, core = label_points(graph, chosen, params)
    model = SNNModel(params, chosen, rows.shape[1], graph.tree, labels, graph.squared_radius)
    return _for_rows(rows, graph.point_of_row, model, core)


def label_points(graph: NeighborGraph, chosen: Chosen, params: SNNParams) -> tuple[Labels, Mask]:
    """Return the label of each distinct point, and whether it is core."""
    groups, core = _grow_groups(graph, chosen, params)
    if adopts_strays(chosen, graph.tree.points.shape[1]):
        adopt_strays(graph, groups)
    if params.assign_all:
        assign_noise(graph.tree.points, groups)
    return number_groups(graph.tree.points, graph.copies, groups), core


def _grow_groups(graph: NeighborGraph, chosen: Chosen, params: SNNParams) -> tuple[Labels, Mask]:
    """Join core points along strong links, and give each other point to its anchor's group."""
    links = Links(graph.neighbors, count_shared(graph.neighbors), chosen.min_shared)
    core = density(links, params.density) >= chosen.min_density
    anchor = anchors(links, core)
    if chosen.valley:
        components = guarded_components(graph, links, core, anchor, chosen.valley)
    else:
        components = core_components(links, core)
    return group_points(anchor, components, graph.copies, chosen.min_density), core


def widest_graph(distinct: Distinct, params: SNNParams) -> NeighborGraph:
    """Return the graph with as many neighbours as `choose` may want."""
    ladder = resolution.candidates(params, *distinct.tree.points.shape)
    return NeighborGraph.search(distinct, ladder[-1].n_neighbors, params.metric)


def choose(graph: NeighborGraph, params: SNNParams) -> Chosen:
    """Return the parameters with what is automatic filled in, by trying it on the graph."""
    n_points, dimensions = graph.tree.points.shape
    ladder = resolution.candidates(params, n_points, dimensions, graph.n_neighbors)
    return ladder[resolution.most_lasting(label_rungs(graph, ladder, params)) if ladder[1:] else 0]


def label_rungs(graph: NeighborGraph, ladder: list[Chosen], params: SNNParams) -> list[Labels]:
    """Return the labels of the distinct points under each of the settings, noise included."""
    params = replace(params, assign_all=False)

    def label(rung: Chosen) -> Labels:
        return label_points(graph.cut(rung.n_neighbors), rung, params)[0]

    if len(graph.copies) > resolution.MOST_SEARCHED:
        return list(map(label, ladder))
    return parallel_map(label, ladder[::-1])[::-1]  # the slowest first


def _for_rows(rows: Rows, point_of_row: Labels, model: SNNModel, core: Mask) -> Fit:
    """Hand each point's results to its rows, and measure the clusters on those."""
    labels = take_rows(model.labels, point_of_row)
    totals = total_rows(rows, labels, model.n_clusters, model.metric)
    table = measure_clusters(rows, labels, totals, model.metric)
    return Fit(model, labels, table, take_rows(core, point_of_row))
