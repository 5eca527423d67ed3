"""CFPlus by its definitions."""

import numpy as np
from scipy.sparse.csgraph import connected_components


def distances(first, second):
    return np.sqrt(((first[:, None] - second[None]) ** 2).sum(axis=2))


def feature(points, weights):
    """Weight, mean and sum of squared deviations."""
    mean = np.average(points, axis=0, weights=weights)
    return weights.sum(), mean, (weights * ((points - mean) ** 2).sum(axis=1)).sum()


def links(centers, radii, threshold):
    linked = distances(centers, centers) - (radii[:, None] + radii[None]) <= threshold
    np.fill_diagonal(linked, False)
    return linked


def components(centers, radii, threshold):
    return connected_components(links(centers, radii, threshold))[1]


def dbscan(points, weights, threshold, least):
    """Return the groups of the dense points. Others take that of the nearest one within reach."""
    apart = distances(points, points)
    dense = (apart <= threshold) @ weights >= least
    if not dense.any():
        return np.full(len(points), -1)
    groups = components(points[dense], np.zeros(dense.sum()), threshold)
    return row_labels(points, points[dense], groups, threshold)


def row_labels(rows, centers, labels, reach):
    apart = distances(rows, centers)
    return np.where(apart.min(axis=1) <= reach, labels[apart.argmin(axis=1)], -1)


class Entry:
    """A microcluster, which holds points, or an inner entry, which holds entries."""

    def __init__(self, points=(), children=None):
        self.points, self.children = list(points), children

    def all_points(self):
        if self.children is None:
            return self.points
        return [point for child in self.children for point in child.all_points()]

    def mean(self):
        return np.mean(self.all_points(), axis=0)

    def microclusters(self):
        if self.children is None:
            return [self]
        return [found for child in self.children for found in child.microclusters()]


def cf_tree(points, threshold, branching_factor, leaf_size):
    """Return the root after inserting the points in order."""

    def is_leaf(node):
        return not node.children or node.children[0].children is None

    def room(node):
        return leaf_size if is_leaf(node) else branching_factor

    def pair(entries, pick):
        means = np.array([entry.mean() for entry in entries])
        apart = distances(means, means)
        return pick(((i, j) for j in range(len(means)) for i in range(j)), key=lambda ij: apart[ij])

    def deal(first, second):
        pool, most = first.children + second.children, room(first)
        if len(pool) <= most:
            first.children, second.children = pool, []
            return
        if not is_leaf(first):
            most = min(most, len(pool) - 2)
        seeds = pair(pool, max)
        first.children, second.children = [pool[seeds[0]]], [pool[seeds[1]]]
        for entry in (entry for place, entry in enumerate(pool) if place not in seeds):
            sides = [side for side in (first, second) if len(side.children) < most]
            min(sides, key=lambda side: ward(side, entry)).children.append(entry)

    def ward(side, entry):
        return ((side.mean() - entry.mean()) ** 2).sum() / (1 + 1 / len(side.children))

    def split(parent, node):
        parent.children.append(Entry(children=[]))
        deal(node, parent.children[-1])
        if len(parent.children) > branching_factor:
            return
        first, second = pair(parent.children, min)
        if parent.children[first] is not node or second != len(parent.children) - 1:
            deal(parent.children[first], parent.children[second])
            if not parent.children[second].children:
                parent.children[second] = parent.children[-1]
                parent.children.pop()

    def insert(node, point):
        apart = [np.linalg.norm(child.mean() - point) for child in node.children]
        if not is_leaf(node):
            child = node.children[np.argmin(apart)]
            insert(child, point)
            if len(child.children) > room(child):
                split(node, child)
        elif apart and min(apart) < threshold:
            node.children[np.argmin(apart)].points.append(point)
        else:
            node.children.append(Entry([point]))

    root = Entry(children=[])
    for point in points:
        insert(root, point)
        if len(root.children) > room(root):
            root = Entry(children=[root])
            split(root, root.children[0])
    return root


def cells(points, side, offset):
    """Return the place in the grid of each point."""
    return [tuple(np.rint((point - offset[: len(point)]) * (1 / side))) for point in points]
