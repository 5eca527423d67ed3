"""Shared-nearest-neighbour clustering, with sets and loops."""

import numpy as np

from tests.naive.neighbors import nearest, nearest_others


def similarities(lists):
    """Return, for each point, its mutual neighbours in list order and what each shares with it."""
    sets = [set(row) for row in lists.tolist()]
    return [
        {q: len(sets[p] & sets[q]) for q in row if p in sets[q]}
        for p, row in enumerate(lists.tolist())
    ]


def snn(rows, n_neighbors, min_shared, min_density, density="count", assign_all=False):
    """Return the label of each row, and whether it is core."""
    points, inverse, copies = np.unique(
        np.asarray(rows, float) + 0.0, axis=0, return_inverse=True, return_counts=True
    )
    similar = similarities(nearest_others(points, n_neighbors)[0])
    strong = [{q: size for q, size in row.items() if size >= min_shared} for row in similar]
    densities = map(len, strong) if density == "count" else (sum(row.values()) for row in similar)
    core = np.array(list(densities)) >= min_density

    groups = np.full(len(points), -1)
    for seed in np.flatnonzero(core):
        frontier = [seed] if groups[seed] < 0 else []
        while frontier:
            point = frontier.pop()
            groups[point] = seed
            frontier += [q for q in strong[point] if core[q] and groups[q] < 0]
    for point in np.flatnonzero(~core):
        partners = [q for q in strong[point] if core[q]]
        if partners:
            groups[point] = groups[max(partners, key=strong[point].get)]
        elif copies[point] > min_density:
            groups[point] = point
    noise, grown = groups < 0, groups.copy()
    if assign_all and not noise.all():
        groups[noise] = groups[~noise][nearest(points[~noise], points[noise], 1)[0][:, 0]]

    # The points are sorted, so a group's first point has its smallest coordinates.
    names = sorted(
        set(groups.tolist()) - {-1},
        key=lambda name: (-copies[groups == name].sum(), np.argmax(grown == name)),
    )
    labels = np.array([names.index(group) if group >= 0 else -1 for group in groups])
    return labels[inverse], core[inverse]


def predict(rows, labels, n_neighbors, queries):
    points, first = np.unique(np.asarray(rows, float), axis=0, return_index=True)
    reach = nearest_others(points, n_neighbors)[1].max(axis=1, initial=0)
    closest, squares = (column[:, 0] for column in nearest(points, queries, 1))
    return np.where(squares <= reach[closest], labels[first][closest], -1)
