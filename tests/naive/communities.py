"""The steps of community merging, on dense matrices of link weights."""

from itertools import combinations

import numpy as np


def contract(matrix, labels):
    members = np.eye(labels.max() + 1)[labels]
    return members.T @ matrix @ members


def modularity(matrix, labels, resolution):
    shares = contract(matrix, labels) / matrix.sum()
    return np.trace(shares) - resolution * (shares.sum(axis=1) ** 2).sum()


def best_move(matrix, labels, resolution):
    """Return the most modularity that moving one node to a neighbour's community can give."""
    moves = {(node, labels[other]) for node, other in np.argwhere(matrix)}
    nodes = np.arange(len(labels))
    return max(
        modularity(matrix, np.where(nodes == node, label, labels), resolution)
        for node, label in moves
    )


def average_linkage(matrix, clusters):
    """Return the set of leaves that each merge makes, whole clusters first."""
    groups, made = [frozenset([leaf]) for leaf in range(len(matrix))], []

    def closeness(pair):
        first, second = map(list, pair)
        weight = matrix[np.ix_(first, second)].sum()
        same = len(set(clusters[first + second])) == 1
        return weight > 0, same, weight / (matrix[first].sum() * matrix[second].sum()) ** 2

    while len(groups) > 1 and closeness(pair := max(combinations(groups, 2), key=closeness))[0]:
        made.append(pair[0] | pair[1])
        groups = [group for group in groups if group not in pair] + made[-1:]
    return made
