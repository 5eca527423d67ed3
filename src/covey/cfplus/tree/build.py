"""Building the CF+ tree (Ryu and Jung 2020, definition 2).

Departures from the paper: features are (weight, mean, squared deviations) rather than raw sums; a
split scales the distance to each running centroid by Ward's factor; leaves are put in order by one
walk at the end rather than kept in a chain; and an inner node keeps at least two children, so it
has room for three even when the branching factor is two.
"""

from typing import NamedTuple

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.tree.entries import Entries
from covey.cfplus.tree.nodes import (
    MICROCLUSTERS,
    NODES_USED,
    POOL_NODES,
    ROOT,
    Nodes,
    absorb,
    append,
    groups_of,
    mean_of,
    nearest_entry,
    set_entry,
    square_between,
)
from covey.cfplus.tree.splits import split_upward
from covey.core.arrays import Floats, Indices, Points, aligned_empty
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import WIDTH

MAX_HEIGHT = 64


class Index(NamedTuple):
    """What a search needs of a finished tree. Positions are places in leaf order."""

    means: Floats
    radii: Floats  # covering radii; in a leaf, the microclusters' own
    ends: Floats  # the position after an entry's last microcluster, as floats to compare in lanes
    children: Indices
    sizes: Indices
    levels: Indices
    slots: int
    root: int


class CFTree(NamedTuple):
    """A finished CF+ tree."""

    microclusters: Entries  # in leaf order
    sources: Indices  # for each microcluster, the input entry that began it
    search: Index


def build_tree(entries: Entries, threshold: float | Floats, params: CFPlusParams) -> CFTree:
    """Insert the entries in order, under one threshold or one each. At 0 nothing is absorbed."""
    return seal(insert_all(entries, threshold, params))


def insert_all(entries: Entries, threshold: float | Floats, params: CFPlusParams) -> Nodes:
    """Return the nodes that inserting the entries in order gives."""
    dimensions = entries.means.shape[1]
    nodes = _empty_tree(dimensions, min(entries.size, 1024), params)
    path = np.empty(MAX_HEIGHT, np.int64)
    bounds, done = np.full(entries.size, np.square(threshold), float), 0
    while done < entries.size:
        stop = min(done + (1 << 22) // (dimensions + 16) + 1, entries.size)  # so Ctrl-C gets in
        done = _insert(nodes, *entries, done, stop, bounds, path)
        if done < stop:
            expected = len(nodes.sizes) * entries.size // max(done, 1)
            nodes = _with_room(
                nodes, min(max(expected, len(nodes.sizes)), 4 * len(nodes.sizes)) + 8
            )
    return nodes


def seal(nodes: Nodes) -> CFTree:
    """Read out the microclusters in leaf order, and measure the covering radii."""
    found = Entries.blank(nodes.state[MICROCLUSTERS], nodes.means.shape[1])
    sources = np.empty(found.size, np.int64)
    radii, ends = np.zeros((2, nodes.state[NODES_USED] * nodes.slots))
    _walk_leaves(nodes, *found, sources, radii, ends, np.empty(MAX_HEIGHT, np.int64))
    root = int(nodes.state[ROOT])
    search = Index(
        nodes.means, radii, ends, nodes.children, nodes.sizes, nodes.levels, nodes.slots, root
    )
    return CFTree(found, sources, search)


def _empty_tree(dimensions: int, expected: int, params: CFPlusParams) -> Nodes:
    leaf_size, branching_factor = int(params.leaf_size), max(int(params.branching_factor), 3)
    slots = (max(leaf_size, branching_factor) // WIDTH + 1) * WIDTH  # one more, to overflow into
    count = POOL_NODES + 4 + 3 * expected // leaf_size
    means = aligned_empty((count * slots // WIDTH, dimensions, WIDTH), np.float64)
    means[: (POOL_NODES + 1) * slots // WIDTH] = np.inf
    weights, spreads = np.empty((2, count * slots))
    sizes, levels = np.zeros((2, count), np.int64)
    state = np.array([POOL_NODES, POOL_NODES + 1, 0, 0], np.int64)
    children = np.empty(count * slots, np.int64)
    return Nodes(
        means, weights, spreads, children, sizes, levels, state, slots, leaf_size, branching_factor
    )


def _with_room(nodes: Nodes, count: int) -> Nodes:
    grown = {}
    for name in ("means", "weights", "spreads", "children", "sizes", "levels"):
        array = getattr(nodes, name)
        length = len(array) // len(nodes.sizes) * count
        grown[name] = aligned_empty((length, *array.shape[1:]), array.dtype.type)
        grown[name][: len(array)] = array
    return nodes._replace(**grown)  # type: ignore[arg-type]


@kernel
def _insert(
    nodes: Nodes,
    means: Points,
    weights: Floats,
    spreads: Floats,
    start: int,
    stop: int,
    bounds: Floats,
    path: Indices,
) -> int:
    """Insert entries until `stop`, or until the nodes could run out. Return the next one."""
    for row in range(start, stop):
        node = nodes.state[ROOT]
        if nodes.state[NODES_USED] + nodes.levels[node] + 2 > len(nodes.sizes):
            return row
        weight = weights[row] if len(weights) else 1.0
        point, spread = means[row], spreads[row] if len(spreads) else 0.0
        for level in range(nodes.levels[node], -1, -1):
            groups = groups_of(nodes.slots, node, nodes.sizes[node])
            bound = np.inf if level else bounds[row]
            entry, square = nearest_entry(nodes.means, groups, point, bound)
            if entry >= 0:
                absorb(nodes, entry, point, weight, spread, square)
            if level:
                path[level - 1] = entry
                node = nodes.children[entry]
        if entry < 0:
            set_entry(nodes, append(nodes, node, row), point, weight, spread)
            nodes.state[MICROCLUSTERS] += 1
            if nodes.sizes[node] > nodes.leaf_size:
                split_upward(nodes, node, path)
    return stop


@kernel
def _walk_leaves(
    nodes: Nodes,
    means: Points,
    weights: Floats,
    spreads: Floats,
    sources: Indices,
    radii: Floats,
    ends: Floats,
    path: Indices,
) -> None:
    height = nodes.levels[nodes.state[ROOT]]
    level = height
    path[level] = nodes.state[ROOT] * nodes.slots
    for position in range(len(means)):
        while level:
            level -= 1
            path[level] = nodes.children[path[level + 1]] * nodes.slots
        entry, mean = path[0], means[position]
        for column in range(len(mean)):
            mean[column] = mean_of(nodes.means, entry)[column]
        weights[position], spreads[position] = nodes.weights[entry], nodes.spreads[entry]
        sources[position] = nodes.children[entry]
        radius = np.sqrt(spreads[position] / weights[position])
        for above in range(height + 1):
            reach = radius + np.sqrt(square_between(mean, mean_of(nodes.means, path[above])))
            radii[path[above]] = max(radii[path[above]], reach)
            ends[path[above]] = position + 1
        while level < height and _is_last(nodes, path[level]):
            level += 1
        path[level] += 1


@inline
def _is_last(nodes: Nodes, entry: int) -> bool:
    return bool(entry % nodes.slots == nodes.sizes[entry // nodes.slots] - 1)
