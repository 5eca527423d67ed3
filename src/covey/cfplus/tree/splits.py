"""Node splits and merging refinement (Ryu and Jung 2020, section II-A)."""

import numpy as np

from covey.cfplus.tree.nodes import (
    ROOT,
    SPARE_NODE,
    ZERO,
    Nodes,
    absorb,
    append,
    capacity,
    mean_of,
    new_node,
    set_entry,
    square_between,
    squares_to,
)
from covey.core.arrays import Indices
from covey.jit.decorators import inline, paste, step
from covey.jit.lanes import WIDTH, below, choose, lane_numbers, least, lowest_bit, splat


@paste
def split_upward(nodes: Nodes, node: int, path: Indices) -> None:
    """Split an overflowing node, and each ancestor that then overflows.

    `path[level]` is the entry that leads to the ancestor of that level.
    """
    while True:
        level = nodes.levels[node]
        if node == nodes.state[ROOT]:
            nodes.state[ROOT] = new_node(nodes, level + 1)
            path[level] = append(nodes, nodes.state[ROOT], node)
        parent = path[level] // nodes.slots
        sibling = append(nodes, parent, new_node(nodes, level))
        _deal(nodes, path[level], sibling)
        if nodes.sizes[parent] <= capacity(nodes, parent):
            _refine(nodes, parent, path[level], sibling)
            return
        node = parent


@paste
def _refine(nodes: Nodes, node: int, split: int, sibling: int) -> None:
    """Merge the node's two closest entries, unless they are the pair just split."""
    first, second = _extreme_pair(nodes, node * nodes.slots, nodes.sizes[node], 1.0)
    if first == split and second == sibling:
        return
    _deal(nodes, first, second)
    if nodes.sizes[nodes.children[second]] == 0:
        nodes.state[SPARE_NODE] = nodes.children[second]
        nodes.sizes[node] -= 1
        _move(nodes, node * nodes.slots + nodes.sizes[node], second)


@step
def _deal(nodes: Nodes, first: int, second: int) -> None:
    """Pool the children of two entries. Give all to the first if they fit, else split them.

    The farthest pair are the seeds, and the rest go to the nearer running centroid.
    """
    count = 0
    for owner in (first, second):
        child = nodes.children[owner]
        for slot in range(nodes.sizes[child]):
            _move(nodes, child * nodes.slots + slot, count)
            count += 1
        nodes.sizes[child] = 0
    room = capacity(nodes, child)
    if count <= room:
        for pooled in range(count):
            _adopt(nodes, first, pooled)
        return
    if nodes.levels[child]:
        room = min(room, count - 2)  # two children or more keep the height logarithmic
    seeds = _extreme_pair(nodes, ZERO, count, -1.0)
    _adopt(nodes, first, seeds[0])
    _adopt(nodes, second, seeds[1])
    for pooled in range(count):
        if pooled != seeds[0] and pooled != seeds[1]:
            _adopt(nodes, _nearer_side(nodes, pooled, first, second, room), pooled)


@inline
def _nearer_side(nodes: Nodes, pooled: int, first: int, second: int, room: int) -> int:
    first_size, second_size = (
        nodes.sizes[nodes.children[first]],
        nodes.sizes[nodes.children[second]],
    )
    mean = mean_of(nodes.means, pooled)
    # In many dimensions every entry is nearer to a centroid of many than to a lone seed. Ward's
    # factor takes that out; without it splits shed one entry at a time.
    to_first = square_between(mean, mean_of(nodes.means, first)) * first_size / (first_size + 1)
    to_second = square_between(mean, mean_of(nodes.means, second)) * second_size / (second_size + 1)
    if to_first == to_second or max(first_size, second_size) == room:
        return first if first_size <= second_size else second
    return first if to_first < to_second else second


@step
def _adopt(nodes: Nodes, owner: int, pooled: int) -> None:
    """Move an entry from the pool to the child of `owner`, and add it to the owner's feature."""
    child, mean = nodes.children[owner], mean_of(nodes.means, pooled)
    weight, spread = nodes.weights[pooled], nodes.spreads[pooled]
    if nodes.sizes[child]:
        square = square_between(mean, mean_of(nodes.means, owner))
        absorb(nodes, owner, mean, weight, spread, square)
    else:
        set_entry(nodes, owner, mean, weight, spread)
    _move(nodes, pooled, append(nodes, child, nodes.children[pooled]))


@inline
def _move(nodes: Nodes, source: int, target: int) -> None:
    mean = mean_of(nodes.means, source)
    set_entry(nodes, target, mean, nodes.weights[source], nodes.spreads[source])
    nodes.children[target] = nodes.children[source]
    for column in range(len(mean)):
        mean[column] = np.inf


@step
def _extreme_pair(nodes: Nodes, start: int, count: int, sign: float) -> tuple[int, int]:
    """Return the closest (sign 1) or farthest (sign -1) two of `count` entries from `start` on."""
    best, pair = np.inf, (start, start + 1)
    never = splat(np.inf)
    for later in range(start + 1, start + count):
        point = mean_of(nodes.means, later)
        for group in range(start >> 3, (later + WIDTH - 1) >> 3):
            squares = squares_to(nodes.means, group, point, splat(best if sign > 0 else np.inf))
            scores = choose(lane_numbers(group * WIDTH), splat(later), squares * splat(sign), never)
            if below(scores, splat(best)):
                best = least(scores)
                pair = group * WIDTH + lowest_bit(~below(splat(best), scores)), later
    return pair
