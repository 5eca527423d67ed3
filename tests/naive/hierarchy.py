"""The stages from neighbour lists to the cluster tree, with sets, dictionaries and loops."""

import math
from collections import defaultdict
from itertools import product

import numpy as np


def neighborhood(points, weights, node, listed):
    """Return the logarithms of the mean weight and the root mean square distance in one list.

    The ball that reaches the i-th neighbour holds i nodes. The mean is over all those balls.
    """
    balls = [[node, *listed[:place]] for place in range(len(listed))]
    mass = np.mean([weights[member] for ball in balls for member in ball])
    square = np.mean([math.dist(points[node], points[other]) ** 2 for other in listed])
    return math.log(mass), math.log(square) / 2


def spread(points, node, listed):
    *inner, last = (math.dist(points[node], points[other]) ** 2 for other in listed)
    return np.mean(inner) / last


def peaks_reached(points, heights, core, lists, linked, steps):
    """Return the peak of each node, or -1. A core node looks only at its nearest `steps`."""

    def rank(node):
        return heights[node], tuple(-points[node])

    def climb(node):
        usable = zip(lists[node], linked[node], strict=True)
        for place, (other, is_linked) in enumerate(usable):
            is_up = not core[node] or (place < steps and rank(other) > rank(node))
            if is_linked and core[other] and is_up:
                return climb(other)
        return node if core[node] else -1

    return np.array([climb(node) for node in range(len(points))])


def crossings(basins, lists):
    """Return for each two basins the mutual neighbours across their border, seen from each side."""
    found = defaultdict(list)
    for node, listed in enumerate(lists):
        for place, other in enumerate(listed):
            sides = sorted({basins[node], basins[other]})
            if node in lists[other] and len(sides) == 2 and -1 not in sides:
                found[tuple(sides)].append((node, other, place))
    return found


def merge_rounds(sizes, borders, depth_if_shallow):
    """Return the groups of basins. In each round, all groups that can join a larger one do so.

    `depth_if_shallow` takes two groups and the borders between them, and returns a depth or None. A
    group takes only its shallowest valley, and only if the other side is the larger.
    """
    groups = [frozenset([basin]) for basin in range(len(sizes))]
    while True:
        joins = []
        for group in groups:
            options = {}
            for other in groups:
                between = [pair for pair in borders if group & set(pair) and other & set(pair)]
                if other != group and between:
                    options[other] = depth_if_shallow(group, other, between)
            options = {other: depth for other, depth in options.items() if depth is not None}
            best = min(options, key=options.get, default=group)
            own, theirs = ((sum(sizes[list(each)]), -min(each)) for each in (group, best))
            joins += [(min(group), min(best))] * bool(theirs > own)
        if not joins:
            return set(groups)
        groups = join_all(groups, joins)


def join_all(groups, pairs):
    """Return the groups after joining those of each pair of members."""
    for pair in pairs:
        touched = [group for group in groups if group & set(pair)]
        groups = [group for group in groups if group not in touched] + [frozenset().union(*touched)]
    return groups


def tree_nodes(n_leaves, pairs):
    """Return the leaves under each node, the leaves themselves first, and which pairs made one."""
    nodes, used = [frozenset([leaf]) for leaf in range(n_leaves)], []
    for pair in pairs:
        first, second = (max((node for node in nodes if leaf in node), key=len) for leaf in pair)
        used.append(first != second)
        nodes += [first | second] * (first != second)
    return nodes, used


def best_choice(children, n_leaves, worth):
    """Try every set of nodes that covers each leaf once, but for the root alone."""

    def choices(node):
        return [(node,), *(splits(node) if node >= n_leaves else [])]

    def splits(node):
        return [one + other for one, other in product(*map(choices, children[node - n_leaves]))]

    return max(splits(n_leaves + len(children) - 1), key=lambda nodes: (
        sum(map(worth, nodes)), len(nodes)
    ))  # fmt: skip
