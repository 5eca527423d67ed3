"""How well clusters last from one scale to the next."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from covey.core.arrays import Floats, Labels
from covey.core.labels import NOISE


def stabilities(labelings: Sequence[Labels]) -> Floats:
    """Return, from 0 to 1, how well the clusters of each labelling recur in those beside it."""
    totals, counts = np.zeros((2, len(labelings)))
    for place, (finer, coarser) in enumerate(pairwise(labelings)):
        totals[place : place + 2] += _recurrences(finer, coarser)
        counts[place : place + 2] += 1
    return np.asarray(totals / counts.clip(1))


def _cluster_sizes(labels: Labels) -> Floats:
    """Return the size of each cluster, leaving out noise."""
    return np.bincount(labels - NOISE)[1:].astype(np.float64)


def _recurrences(first: Labels, second: Labels) -> list[float]:
    """Return for each the mean, over points, of their cluster's best squared Jaccard overlap."""
    both = (first != NOISE) & (second != NOISE)
    pairs, common = np.unique(first[both].astype(np.int64) << 32 | second[both], return_counts=True)
    sides = (_cluster_sizes(first), pairs >> 32), (_cluster_sizes(second), pairs & 0xFFFFFFFF)
    overlaps = common / (sum(sizes[clusters] for sizes, clusters in sides) - common)
    means = []
    for sizes, clusters in sides:
        best = np.zeros(len(sizes))
        np.maximum.at(best, clusters, overlaps)
        means.append(float((sizes * best * best).sum() / len(first)))
    return means
