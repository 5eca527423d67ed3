"""Union-find over an array of parents. The root of a group is its smallest member."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Indices, for_kernel
from covey.jit.decorators import inline, kernel


def components(count: int, first: NDArray[Any], second: NDArray[Any]) -> Indices:
    """Return, for each of `count` nodes, the smallest node that the given pairs connect it to."""
    return components_of(count, [(first, second)])


def components_of(count: int, blocks: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> Indices:
    """Like `components`, for pairs that come in blocks."""
    parents = np.arange(count)
    for first, second in blocks:
        _join_pairs(parents, for_kernel(first, np.int64), for_kernel(second, np.int64))
    _flatten(parents)
    return parents


@inline
def find(parents: NDArray[Any], node: int) -> int:
    """Return the root of the node's group, halving the path to it."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inline
def union(parents: NDArray[Any], first: int, second: int) -> None:
    """Join the groups of two nodes."""
    first, second = find(parents, first), find(parents, second)
    parents[max(first, second)] = min(first, second)


@inline
def flatten(parents: NDArray[Any]) -> None:
    """Point every node at its root."""
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]


@kernel
def _join_pairs(parents: Indices, first: Indices, second: Indices) -> None:
    for pair in range(len(first)):
        union(parents, first[pair], second[pair])


@kernel
def _flatten(parents: Indices) -> None:
    flatten(parents)
