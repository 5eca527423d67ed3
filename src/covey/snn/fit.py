"""Shared-nearest-neighbour clustering of rows in memory."""

from typing import NamedTuple

from covey.core.arrays import Labels, Mask, Rows
from covey.core.table import ClusterTable, measure_clusters, total_rows
from covey.neighbors.distinct import Distinct, distinct_points
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.shared import count_shared
from covey.neighbors.tree import take_rows
from covey.snn.auto import choose
from covey.snn.model import SNNModel
from covey.snn.numbering import assign_noise, number_groups
from covey.snn.params import Chosen, SNNParams
from covey.snn.steps import Links, anchors, core_components, density, group_points


class Fit(NamedTuple):
    """The model, and what it says about the rows that it was fitted on."""

    model: SNNModel
    labels: Labels
    table: ClusterTable
    core: Mask


def cluster(rows: Rows, params: SNNParams, graph: NeighborGraph | None = None) -> Fit:
    """Cluster rows by the neighbours that they share, taken from `graph` if there is one."""
    graph, chosen = _graph_for(rows, params, graph)
    point_labels, core = label_points(graph, chosen, params)
    model = SNNModel(params, chosen, rows.shape[1], graph.tree, point_labels, graph.reach)
    labels = take_rows(point_labels, graph.point_of_row)
    totals = total_rows(rows, labels, model.n_clusters, params.metric)
    table = measure_clusters(rows, labels, totals, params.metric)
    return Fit(model, labels, table, take_rows(core, graph.point_of_row))


def label_points(graph: NeighborGraph, chosen: Chosen, params: SNNParams) -> tuple[Labels, Mask]:
    """Return the label of each distinct point, and whether it is core."""
    links = Links(graph.neighbors, count_shared(graph.neighbors), chosen.min_shared)
    core = density(links, params.density) >= chosen.min_density
    components = core_components(links, core)
    groups = group_points(anchors(links, core), components, graph.copies, chosen.min_density)
    if params.assign_all:
        assign_noise(graph.tree.points, groups)
    return number_groups(graph.tree.points, graph.copies, groups), core


def _graph_for(
    rows: Rows, params: SNNParams, given: NeighborGraph | None
) -> tuple[NeighborGraph, Chosen]:
    if given is None:
        distinct = distinct_points(rows, params.metric)
        chosen = choose(distinct, params)
        return NeighborGraph.search(distinct, chosen.n_neighbors, params.metric), chosen
    given.check_made_from(rows, params.metric)
    distinct = Distinct(given.tree, given.copies, given.point_of_row)
    chosen = choose(distinct, params, given.n_neighbors)
    return given.cut(chosen.n_neighbors), chosen
