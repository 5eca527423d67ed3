"""From the graph of basins to the cluster tree. Both methods and every engine end here."""

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Mask
from covey.core.errors import TooFewClusters
from covey.core.labels import NOISE, relabel
from covey.core.params import VALLEY
from covey.core.unionfind import components
from covey.hierarchy.basins import EXPECTED, ROWS, Basins, find_basins
from covey.hierarchy.borders import Borders, NodeGraph, combine_borders
from covey.hierarchy.constants import BAND
from covey.hierarchy.field import Field
from covey.hierarchy.gaps import find_gaps, with_roots_joined
from covey.hierarchy.select import joins_within_clusters
from covey.hierarchy.tree import ClusterTree, link
from covey.hierarchy.valleys import Merged, Rules, Valleys, merge_basins
from covey.neighbors.tree import Stored

SLACK = 1 - 1e-9  # for weights that are shares


def tree_of_nodes(graph: NodeGraph, field: Field, rules: Rules) -> tuple[Labels, ClusterTree]:
    """Return the leaf of each node in memory or NOISE, and the tree."""
    found = find_basins(graph, field)
    if len(found.peak_nodes) < (rules.n_clusters or 0):
        found = find_basins(graph, field, climbs=False)
    leaves, tree = grow_tree(found.basins, found.borders, field, rules, len(graph.points))
    return relabel(found.basin_of_node, leaves), tree


def grow_tree(
    basins: Basins, borders: Borders, field: Field, rules: Rules, n_nodes: int
) -> tuple[Labels, ClusterTree]:
    """Return the leaf of each basin or NOISE, and the tree. The basins may come in any order."""
    order = coordinate_order(basins.peaks)
    places = np.argsort(order)
    basins = Basins._make(part[order] for part in basins)
    renamed = borders._replace(first=places[borders.first], second=places[borders.second])
    merged = merge_basins(basins, combine_borders([renamed]), field.dimension, rules)
    is_leaf = _in_sound_groups(merged, field, rules, n_nodes)
    leaves = np.where(is_leaf, np.cumsum(is_leaf) - 1, NOISE)
    tree = _join_leaves(basins, merged, is_leaf, leaves, field, rules)
    if rules.n_clusters:
        tree = with_roots_joined(tree, basins.peaks[is_leaf], leaves[is_leaf]).cut(rules.n_clusters)
    return leaves[places].astype(np.int32), tree


def flat_tree(sizes: Floats | Indices, places: Stored, least: float) -> tuple[Labels, ClusterTree]:
    """Return the leaf of each group or NOISE, and the tree of those with `least` rows or more."""
    kept = np.flatnonzero((sizes > 0) & (sizes >= least * SLACK))
    kept = kept[coordinate_order(places[kept])]
    leaves = np.full(len(sizes), NOISE, np.int32)
    leaves[kept] = np.arange(len(kept))
    return leaves, ClusterTree.flat(sizes[kept])


def coordinate_order(points: Stored) -> Indices:
    order = np.argsort(points[:, 0])
    is_tied = (points[order[1:], 0] == points[order[:-1], 0]).any()
    return np.lexsort(points.T[::-1]) if is_tied else order


def _in_sound_groups(merged: Merged, field: Field, rules: Rules, n_nodes: int) -> Mask:
    """Return which basins are in groups that are large enough, and more than chance."""
    names, groups = np.unique(merged.groups, return_inverse=True)
    rows, expected = merged.sums[names][:, [ROWS, EXPECTED]].T
    sound: Mask = rows >= rules.min_cluster_size * SLACK
    if field.background:
        sound &= field.background.is_exceeded(rows, expected, n_nodes * rules.n_neighbors)
    sound = sound[groups]
    if np.count_nonzero(sound) >= (wanted := rules.n_clusters or 0):
        return sound
    if len(sound) < wanted:
        raise TooFewClusters(
            f"n_clusters={wanted} is more than the {len(sound)} groups that the rows can form. "
            "Ask for fewer."
        )
    return np.ones_like(sound)


def _join_leaves(
    basins: Basins, merged: Merged, is_leaf: Mask, leaves: Indices, field: Field, rules: Rules
) -> ClusterTree:
    """Order the joins: those within the chosen clusters, and then those between them.

    Valleys go by their significance, as in ToMATo. Gaps come after them.
    """
    crossed, kept = (_weakest_first(each, is_leaf, rules) for each in (merged.crossed, merged.kept))
    inner, outer = (leaves[np.column_stack(each[:2])] for each in (crossed, kept))
    names, firsts, groups = np.unique(merged.groups[is_leaf], True, True)
    bridges = rules.bridges and not field.background
    # With no valley between any two groups, and no bridge, there is nothing to choose.
    chooses = rules.valley > 0 and len(names) > 2 and (bridges or len(outer) > 0)
    levels = kept.heights - kept.depths + kept.needed
    if field.background and chooses:  # every group ends at the top of the plateau
        gaps = np.column_stack([firsts[:-1], firsts[1:]])
        floor = np.median(field.background.levels(basins.peaks)) + BAND
        levels = np.append(levels.clip(floor), np.full(len(gaps), floor))
    else:
        gaps, lengths = find_gaps(basins.peaks[is_leaf], groups if chooses else 0 * groups)
        levels = np.append(levels, -field.dimension * np.log(lengths.clip(1e-300)))
    pairs = np.concatenate([outer, gaps])
    order = np.argsort(-levels, kind="stable")
    children, used = link(len(names), groups[pairs[order]])
    order = order[used]
    within = np.zeros(len(order), np.bool_)
    if chooses:
        allowed = (order < len(outer)) | bridges
        within = joins_within_clusters(merged.sums[names], children, levels[order], allowed, field)
    clusters = components(len(names), *groups[pairs[order[within]]].T)[groups]
    is_inside = clusters[outer[:, 0]] == clusters[outer[:, 1]]
    joins = np.concatenate([inner, pairs[order[within]], outer[~is_inside]])
    sizes, n_clusters = basins.sums[is_leaf, ROWS], len(names) - int(np.count_nonzero(within))
    return ClusterTree(sizes, joins[link(len(sizes), joins)[1]], n_clusters)


def _weakest_first(valleys: Valleys, is_leaf: Mask, rules: Rules) -> Valleys:
    """Return the valleys between leaves. Those that set off too few rows for a cluster go first."""
    valleys = valleys.take(is_leaf[valleys.first] & is_leaf[valleys.second])
    significance = valleys.depths / np.hypot(np.log(VALLEY), valleys.doubts)
    return valleys.take(np.lexsort((significance, valleys.rows >= rules.min_cluster_size * SLACK)))
