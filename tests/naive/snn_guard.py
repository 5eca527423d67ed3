"""SNN's valley guard, with dictionaries and loops."""

from collections import defaultdict
from math import exp, log, sqrt

import numpy as np

from tests.naive.neighbors import nearest_others
from tests.naive.snn import similarities


def guarded_groups(rows, k, min_shared, min_density, valley):
    """Return a name for the group of each row, or -1 for noise."""
    points, inverse, copies = np.unique(
        np.asarray(rows, float) + 0.0, axis=0, return_inverse=True, return_counts=True
    )
    lists, squares = nearest_others(points, k)
    similar = similarities(lists)
    strong = [{q: s for q, s in row.items() if s >= min_shared} for row in similar]
    core = [len(row) >= min_density for row in strong]
    partners = [{q: s for q, s in row.items() if core[q]} for row in strong]
    power = min(points.shape[1], 2)
    area = squares.sum(axis=1)
    around = copies + copies[lists].sum(axis=1)
    heights = around / (area if power == 2 else np.sqrt(area))
    spreads = np.floor(area / squares[:, -1] / k * 2**16) / 2**16
    binned = (squares[:, 1] * 0.999 <= squares[:, 0]) & (around > 4 * (k + 1))

    def rank(point):
        return -heights[point], point

    def peak_of(point):
        if not core[point]:
            return peak_of(max(partners[point], key=partners[point].get)) if partners[point] else -1
        higher = [q for q in partners[point] if rank(q) < rank(point)]
        return peak_of(higher[0]) if higher else point

    basins = np.array([peak_of(point) for point in range(len(points))])
    borders = defaultdict(list)
    for p in np.flatnonzero(core):
        for q, shared in partners[p].items():
            if rank(basins[p]) < rank(basins[q]):
                borders[basins[p], basins[q]].append((min(heights[p], heights[q]), shared))

    groups, claimed = basins.copy(), basins >= 0
    weight = np.clip(400 * k / claimed.sum(), 1, 2)

    def level(members):
        return np.log(heights[basins[members]]).mean()

    for pair in sorted(borders, key=lambda pair: (-max(borders[pair])[0], *map(rank, pair))):
        one, other = (groups == groups[peak] for peak in pair)
        inner = (spreads[one | other].mean() * k - 1) / (k - 1)
        dimensions = np.clip(2 * inner / max(1 - inner, 1e-9), 1, 5)
        overlap = np.mean([shared + 2 for _, shared in borders[pair]]) / (k + 1)
        inside = [s + 2 for p in np.flatnonzero(one | other) for s in similar[p].values()]
        usual = min(0.55, 1.1 * np.mean(inside) / (k + 1))
        dip = min(level(one), level(other)) - log(max(borders[pair])[0])
        depth = dip * dimensions / power + weight * log(usual / min(overlap, 0.7))
        stretches = max(min(one.sum(), other.sum()) / k, 1)
        chance = (5.1 - 0.3 * weight + max(2 - dimensions, 0) * log(stretches) / 2) / sqrt(k)
        chance *= 1 - binned[one | other].mean() / 2
        share = min(copies[one].sum(), copies[other].sum()) / copies[claimed].sum()
        large = share * (1 - exp(-depth)) > 0.5 / sqrt(claimed.sum())
        if not (depth > max(chance, -log(valley)) and large):
            groups[other] = groups[pair[0]]
    for point in np.flatnonzero(~claimed & (copies > min_density)):
        groups[point] = point
    if points.shape[1] > 3:
        groups = _with_strays(groups, copies, lists, squares)
    return groups[inverse]


def _with_strays(groups, copies, lists, squares):
    speck = lists.shape[1] / 2
    settled = [name >= 0 and copies[groups == name].sum() > speck for name in groups]
    result = groups.copy()
    for p, row in enumerate(lists):
        hosts = [(square, q) for square, q in zip(squares[p], row, strict=True) if settled[q]]
        if hosts and not settled[p]:
            square, q = hosts[0]
            if square < squares[p, -1] and square <= 2 * squares[q, -1]:
                result[p] = groups[q]
    return result
