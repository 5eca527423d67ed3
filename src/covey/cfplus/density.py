"""From summarised rows to the cluster tree: which places are dense, and which are linked."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.cfplus.erc import are_linked, link_components
from covey.cfplus.params import CFPlusParams
from covey.cfplus.tree.build import build_tree as build_cf_tree
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Indices, Labels, Mask
from covey.core.labels import NOISE, relabel
from covey.core.params import Auto
from covey.core.table import total_points
from covey.hierarchy.borders import NodeGraph
from covey.hierarchy.constants import usual_neighbors
from covey.hierarchy.density import survey
from covey.hierarchy.field import field_of
from covey.hierarchy.grow import flat_tree, tree_of_nodes
from covey.hierarchy.tree import ClusterTree
from covey.hierarchy.valleys import Rules
from covey.jit.threads import spans
from covey.neighbors.search import nearest, search_own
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
    is_dense = _dense_places(tree, counted.weights[tree.order], threshold, int(params.min_samples))
    dense, sparse = tree.order[is_dense], tree.order[~is_dense]
    leaves = np.full(entries.size, NOISE, np.int32)
    if not len(dense):
        return Grouping(leaves, ClusterTree.flat(np.empty(0)), params.min_samples)
    tree = build_tree(counted.means[dense])
    hosts, squares = nearest(tree, counted.means[sparse])
    sparse, hosts = sparse[squares <= threshold**2], hosts[squares <= threshold**2]
    # Whether a cluster is large enough is known only with its border, once its rows are counted.
    found = _group_dense(counted.take(dense), tree, threshold, replace(params, min_cluster_size=1))
    leaves[dense], leaves[sparse] = found.leaves, found.leaves[hosts]
    return found._replace(leaves=leaves)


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
    neighbors = search_own(tree, usual_neighbors(nodes.size)).indices
    around, shared = survey(nodes.means, nodes.weights, neighbors), count_shared(neighbors)
    linked, core = are_linked(nodes, neighbors, threshold), np.ones(nodes.size, np.bool_)
    graph = NodeGraph(nodes.means, nodes.weights, around, core, neighbors, shared, linked)
    field = field_of(graph, params.metric, params.seeks_background)
    asked = neighbors.shape[1], params.valley, params.min_cluster_size, params.n_clusters
    leaves = np.empty(nodes.size, np.int32)
    leaves[tree.order], grown = tree_of_nodes(
        graph, field, Rules(*asked, _observation(nodes), bridges=False)
    )
    is_settled = params.min_samples != "auto" or field.background
    return Grouping(leaves, grown, params.min_samples if is_settled else 1)


def _observation(entries: Entries) -> float:
    """Return the usual weight of one place. Its copies are no further evidence of density."""
    places = entries.weights[entries.spreads == 0]
    return float(np.median(places)) if len(places) else 1.0


def _dense_places(tree: Tree, weights: Floats, threshold: float, least: int) -> Mask:
    """Return which points have `least` rows within the threshold (Ester et al. 1996)."""
    needed = least * (1 - 1e-9)
    is_dense, k = weights >= needed, min(least - 1, 16)
    doubtful = np.flatnonzero(~is_dense)
    while len(doubtful) and len(weights) > 1:
        again = []
        for span in spans(len(doubtful), math.ceil((1 << 21) / k)):
            some = doubtful[span]
            found = search_own(tree, k, with_squares=True, positions=some)
            is_near = found.squares <= threshold**2
            near = np.einsum("ij,ij->i", weights.take(found.indices), is_near)
            is_dense[some] = weights[some] + near >= needed
            again.append(some[is_near[:, -1] & ~is_dense[some] & (k < len(weights) - 1)])
        doubtful, k = np.concatenate(again), 4 * k
    return is_dense
