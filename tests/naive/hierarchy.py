"""The stages from neighbour lists to the cluster tree, with sets, dictionaries and loops."""

import math
from collections import defaultdict
from itertools import product

import numpy as np


def neighborhood(points, weights, node, listed):
    """Return the logarithms of the mean weight and the root mean square distance in one list.

    The mean weight is under an Epanechnikov kernel that ends at the last neighbour.
    """
    members = [node, *listed]
    lengths = np.array([math.dist(points[node], points[member]) for member in members])
    mass = np.average(weights[members], weights=1 - (lengths / lengths[-1]) ** 2)
    square = np.mean([math.dist(points[node], points[other]) ** 2 for other in listed])
    return math.log(mass), math.log(square) / 2


def spread(points, node, listed):
    *inner, last = (math.dist(points[node], points[other]) ** 2 for other in listed)
    return np.mean(inner) / last


def peaks_reached(points, heights, core, lists, linked):
    """Return the peak of each node, or -1."""

    def rank(node):
        return heights[node], tuple(-points[node])

    def climb(node):
        for other, is_linked in zip(lists[node], linked[node], strict=True):
            is_up = not core[node] or rank(other) > rank(node)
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


def merge_rounds(sizes, borders, rank_if_shallow):
    """Return the groups of basins. In each round, all groups that can join a larger one do so.

    `rank_if_shallow` takes two groups and the borders between them, and returns a rank or None. A
    group takes only its first valley by rank, and only if the other side is the larger.
    """
    groups = [frozenset([basin]) for basin in range(len(sizes))]
    while True:
        joins = []
        for group in groups:
            options = {}
            for other in groups:
                between = [pair for pair in borders if group & set(pair) and other & set(pair)]
                if other != group and between:
                    options[other] = rank_if_shallow(group, other, between)
            options = {other: rank for other, rank in options.items() if rank is not None}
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


def valley(graph, heights, sharp, one, other, dimension, constants):
    """Return the depth between two sets of nodes, and the depth that counting noise could make."""
    lists, k = [set(listed) for listed in graph.neighbors], graph.neighbors.shape[1]
    mutual = [(node, to) for node in one | other for to in lists[node] if node in lists[to]]
    across = [pair for pair in mutual if set(pair) & one and set(pair) & other]
    both = sorted(one | other)

    def overlap(pairs):
        return np.mean([len((lists[a] | {a}) & (lists[b] | {b})) for a, b in pairs])

    def shortness(a, b):
        radii = np.exp(graph.around.near_radii[[a, b]])
        return math.exp(-2 * math.dist(*graph.points[[a, b]]) ** 2 / radii.prod())

    def noise(nodes):
        strays = np.average(abs(sharp - heights)[nodes], weights=graph.weights[nodes])
        return min(constants.SMOOTH * strays, 1)

    spread = max(graph.around.spreads[both].mean(), graph.around.near_spreads[both].mean())
    filled = max(2 * spread / (1 - spread), 1)
    saddle = max(min(heights[a], heights[b]) for a, b in across)
    fall = min(max(heights[list(side)]) for side in (one, other)) - saddle
    short = sum(shortness(*pair) for pair in across) / constants.SHORT_SHARE
    gap = constants.GAP_WEIGHT * math.log((len(across) + k) / (short + 1))
    parted = constants.OVERLAP_WEIGHT * math.log(overlap(mutual) / overlap(across))
    depth = fall * min(filled / dimension, 1) + parted + gap
    thin = constants.THIN_DOUBT * max(2 - filled, 0) / (1 + len(across) / k**2)
    doubt = constants.DOUBT * math.sqrt(math.log(len(both)) / k) + thin
    return depth, doubt * max(noise(list(one)), noise(list(other)))
