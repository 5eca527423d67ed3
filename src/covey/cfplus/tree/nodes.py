"""How the CF+ tree lies in flat arrays, and the operations on one entry or one node.

Entry `slot` of node `node` has the number `node * slots + slot`. Means are stored in groups of
eight entries, column by column, so that one vector operation serves eight distances.
"""

from typing import NamedTuple, cast

import numpy as np

from covey.core.arrays import Floats, Indices
from covey.jit.decorators import inline, paste, step
from covey.jit.lanes import (
    WIDTH,
    Lanes,
    below,
    choose,
    lane_numbers,
    least,
    load,
    lowest_bit,
    splat,
    store,
)

ALL_LANES = (1 << WIDTH) - 1
ZERO = cast(int, np.int64(0))  # a literal 0 as an argument would compile the callee once more
ROOT, NODES_USED, SPARE_NODE, MICROCLUSTERS = range(4)  # the fields of Nodes.state
POOL_NODES = 2  # the first nodes are scratch space, in which a split deals out its entries


class Nodes(NamedTuple):
    """A CF+ tree, with room to grow."""

    means: Floats  # (groups, dimensions, WIDTH); infinite in unused slots
    weights: Floats
    spreads: Floats
    children: Indices  # a node; in a leaf, the input entry that began the microcluster
    sizes: Indices
    levels: Indices  # 0 for a leaf
    state: Indices
    slots: int
    leaf_size: int
    branching_factor: int


@inline
def capacity(nodes: Nodes, node: int) -> int:
    return nodes.branching_factor if nodes.levels[node] else nodes.leaf_size


@inline
def groups_of(slots: int, node: int, size: int) -> tuple[int, int]:
    """Return the range of groups that hold the first `size` entries of a node."""
    return (node * slots) >> 3, (node * slots + size + WIDTH - 1) >> 3


@paste
def mean_of(means: Floats, entry: int) -> Floats:
    return means[np.uint64(entry >> 3), :, entry & 7]


@inline
def squares_to(means: Floats, group: int, point: Floats, bound: Lanes) -> Lanes:
    """Return the squared distances to a group, or partial sums once all are beyond `bound`."""
    # Two sums, and four columns at a time, keep the adders busy.
    even = odd = splat(0.0)
    start, whole = group * len(point) * WIDTH, len(point) & ~3
    for column in range(0, whole, 4):
        even += _squared(means, start, point, column) + _squared(means, start, point, column + 2)
        odd += _squared(means, start, point, column + 1) + _squared(means, start, point, column + 3)
        if column & 4 and below(bound, even + odd) == ALL_LANES:
            return even + odd
    for column in range(whole, len(point)):
        even += _squared(means, start, point, column)
    return even + odd


@inline
def _squared(means: Floats, start: int, point: Floats, column: int) -> Lanes:
    offset = load(means, start + column * WIDTH) - point[np.uint64(column)]
    return offset * offset


@inline
def nearest_entry(
    means: Floats, groups: tuple[int, int], point: Floats, bound: float
) -> tuple[int, float]:
    """Return the first nearest entry and its squared distance; -1 if none is below `bound`."""
    nearest = -1
    for group in range(groups[0], groups[1]):
        squares = squares_to(means, group, point, splat(bound))
        lowest = least(squares)
        entry = group * WIDTH + lowest_bit(~below(splat(lowest), squares))
        nearest = entry if lowest < bound else nearest
        bound = min(lowest, bound)
    return nearest, bound


@inline
def square_between(first: Floats, second: Floats) -> float:
    square = 0.0
    for column in range(len(first)):
        square += (first[column] - second[column]) ** 2
    return square


@inline
def absorb(
    nodes: Nodes, entry: int, point: Floats, weight: float, spread: float, square: float
) -> None:
    """Add a feature, whose mean lies at the squared distance `square`, to an entry."""
    share = weight / (nodes.weights[entry] + weight)
    nodes.spreads[entry] += spread + square * (nodes.weights[entry] * share)
    nodes.weights[entry] += weight
    # Whole vectors are written, as the next descent would stall on reading over a scalar store.
    lanes = lane_numbers(-float(entry & 7))
    start, others = (entry >> 3) * len(point) * WIDTH, lanes * lanes
    for column in range(len(point)):
        means = load(nodes.means, start + column * WIDTH)
        moved = means + (splat(point[column]) - means) * share
        store(nodes.means, start + column * WIDTH, choose(others, splat(0.5), moved, means))


@inline
def set_entry(nodes: Nodes, entry: int, point: Floats, weight: float, spread: float) -> None:
    nodes.weights[entry], nodes.spreads[entry] = weight, spread
    mean = mean_of(nodes.means, entry)
    for column in range(len(point)):
        mean[column] = point[column]


@inline
def append(nodes: Nodes, node: int, child: int) -> int:
    """Return a new last entry of the node, whose feature the caller sets."""
    entry: int = node * nodes.slots + nodes.sizes[node]
    nodes.sizes[node] += 1
    nodes.children[entry] = child
    return entry


@step
def new_node(nodes: Nodes, level: int) -> int:
    node: int = nodes.state[SPARE_NODE]
    nodes.state[SPARE_NODE] = 0
    if node == 0:
        node = nodes.state[NODES_USED]
        nodes.state[NODES_USED] += 1
    nodes.sizes[node], nodes.levels[node] = 0, level
    first, last = groups_of(nodes.slots, node, nodes.slots)
    for group in range(first, last):
        for column in range(nodes.means.shape[1]):
            for lane in range(WIDTH):
                nodes.means[group, column, lane] = np.inf
    return node
