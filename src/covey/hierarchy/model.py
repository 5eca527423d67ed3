"""What the fitted models of both methods share: nodes that each lie in a leaf of the tree."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from covey.core.arrays import Floats, Labels, Points, Rows, for_kernel
from covey.core.errors import CoveyError
from covey.core.labels import NOISE, relabelled
from covey.core.metrics import from_chord, map_blocks, onto_surface, spatial, unembed
from covey.core.model import State, check_columns
from covey.core.params import Metric, check_whole
from covey.core.table import ClusterTable, Totals, total_points
from covey.hierarchy.density import STEPS, rounded
from covey.hierarchy.gaps import with_roots_joined
from covey.hierarchy.tree import ClusterTree
from covey.neighbors.search import nearest
from covey.neighbors.tree import Stored, Tree, build_tree


class Nodes(NamedTuple):
    points: Stored
    weights: Floats
    spreads: Floats  # sums of squared distances from the rows to the point


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeModel(ABC):
    """Follows `covey.core.model.Model`."""

    leaves: Labels  # of the nodes, or NOISE
    hierarchy: ClusterTree

    @property
    @abstractmethod
    def params(self) -> Any: ...

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @property
    @abstractmethod
    def nodes(self) -> Nodes: ...

    @abstractmethod
    def neighborhoods(self) -> tuple[Floats, Floats]:
        """Return the radius of each node's neighbourhood, and the spacing of the rows in it."""

    @property
    def metric(self) -> Metric:
        metric: Metric = self.params.metric
        return metric

    @property
    def n_clusters(self) -> int:
        return self.hierarchy.n_clusters

    @cached_property
    def labels(self) -> Labels:
        """The cluster of each node."""
        return self.labels_of(self.leaves)

    def labels_of(self, leaves: Labels) -> Labels:
        return relabelled(for_kernel(leaves, np.int32), self.hierarchy.labels)

    def cut(self, n_clusters: int) -> Self:
        """Return the model with that many clusters. Below the roots, the nearest ones join."""
        check_whole("n_clusters", n_clusters, 1)
        tree = self.hierarchy
        if n_clusters < tree.n_roots:
            members = np.flatnonzero(self.leaves != NOISE)
            leaves = self.leaves[members].astype(np.int64)
            tree = with_roots_joined(tree, self.nodes.points[members], leaves)
        return replace(self, hierarchy=tree.cut(n_clusters))

    def score_samples(self, rows: Rows) -> Floats:
        """Return, from 0 to 1, how firmly each row belongs to the nearest cluster.

        It is the firmness of the nearest node of a cluster, halved at that node's own radius.
        """
        check_columns(self.n_columns, rows)
        scores = np.zeros(len(rows))
        if not self.n_clusters:
            return scores
        tree, radii = self._members

        def score(points: Points, span: slice) -> None:
            closest, squares = nearest(tree, points)
            scores[span] = self.firmness[closest] / (1 + np.sqrt(squares) / radii[closest])

        list(map_blocks(score, rows, self.metric, "Scoring"))
        return scores

    @cached_property
    def firmness(self) -> Floats:
        """For each node, the usual spacing of its cluster over its own, up to 1; 0 for noise."""
        spacings = rounded(np.log(self._neighborhoods[1].clip(1e-300, 1e300)))
        weights, places = self.nodes.weights, self.labels - NOISE
        weights = np.ceil(weights / weights.max() * STEPS)  # for exact sums
        usual = np.bincount(places, weights * spacings) / np.bincount(places, weights).clip(1e-300)
        return np.asarray(np.exp((usual[places] - spacings).clip(max=0)) * (places > 0))

    def totals(self) -> Totals:
        """Return the totals that the nodes imply."""
        points, weights, _ = self.nodes
        return total_points(for_kernel(points, np.float64), self.labels, self.n_clusters, weights)

    def estimated_table(self) -> ClusterTable:
        """Return the table that the nodes imply, for when the rows are gone."""
        totals, members = self.totals(), np.flatnonzero(self.labels != NOISE)
        points, weights, spreads = (part[members] for part in self.nodes)
        centers, labels = onto_surface(totals.means(), self.metric), self.labels[members]
        offsets, radii = (
            np.linalg.norm(spatial(points - centers[labels], self.metric), axis=1),
            np.zeros(self.n_clusters),
        )
        np.maximum.at(radii, labels, offsets + np.sqrt(spreads / weights))
        squares = np.bincount(labels, weights * offsets**2 + spreads, self.n_clusters)
        return ClusterTable(
            self.hierarchy.cluster_sizes,
            unembed(centers, self.metric),
            from_chord(radii, self.metric),
            from_chord(np.sqrt(squares / totals.sizes), self.metric),
            np.full(self.n_clusters, -1),
        )

    @cached_property
    def _neighborhoods(self) -> tuple[Floats, Floats]:
        return self.neighborhoods()

    @cached_property
    def _members(self) -> tuple[Tree, Floats]:
        tree = build_tree(self.nodes.points, np.flatnonzero(self.labels != NOISE))
        return tree, self._neighborhoods[0].clip(1e-300)


def tree_state(leaves: Labels, tree: ClusterTree) -> State:
    arrays: dict[str, Any] = {"leaves": leaves, "leaf_sizes": tree.sizes, "joins": tree.joins}
    return State({"n_clusters": tree.n_clusters}, arrays)


def saved_tree(state: State) -> ClusterTree:
    """Return the tree of a state, if it is whole. In format 1 each cluster is a leaf."""
    values, arrays = state
    if "joins" in arrays:
        sizes, joins = np.array(arrays["leaf_sizes"], float), np.array(arrays["joins"], np.int64)
        tree = ClusterTree(sizes, joins, int(values["n_clusters"]))
    else:  # estimated sizes must not change the order of the labels
        tree = ClusterTree.flat(np.minimum.accumulate(arrays["sizes"]))
    if not tree.is_whole():
        raise CoveyError("The cluster tree is not whole.")
    return tree


def tree_from_state(state: State, weights: Floats) -> dict[str, Any]:
    """Return the `leaves` and the `hierarchy` of nodes with these weights, if they fit together."""
    values, arrays = state
    leaves = arrays["leaves" if "joins" in arrays else "labels"].astype(np.int32, casting="safe")
    if leaves.shape != weights.shape or not NOISE <= leaves.min() <= leaves.max() < len(leaves):
        raise CoveyError("The labels do not match the nodes.")
    sizes = np.bincount(leaves - NOISE, weights)[1:]
    tree = saved_tree(State(values, {"sizes": sizes} | arrays))
    if len(sizes) != tree.n_leaves or not sizes.all():
        raise CoveyError("The cluster tree does not match the nodes.")
    return {"leaves": leaves, "hierarchy": tree}
