"""Row labels: that of the nearest microcluster centre, or noise if beyond twice the threshold.

Most rows need no search. In few dimensions their cell has a cached label. In many, the heaviest
centre of some cluster is usually less than half as far as its nearest centre of another label.
"""

from collections.abc import Callable

import numpy as np

from covey.cfplus.label.cache import Labeller, cell_labeller
from covey.cfplus.summary.grid import MAX_DIMENSIONS
from covey.cfplus.tree.build import CFTree, Index
from covey.cfplus.tree.nodes import ZERO, squares_to
from covey.cfplus.tree.search import NO_LABEL, Centers, Hits, make_hits, nearest
from covey.core.arrays import Floats, Indices, Labels, Points, aligned_empty, distinct_values
from covey.core.labels import NOISE
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import WIDTH, below, load, lowest_bit
from covey.jit.threads import parallel_map, spans

_MOST_GUIDES = 256


class Labellers:
    """Hands batches one labeller, and so the cells that it has judged, until they outgrow it."""

    def __init__(self, make: Callable[[int], Labeller]) -> None:
        self._make, self._seen = make, 0
        self._latest: tuple[int, Labeller] | None = None  # with the rows that it was made for

    def for_rows(self, n_rows: int) -> Labeller:
        self._seen += n_rows
        if self._latest is None or self._seen > 4 * self._latest[0]:
            self._latest = self._seen, self._make(self._seen)
        return self._latest[1]


def labeller(index: Index, centers: Centers, threshold: float, n_rows: int) -> Labeller:
    """Return a function that writes the labels of a block of points; threads may share it."""
    if centers.labels.max(initial=NOISE) == NOISE:
        return lambda points, labels: labels.fill(NOISE)
    if centers.means.shape[1] <= MAX_DIMENSIONS:
        return cell_labeller(index, centers, threshold, n_rows)
    return lambda points, labels: _label_by_search(index, centers, points, labels, make_hits(index))


def make_centers(tree: CFTree, labels: Labels, ranks: Indices, reach: float) -> Centers:
    means, weights, _ = tree.microclusters
    guides = np.zeros(0, np.int64)
    if means.shape[1] > MAX_DIMENSIONS:
        heaviest = np.argsort(-weights, kind="stable")
        guides = heaviest[np.sort(np.unique(labels[heaviest], return_index=True)[1])[:_MOST_GUIDES]]
    padded = np.resize(guides, -(-len(guides) // WIDTH) * WIDTH)
    grouped = aligned_empty((len(padded) // WIDTH, means.shape[1], WIDTH), np.float64)
    grouped[:] = means[padded].reshape(len(grouped), WIDTH, means.shape[1]).transpose(0, 2, 1)
    cleared = np.zeros(len(means))
    centers = Centers(means, labels, ranks, reach, cleared, padded, grouped, np.zeros(len(padded)))
    if len(guides):
        # A query to clear a centre pays only if it spares many rows theirs.
        busy = distinct_values(guides, np.flatnonzero(weights >= 16 * weights.min()))
        parallel_map(
            lambda span: _clear(tree.search, centers, busy[span], make_hits(tree.search)),
            spans(len(busy), 64),
        )
        centers.guide_cleared[:] = cleared[padded]
    return centers


@kernel
def _clear(index: Index, centers: Centers, positions: Indices, hits: Hits) -> None:
    for position in positions:
        own, farthest = ZERO + centers.labels[position], (2 * centers.reach) ** 2
        _, square = nearest(index, centers, centers.means[position], farthest, own, hits)
        centers.cleared[position] = square / 4 * (1 - 1e-9)


@kernel
def _label_by_search(
    index: Index, centers: Centers, points: Points, labels: Labels, hits: Hits
) -> None:
    credit = 64  # guides are dropped if they mostly fail, which changes no label
    for row in range(len(points)):
        best = _guide(centers, points[row]) if credit > 0 else -1
        credit += 2 if best >= 0 else -1
        if best < 0:
            best, _ = nearest(index, centers, points[row], centers.reach**2, NO_LABEL, hits)
        labels[row] = centers.labels[best] if best >= 0 else NOISE


@inline
def _guide(centers: Centers, point: Floats) -> int:
    """Return the position of a guide that has cleared the point, or -1."""
    for group in range(len(centers.guide_means)):
        cleared = load(centers.guide_cleared, group * WIDTH)
        hit = below(squares_to(centers.guide_means, group, point, cleared), cleared)
        if hit:
            return int(centers.guides[group * WIDTH + lowest_bit(hit)])
    return -1
