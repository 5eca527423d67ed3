"""Regions of space for the reduce tasks: the cells around centres that k-means++ picks.

Departing from the paper, the sample is of the splits' summaries, as those are what reducers
receive; and there are more regions than tasks, packed so that the tasks come out even.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from covey.core.arrays import Floats, Indices, Points
from covey.jit.threads import spans

_ROUNDING = 1e-12  # far above the relative error of a squared distance


class Regions(NamedTuple):
    """A point lies in the region of the nearest centre."""

    centers: Points
    tasks: Indices  # of each region

    def locate(self, points: Points) -> Indices:
        return np.concatenate([squares.argmin(axis=1) for squares in self._squares(points)])

    def margins(self, points: Points, region: int) -> Floats:
        """Return how far points of a region are, at least, from its nearest border."""
        others = np.arange(len(self.centers)) != region
        gaps = 2 * np.linalg.norm(self.centers[others] - self.centers[region], axis=1)
        margins = []
        for squares in self._squares(points):
            beyond = squares[:, others] * (1 - _ROUNDING) - squares[:, [region]] * (1 + _ROUNDING)
            margins.append((beyond / gaps).min(axis=1, initial=np.inf))
        return np.concatenate(margins)

    def _squares(self, points: Points) -> Iterator[Floats]:
        for span in spans(len(points), (1 << 20) // len(self.centers) + 1):
            yield cdist(points[span], self.centers, "sqeuclidean")


def choose_regions(sample: Points, n_regions: int, n_tasks: int, seed: int) -> Regions:
    """Return up to `n_regions` regions, packed into tasks by their share of the sample.

    k-means++ favours outskirts, and can leave a city centre in one region. So the second half of
    the centres are each drawn from the region that is fullest by then.
    """
    random = np.random.default_rng(seed)
    picked = [int(random.integers(len(sample)))]
    nearest, squares = np.zeros(len(sample), np.int64), _squares_from(sample, picked[0])
    while len(picked) < n_regions and squares.any():
        odds = squares / squares.max()
        if 2 * len(picked) >= n_regions:
            odds = ((nearest == np.bincount(nearest[squares > 0]).argmax()) & (squares > 0)) * 1.0
        picked.append(int(random.choice(len(sample), p=odds / odds.sum())))
        new = _squares_from(sample, picked[-1])
        nearest[new < squares] = len(picked) - 1
        squares = np.minimum(squares, new)
    return Regions(sample[picked], _pack(np.bincount(nearest), n_tasks))


def _squares_from(sample: Points, point: int) -> Floats:
    squares: Floats = cdist(sample, sample[[point]], "sqeuclidean")[:, 0]
    return squares


def _pack(sizes: Indices, n_tasks: int) -> Indices:
    """Give each region, the largest first, to the task that has the least so far."""
    loads = [(0, task) for task in range(n_tasks)]
    tasks = np.empty(len(sizes), np.int64)
    for region in np.argsort(-sizes, kind="stable"):
        load, tasks[region] = loads[0]
        heapq.heapreplace(loads, (load + sizes[region], int(tasks[region])))
    return tasks
