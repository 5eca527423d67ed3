"""From the summary of rows in many dimensions to a model."""

from dataclasses import replace

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.stream import Stream
from covey.cfplus.tree.entries import Entries
from covey.cfplus.wide.microclusters import Measured, measure_leaves
from covey.cfplus.wide.model import WideCFPlusModel
from covey.cfplus.wide.summary import WideSummary, longest_square
from covey.cfplus.wide.thinning import cluster_sample
from covey.core.arrays import Floats, Labels, Mask
from covey.core.labels import NOISE, relabel
from covey.core.metrics import from_chord
from covey.core.unionfind import components
from covey.hierarchy.communities.points import cut_by_centers
from covey.hierarchy.gaps import with_roots_joined
from covey.hierarchy.tree import ClusterTree
from covey.neighbors.copies import TOLERANCE
from covey.neighbors.search import nearest
from covey.neighbors.tree import Stored, build_tree

_MARGIN = 1 + 1e-6  # so that the threshold, passed back in the user's units, cuts no link


def wide_model(summary: WideSummary, params: CFPlusParams, n_columns: int) -> WideCFPlusModel:
    """Cluster the sample, and keep its leaves as microclusters. The rows are yet to be counted."""
    sample, totals, extent = summary.whole_sample, summary.weight_totals, summary.extent
    points, weights, numbers, found = cluster_sample(summary, params)
    leaves, hierarchy = _sound_leaves(points, weights, found.leaves, found.tree, params)
    entries, _, farthest = measure_leaves(points, weights, leaves)
    lone = points[leaves == NOISE]
    if len(lone) == 1:  # its entry would put the row in the model
        entries = entries.take(np.arange(hierarchy.n_leaves))
    counts = np.bincount(np.where(leaves == NOISE, hierarchy.n_leaves, leaves), numbers)
    scale, reach = totals.weight / float(entries.weights.sum()), np.zeros(entries.size)
    if hierarchy.n_leaves:
        squares = _reach(hierarchy, entries.means, farthest, lone, found.gap)
        reach[: len(squares)] = squares.clip(max((TOLERANCE * extent.distance) ** 2, 1e-300), 1e300)
    chord = _MARGIN * np.sqrt(max(found.longest / 2, reach.max() / 4))
    chosen = float(from_chord(chord, params.metric).clip(1e-150, 1e150))
    if params.n_clusters:
        centers = entries.means[: hierarchy.n_leaves]
        hierarchy = cut_by_centers(hierarchy, lambda: centers, params.n_clusters)
    own = np.arange(entries.size, dtype=np.int32)
    return WideCFPlusModel(
        Stream(params, n_columns, wide=replace(summary, sample=sample, remnants=())),
        chosen if params.threshold == "auto" else float(params.threshold),
        1,
        Entries(entries.means, entries.weights * scale, entries.spreads * scale),
        leaves=np.where(own < hierarchy.n_leaves, own, NOISE),
        hierarchy=hierarchy,
        reach=np.minimum(reach, 2 * longest_square(params)),
        counts=counts[: entries.size].astype(np.int64),
        cutoff=sample.cutoff,
        weight_totals=totals,
        scale=scale,
    )


def _reach(
    tree: ClusterTree, centers: Floats, farthest: Floats, lone: Stored, gap: float
) -> Floats:
    """Return for each leaf the square that lies a gap beyond the outermost point of its cluster.

    It stops short of lone points, unless they lie in the nearer half of that gap.
    """
    outermost = np.zeros(tree.n_clusters)
    np.maximum.at(outermost, tree.labels, farthest[: tree.n_leaves])
    reach = gap * outermost[tree.labels]
    closest, squares = nearest(build_tree(centers[: tree.n_leaves]), lone)
    np.minimum.at(reach, closest, np.maximum(squares / _MARGIN, reach[closest] / np.sqrt(gap)))
    return np.asarray(reach)


def _sound_leaves(
    points: Stored, weights: Floats, leaves: Labels, tree: ClusterTree, params: CFPlusParams
) -> tuple[Labels, ClusterTree]:
    """Join the leaves that are one row or nearest to none, and any beyond `max_microclusters`."""
    if not tree.n_leaves:
        return leaves, tree
    measured: Measured = measure_leaves(points, weights, leaves)
    centers = measured.entries.means[: tree.n_leaves]
    wins = np.bincount(nearest(build_tree(centers), points)[0], minlength=tree.n_leaves)
    inner = tree.joins[: tree.n_leaves - tree.n_clusters]
    named, places = np.unique(inner, return_index=True)
    made = np.zeros(tree.n_leaves - 1, np.bool_)
    for unsound in wins == 0, measured.counts == 1:
        more = made.copy()
        more[places[unsound[named]] // 2] = True
        made = more if tree.n_leaves - more.sum() >= (params.n_clusters or 0) else made
    most = max(
        params.microcluster_limit(points.shape[1]) - (measured.entries.size > tree.n_leaves), 1
    )
    if most < tree.n_roots:
        tree = with_roots_joined(tree, centers, np.arange(tree.n_leaves))
    made[np.flatnonzero(~made)[: max(tree.n_leaves - made.sum() - most, 0)]] = True
    return _joined(leaves, tree, made[: len(tree.joins)])


def _joined(leaves: Labels, tree: ClusterTree, made: Mask) -> tuple[Labels, ClusterTree]:
    """Return the leaves and the tree once some of its joins are made for good."""
    groups = np.unique(components(tree.n_leaves, *tree.joins[made].T), return_inverse=True)[1]
    n_clusters = tree.n_clusters - int(made[tree.n_leaves - tree.n_clusters :].sum())
    sizes = np.bincount(groups, tree.sizes).astype(np.float64)
    joined = ClusterTree(sizes, groups[tree.joins[~made]], n_clusters)
    return relabel(leaves.copy(), groups.astype(np.int32)), joined
