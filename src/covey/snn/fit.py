"""Shared-nearest-neighbour clustering of rows in memory."""

from dataclasses import replace
from typing import NamedTuple

from covey.core.arrays import Labels, Mask, Rows
from covey.core.table import ClusterTable, measure_clusters, total_rows
from covey.core.threads import parallel_map
from covey.neighbors.distinct import Distinct, distinct_points
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.shared import count_shared
from covey.neighbors.tree import take_rows
from covey.snn import auto
from covey.snn.guard import guarded_components
from covey.snn.guard_strays import adopt_strays, adopts_strays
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
    groups, core = _group(graph, chosen, params)
    if adopts_strays(chosen, graph.tree.points.shape[1]):
        adopt_strays(graph, groups)
    if params.assign_all:
        assign_noise(graph.tree.points, groups)
    return number_groups(graph.tree.points, graph.copies, groups), core


def _group(graph: NeighborGraph, chosen: Chosen, params: SNNParams) -> tuple[Labels, Mask]:
    links = Links(graph.neighbors, count_shared(graph.neighbors), chosen.min_shared)
    core = density(links, params.density) >= chosen.min_density
    anchor = anchors(links, core)
    if chosen.valley:
        components = guarded_components(graph, links, core, anchor, chosen.valley)
    else:
        components = core_components(links, core)
    return group_points(anchor, components, graph.copies, chosen.min_density), core


def choose(distinct: Distinct, params: SNNParams) -> tuple[NeighborGraph, Chosen]:
    """Return the settings for these points, and the graph that they call for."""
    ladder = auto.candidates(params, *distinct.tree.points.shape)
    graph = NeighborGraph.search(distinct, ladder[-1].n_neighbors, params.metric)
    return _best_rung(graph, ladder, params)


def label_rungs(graph: NeighborGraph, ladder: list[Chosen], params: SNNParams) -> list[Labels]:
    """Return the labels of the distinct points under each of the settings, noise included."""
    params = replace(params, assign_all=False)

    def label(rung: Chosen) -> Labels:
        return label_points(graph.cut(rung.n_neighbors), rung, params)[0]

    if len(graph.copies) > auto.MOST_SEARCHED:  # one rung keeps the threads busy, in less memory
        return list(map(label, ladder))
    return parallel_map(label, ladder[::-1])[::-1]  # the slowest first


def _best_rung(
    graph: NeighborGraph, ladder: list[Chosen], params: SNNParams
) -> tuple[NeighborGraph, Chosen]:
    chosen = ladder[auto.most_lasting(label_rungs(graph, ladder, params)) if ladder[1:] else 0]
    return graph.cut(chosen.n_neighbors), chosen


def _graph_for(
    rows: Rows, params: SNNParams, given: NeighborGraph | None
) -> tuple[NeighborGraph, Chosen]:
    if given is None:
        return choose(distinct_points(rows, params.metric), params)
    given.check_made_from(rows, params.metric)
    n_points, dimensions = given.tree.points.shape
    return _best_rung(
        given, auto.candidates(params, n_points, dimensions, given.n_neighbors), params
    )
