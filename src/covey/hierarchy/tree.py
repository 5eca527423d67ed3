"""The cluster tree: leaves, the order in which they join, and where it is cut."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Labels, Mask, for_kernel
from covey.core.errors import TooFewClusters
from covey.core.labels import NOISE, number_clusters
from covey.core.unionfind import components, find
from covey.jit.decorators import kernel

NO_JOINS = np.empty((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class ClusterTree:
    """A forest over small groups. The clusters are what its first joins make of them.

    A join names a leaf on each side, so that any prefix of the joins is a cut, and cuts nest.
    """

    sizes: Floats  # the rows in each leaf; of two equal clusters, the earlier leaf's comes first
    joins: Indices  # (joins, 2)
    n_clusters: int

    @classmethod
    def flat(cls, sizes: NDArray[Any]) -> Self:
        """Return the tree in which each leaf is a cluster."""
        return cls(np.asarray(sizes, np.float64), NO_JOINS, len(sizes))

    @property
    def n_leaves(self) -> int:
        return len(self.sizes)

    @property
    def n_roots(self) -> int:
        return self.n_leaves - len(self.joins)

    @cached_property
    def labels(self) -> Labels:
        """The cluster of each leaf, numbered by falling size."""
        groups = components(self.n_leaves, *self.joins[: self.n_leaves - self.n_clusters].T)
        sizes = np.bincount(groups, self.sizes, self.n_leaves)
        sizes = np.round(sizes / sizes.max(initial=1e-300), 12)  # so that equal shares tie
        is_root = groups == np.arange(self.n_leaves)
        return number_clusters((sizes + 1) * is_root, groups[:, None].astype(float))[groups]

    @property
    def cluster_sizes(self) -> Floats:
        return np.bincount(self.labels, self.sizes, self.n_clusters).astype(float)

    def cut(self, n_clusters: int) -> Self:
        """Return the tree cut into so many clusters, which must be no fewer than its roots."""
        if n_clusters > self.n_leaves:
            raise TooFewClusters(
                f"n_clusters={n_clusters} is more than the {self.n_leaves} leaves of the cluster "
                "tree. Ask for fewer, or fit again with this n_clusters."
            )
        return replace(self, n_clusters=n_clusters)

    def keeping(self, clusters: Mask) -> tuple[Self, Labels]:
        """Return the tree of only some of the clusters, and each leaf's new number or NOISE."""
        kept = clusters[self.labels]
        numbers = np.where(kept, np.cumsum(kept) - 1, NOISE).astype(np.int32)
        joins = numbers[self.joins[kept[self.joins].all(axis=1)]].astype(np.int64)
        return type(self)(self.sizes[kept], joins, int(np.count_nonzero(clusters))), numbers

    def nodes(self) -> dict[str, NDArray[Any]]:
        """Return the `parent`, `size` and `cluster` of the leaves, and then of each join."""
        children = link(self.n_leaves, self.joins)[0]
        count, inner = self.n_leaves + len(children), 2 * self.n_leaves - self.n_clusters
        parents, sizes = np.full(count, -1), np.append(self.sizes, np.zeros(len(children)))
        parents[children] = np.arange(self.n_leaves, count)[:, None]
        _add_up_sizes(children, sizes)
        leaves = np.concatenate([np.arange(self.n_leaves), self.joins[:, 0]])
        selected = (np.arange(count) < inner) & ((parents < 0) | (parents >= inner))
        clusters = np.where(selected, self.labels[leaves], NOISE)
        return {"parent": parents, "size": sizes, "cluster": clusters}

    def is_whole(self) -> bool:
        """Whether the parts of a tree that was read from a file fit together."""
        shaped = self.sizes.ndim == 1 and self.joins.shape[1:] == (2,)
        return bool(
            shaped
            and (np.isfinite(self.sizes) & (self.sizes >= 0)).all()
            and ((self.joins >= 0) & (self.joins < self.n_leaves)).all()
            and link(self.n_leaves, self.joins)[1].all()
            and self.n_roots <= self.n_clusters <= self.n_leaves
        )


def link(n_leaves: int, pairs: Indices) -> tuple[Indices, Mask]:
    """Join pairs of leaves in order (Kruskal 1956), skipping those that are joined already.

    Returns the two nodes under each join, where join i makes node `n_leaves + i`, and which pairs
    were used.
    """
    children, used = np.empty((len(pairs), 2), np.int64), np.zeros(len(pairs), np.bool_)
    parents = np.arange(2 * n_leaves)
    return children[: _link(for_kernel(pairs, np.int64), parents, children, used)], used


@kernel
def _link(pairs: Indices, parents: Indices, children: Indices, used: Mask) -> int:
    count = 0
    for pair in range(len(pairs)):
        first, second = find(parents, pairs[pair, 0]), find(parents, pairs[pair, 1])
        if first != second:
            children[count, 0], children[count, 1], used[pair] = first, second, True
            parents[first] = parents[second] = len(parents) // 2 + count
            count += 1
    return count


@kernel
def _add_up_sizes(children: Indices, sizes: Floats) -> None:
    for join in range(len(children)):
        node = len(sizes) - len(children) + join
        sizes[node] = sizes[children[join, 0]] + sizes[children[join, 1]]
