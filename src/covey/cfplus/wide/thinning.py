"""Clustering the first points of a sample, and of the rest only those that would add something."""

from typing import NamedTuple

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.wide.microclusters import measure_leaves
from covey.cfplus.wide.summary import WideSummary, longest_square
from covey.core.arrays import Floats, Indices, Labels, Mask
from covey.core.labels import NOISE, relabel
from covey.hierarchy.communities import gaps, links
from covey.hierarchy.communities.find import JUDGES
from covey.hierarchy.communities.points import Clustered, Demands, cluster_vertices, vertices_of
from covey.neighbors.choice import own_lists
from covey.neighbors.copies import without_near_copies
from covey.neighbors.distinct import Distinct
from covey.neighbors.search import nearest
from covey.neighbors.tree import Stored, build_tree

UNCLEAR_SHARE = 0.1  # of the points; groups of five in a sample 16 times as large give 0.2
CHEAP_PRODUCTS = 1 << 37  # about two seconds of exact search, which misses no small group
_EACH_CLUSTER = 16  # first points for each cluster that is asked for


class Thinned(NamedTuple):
    """Some points of the sample, which stand for all of it, and their communities."""

    points: Stored
    weights: Floats
    numbers: Floats  # how many sampled points each stands for
    found: Clustered


class _Round(NamedTuple):
    points: Stored  # with no near copies
    sources: Labels  # the point of each one that was given
    found: Clustered
    squares: Floats  # of the lists


def cluster_sample(summary: WideSummary, params: CFPlusParams) -> Thinned:
    """The first points show the large clusters, and the rest are searched for groups they miss."""
    points, _, weights = summary.whole_sample.parts[0]
    size = min(max(JUDGES, _EACH_CLUSTER * (params.n_clusters or 0)), len(points))
    shares = np.full(size, weights.sum() / weights[:size].sum())
    last = _cluster(points[:size], weights[:size], shares, summary, params)
    numbers, longest = np.ones(size), last.found.longest
    if size < len(points):
        is_heavy = weights / summary.weight_totals.unit >= _fewest(params)
        kinds = _kinds(points, is_heavy, last)
        taken = np.flatnonzero((kinds == NOISE) | (np.arange(len(points)) < size))
        numbers = _stood_for(kinds, np.ones(len(points)), taken)
        shares, weights = _stood_for(kinds, weights, taken), weights[taken]
        if len(taken) > size:
            last = _cluster(points[taken], weights, shares, summary, params)
    found = last.found._replace(longest=max(longest, last.found.longest))
    totals = (np.bincount(last.sources, each).astype(float) for each in (weights * shares, numbers))
    return Thinned(last.points, next(totals), next(totals), found)


def _fewest(params: CFPlusParams) -> int:
    """One sampled point stands for many rows, but does not show that they lie together."""
    return min(params.min_cluster_size, gaps.NEAREST + 1)


def _is_costly(points: Stored) -> bool:
    return len(points) > JUDGES and len(points) * points.size > CHEAP_PRODUCTS


def _cluster(
    points: Stored, weights: Floats, shares: Floats, summary: WideSummary, params: CFPlusParams
) -> _Round:
    """Cluster points that each stand for so many times their own weight in the sample."""
    extent, totals = summary.extent, summary.weight_totals
    rows = shares * totals.weight / (weights * shares).sum()
    masses = weights / totals.unit * np.minimum(rows / params.min_cluster_size, 1 / _fewest(params))
    tree = build_tree(points)
    everyone = Distinct(tree, masses[tree.order], np.argsort(tree.order).astype(np.int32))
    tree, summed, sources = without_near_copies(everyone, extent.distance, in_place=True)
    k = max(links.count_neighbors(len(summed)), 1)
    lists = own_lists(tree, k, _is_costly(tree.points), squares=True)
    least = (1 - 1e-9) * (params.min_cluster_size > 1)
    found = cluster_vertices(
        lists,
        vertices_of(tree.points, summed, extent.dimension),
        Demands(least, params.n_clusters or 0, longest_square(params)),
    )
    return _Round(tree.points, sources, found, lists.squares)


def _starts_steeply(squares: Floats) -> Mask:
    """Return which lists begin with a few points that lie far nearer than the rest."""
    places = np.minimum([0, gaps.NEAREST, links.NEIGHBORS], squares.shape[1] - 1)
    start, rest = np.diff(np.log(squares[:, places].clip(1e-300)), axis=1).T
    return np.asarray(start > np.maximum(gaps.STEEP * rest, np.log(gaps.LEAST_GAP)))


def _kinds(points: Stored, is_heavy: Mask, first: _Round) -> Indices:
    """Sort the sample by the leaf that each point lies in, with one more kind for those in none.

    A point is of the kind NOISE if no other can stand for it: it is in a group that the leaves
    miss, or in a part of the graph that has many groups too small for the first points to show.
    """
    leaves, tree, parts = first.found.leaves, first.found.tree, first.found.parts
    places = relabel(leaves.copy(), tree.labels) - NOISE
    is_small = (np.bincount(places) < links.NEIGHBORS)[places]
    excess = (is_small | _starts_steeply(first.squares)) - UNCLEAR_SHARE
    if excess.sum() > 0 or not tree.n_leaves:
        return np.full(len(points), NOISE)
    entries = measure_leaves(first.points, np.ones(len(leaves)), leaves).entries
    kinds, squares = nearest(build_tree(entries.means[: tree.n_leaves]), points)
    is_needed = np.bincount(leaves - NOISE, np.bincount(parts, excess)[parts] > 0)[1:][kinds] > 0
    # Two points of a leaf lie √2 times as far from each other as from its centre.
    missed = np.flatnonzero((squares > 2 * entries.radii[kinds] ** 2) & ~is_needed)
    kinds[missed], is_needed[missed] = tree.n_leaves, is_heavy[missed]
    if len(missed) > gaps.NEAREST:
        among = build_tree(points, missed)
        near = own_lists(among, gaps.NEAREST, _is_costly(among.points)).squared_radius
        is_needed[among.order] |= near < squares[among.order] / first.found.gap
    return np.where(is_needed, NOISE, kinds)


def _stood_for(kinds: Indices, weights: Floats, taken: Indices) -> Floats:
    """Return, for each taken point, the weight of its kind over that of the taken ones."""
    own = kinds[taken] - NOISE
    return np.asarray(
        np.bincount(kinds - NOISE, weights)[own] / np.bincount(own, weights[taken])[own]
    )
