"""From summarised rows to the cluster tree: which places are dense, and which are linked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.cfplus.cores import hosts_of
from covey.cfplus.erc import link_components
from covey.cfplus.links import mutual_links
from covey.cfplus.params import CFPlusParams
from covey.cfplus.tree.build import build_tree as build_cf_tree
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Indices, Labels
from covey.core.errors import TooFewClusters
from covey.core.labels import NOISE, relabel
from covey.core.params import Auto
from covey.core.table import total_points
from covey.hierarchy.borders import NodeGraph
from covey.hierarchy.constants import (
    FEWEST_NEIGHBORS,
    MOST_NEIGHBORS,
    usual_neighbors,
)
from covey.hierarchy.density import survey
from covey.hierarchy.field import field_of
from covey.hierarchy.grow import SLACK, flat_tree, tree_of_nodes
from covey.hierarchy.tree import ClusterTree
from covey.hierarchy.valleys import Rules
from covey.neighbors.search import search_own
from covey.neighbors.shared import count_shared
from covey.neighbors.tree import Tree, build_tree


class Grouping(NamedTuple):
    leaves: Labels  # of the entries, or NOISE
    hierarchy: ClusterTree
    min_samples: int | Auto


def group_entries(
    entries: Entries, threshold: float, unit: float, params: CFPlusParams
) -> Grouping:
    """Group the dense entries, and give them their borders. The weight `unit` counts as one row."""
    counted = Entries(entries.means, entries.weights / unit, entries.spreads / unit)
    tree = build_tree(counted.means)
    if params.min_samples in ("auto", 1):
        return _group_dense(counted, tree, threshold, params)
    least = int(params.min_samples) * SLACK
    hosts = hosts_of(tree, counted.weights[tree.order], threshold, least)
    dense = np.flatnonzero(hosts == np.arange(len(hosts)))
    leaves = np.full(entries.size + 1, NOISE, np.int32)
    if not len(dense):
        if params.n_clusters:
            raise TooFewClusters(
                f"No place has min_samples={params.min_samples} rows within the threshold, so "
                f"there cannot be n_clusters={params.n_clusters}. Lower min_samples."
            )
        return Grouping(leaves[:-1], ClusterTree.flat(np.empty(0)), params.min_samples)
    cores = counted.take(tree.order[dense])
    # Whether a cluster is large enough is known only with its border, once its rows are counted.
    unsized = replace(params, min_cluster_size=1)
    found = _group_dense(cores, build_tree(cores.means), threshold, unsized)
    leaves[dense] = found.leaves
    leaves[tree.order] = leaves[hosts]  # the last is for those with no host
    return found._replace(leaves=leaves[:-1])


def group_components(entries: Entries, components: Indices, unit: float, least: float) -> Grouping:
    """Return the grouping in which each component of `least` rows or more is a cluster."""
    groups = components.astype(np.int32)
    totals = total_points(entries.means, groups, entries.size, entries.weights)
    leaves, tree = flat_tree(totals.sizes / unit, totals.means(), least)
    return Grouping(relabel(groups, leaves), tree, 1)


def _group_dense(entries: Entries, tree: Tree, threshold: float, params: CFPlusParams) -> Grouping:
    if not params.needs_basins:  # as in DBSCAN, places link by their own distance
        places = entries._replace(spreads=np.zeros(entries.size))
        linking, groups = build_cf_tree(places, 0.0, params), np.empty(entries.size, np.int64)
        groups[linking.sources] = link_components(linking, threshold)
        return group_components(entries, groups, 1, 1)._replace(min_samples=params.min_samples)
    nodes = entries.take(tree.order)
    neighbors = search_own(tree, _list_length(nodes)).indices
    around, shared = survey(nodes.means, nodes.weights, neighbors), count_shared(neighbors)
    least = params.min_cluster_size * SLACK
    linked, core = mutual_links(nodes, neighbors, shared, threshold, least)
    graph = NodeGraph(nodes.means, nodes.weights, around, core, neighbors, shared, linked)
    field = field_of(graph, params.metric, params.seeks_background)
    asked = neighbors.shape[1], params.valley, params.min_cluster_size, params.n_clusters
    leaves = np.empty(nodes.size, np.int32)
    fewest = params.fewest_rows * SLACK
    rules = Rules(*asked, _observation(nodes), bridges=False, fewest_rows=fewest)
    leaves[tree.order], grown = tree_of_nodes(graph, field, rules)
    is_settled = params.min_samples != "auto" or field.background
    return Grouping(leaves, grown, params.min_samples if is_settled else 1)


def _list_length(nodes: Entries) -> int:
    """Entries that mostly hold several places make do with half a list, which is sharper."""
    most = MOST_NEIGHBORS // (2 if np.median(nodes.spreads) > 0 else 1)
    # Among a few rows the list can hold them all, as the threshold keeps them apart.
    return max(min(usual_neighbors(*nodes.means.shape), most), FEWEST_NEIGHBORS)


def _observation(entries: Entries) -> float:
    """Return the usual weight of one place. Its copies are no further evidence of density."""
    places = entries.weights[entries.spreads == 0]
    return float(np.median(places)) if len(places) else 1.0
