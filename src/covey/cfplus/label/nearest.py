"""Row labels: that of the nearest microcluster centre, or noise if beyond twice the threshold.

Of centres that are equally near, the one with the smaller coordinates wins.
"""

from functools import cached_property

import numpy as np

from covey.cfplus.label.cache import CACHED_CENTERS, Centers, Labeller, cell_labeller
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.grid import MAX_DIMENSIONS
from covey.cfplus.tree.build import build_tree as build_cf_tree
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Labels, Points
from covey.core.labels import NOISE
from covey.neighbors.search import nearest
from covey.neighbors.tree import Tree, build_tree

_ROWS_PER_CENTER = 32  # for fewer, judging cells costs more than a search for each row


class Labellers:
    """Hands batches one labeller, and so the cells that it has judged, until they outgrow it."""

    def __init__(
        self, means: Points, labels: Labels, threshold: float, params: CFPlusParams
    ) -> None:
        self._means, self._labels = means, labels
        self._threshold, self._params, self._seen = threshold, params, 0
        self._latest: tuple[int, Labeller] | None = None  # with the rows that it was made for

    def for_rows(self, n_rows: int) -> Labeller:
        """Return a function that writes the labels of a block of points; threads may share it."""
        if not len(self._labels):
            return lambda points, labels: labels.fill(NOISE)
        self._seen, (size, dimensions) = self._seen + n_rows, self._means.shape
        if dimensions > MAX_DIMENSIONS or size > min(self._seen / _ROWS_PER_CENTER, CACHED_CENTERS):
            return self._search
        if self._latest is None or self._seen > 4 * self._latest[0]:
            self._latest = self._seen, self._by_cell(self._seen)
        return self._latest[1]

    def _search(self, points: Points, labels: Labels) -> None:
        closest, squares = nearest(self._tree, points)
        labels[:] = self._labels[closest]
        if not self._params.assign_all:
            labels[squares > (2 * self._threshold) ** 2] = NOISE

    def _by_cell(self, n_rows: int) -> Labeller:
        tree = build_cf_tree(Entries.of_points(self._means), 0.0, self._params)
        means = tree.microclusters.means
        ranks = np.argsort(np.lexsort(means.T[::-1]))
        centers = Centers(means, self._labels[tree.sources], ranks, 2 * self._threshold)
        cached = cell_labeller(tree.search, centers, self._threshold, n_rows)

        def label_all(points: Points, labels: Labels) -> None:
            cached(points, labels)
            far = np.flatnonzero(labels == NOISE)
            labels[far] = self._labels[nearest(self._tree, points[far])[0]]

        return label_all if self._params.assign_all else cached

    @cached_property
    def _tree(self) -> Tree:
        return build_tree(self._means)
