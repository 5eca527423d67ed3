"""Two ways to flatten many columns: their principal plane, and an island for each cluster.

Islands are placed by t-SNE of the centres (van der Maaten and Hinton 2008), and then pushed apart.
A row lies on its own island, towards the other clusters that it resembles.
"""

import numpy as np

from covey.core.arrays import Floats, Labels, Points
from covey.core.table import Totals

_MOST_ANCHORS = 400  # t-SNE is quadratic; a smaller cluster starts beside the nearest of these
_SIMILAR, _FALL = 8, 3  # attraction falls by e**_FALL from a cluster's nearest to its 8th
_ROUNDS = 300
_WILD, _OUT_OF_VIEW = 1e6, 1e9
_MOST_PUSHES = 300_000  # bounds the time that thousands of clusters take
_LAND = 0.4  # the share of the picture that the islands cover before they are pushed apart


def far_limit(sample: Points) -> float:
    """Return the size of value past which a row would drag the mean of its cluster away."""
    return float(_WILD * np.quantile(np.abs(sample).max(axis=1), 0.95)) or np.inf


def principal_plane(points: Points) -> tuple[Floats, Floats, Floats]:
    """Return the centre of the bulk of the points, two axes, and their shares of its variance."""
    reach = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    bulk = points[reach <= 3 * np.quantile(reach, 0.95)]
    center = bulk.mean(axis=0)
    offsets = bulk - center
    # A few rounds of subspace iteration cost far less than a full SVD of many columns.
    basis = np.random.default_rng(0).normal(size=(len(center), min(len(center), 12)))
    for _ in range(4):
        basis = np.linalg.qr(offsets.T @ (offsets @ basis))[0]
    reduced = offsets @ basis
    variances, turn = np.linalg.eigh(reduced.T @ reduced)
    axes = basis @ turn[:, :-3:-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    return center, axes, np.abs(variances[:-3:-1]) / max(np.square(offsets).sum(), 1e-300)


class Islands:
    """A disc for each cluster, with an area in step with its size."""

    def __init__(self, totals: Totals, sample: Points) -> None:
        self._limit = far_limit(sample)
        self._origin = np.median(sample, axis=0)
        self._centers = totals.means() - self._origin
        largest = np.argsort(-totals.sizes, kind="stable")[:_MOST_ANCHORS]
        self._anchors = largest[totals.sizes[largest] > 0]
        self._radii = np.sqrt(totals.sizes / totals.sizes.sum())
        places = _tsne(self._squares(self._centers[self._anchors]), self._centers[self._anchors])
        nearest = np.concatenate(
            [
                self._squares(part).argmin(axis=1)
                for part in np.array_split(self._centers, len(self._centers) // 10_000 + 1)
            ]
        )
        self._places = _pushed_apart(places[nearest] / np.sqrt(2 * _LAND), self._radii)
        reach, shown = self._radii[:, None], totals.sizes > 0
        self.corners = np.concatenate([(self._places + reach * side)[shown] for side in (-1, 1)])

        squares = self._squares(sample - self._origin)
        residuals = sample - self._origin - self._centers[self._anchors[squares.argmin(axis=1)]]
        _, axes, _ = principal_plane(residuals)
        self._axes = axes / (np.median(np.abs(residuals @ axes), axis=0) + 1e-100)
        self._softness = np.median(np.ptp(np.sort(squares)[:, :2], axis=1)) / 6 + 1e-100

    def place(self, points: Points, labels: Labels) -> Floats:
        is_far, points = np.abs(points).max(axis=1) > self._limit, points - self._origin
        squares = self._squares(points)
        likeness = np.exp((squares.min(axis=1, keepdims=True) - squares) / self._softness)
        among = likeness @ self._places[self._anchors] / likeness.sum(axis=1, keepdims=True)
        has_home = (labels >= 0) & (labels < len(self._places))
        has_home[has_home] = self._radii[labels[has_home]] > 0  # a sample may miss a small cluster
        own = np.where(has_home, labels, self._anchors[squares.argmin(axis=1)])
        radii, homes = self._radii[own, None], self._places[own]
        scatter = 0.3 * (points @ self._axes - (self._centers @ self._axes)[own])
        pull = _within_disc((among - homes) / (2 * radii + 1e-100))
        ashore = homes + radii * _within_disc(scatter + 0.5 * pull)
        adrift = among + radii * _within_disc(scatter)
        places = np.where(has_home[:, None], ashore, adrift)
        return np.asarray(np.where(is_far[:, None], _OUT_OF_VIEW, places))

    def _squares(self, points: Points) -> Floats:
        """Return the squared distance from each point to each anchor's centre."""
        centers = self._centers[self._anchors]
        lengths = np.einsum("ij,ij->i", points, points)[:, None] + np.square(centers).sum(axis=1)
        return np.asarray(np.maximum(lengths - 2 * points @ centers.T, 0))


def _within_disc(offsets: Floats) -> Floats:
    lengths = np.hypot(*offsets.T)[:, None] + 1e-100
    return np.asarray(offsets * (np.tanh(lengths) / lengths))


def _tsne(squares: Floats, centers: Points) -> Floats:
    """Return places with a root mean square distance of 1 from their mean, the wider way across."""
    count = len(squares)
    ordered = np.sort(squares, axis=1)
    nearest, width = ordered[:, [1]], ordered[:, [min(_SIMILAR, count - 1)]] - ordered[:, [1]]
    affinity = np.exp(-_FALL * np.maximum(squares - nearest, 0) / (width + 1e-100))
    np.fill_diagonal(affinity, 0)
    affinity /= affinity.sum(axis=1, keepdims=True)
    affinity = (affinity + affinity.T) / (2 * affinity.sum())
    center, axes, _ = principal_plane(centers)
    places = (centers - center) @ axes
    places = places / (places.std() + 1e-100) + np.random.default_rng(0).normal(0, 0.01, (count, 2))
    velocity = np.zeros_like(places)
    for step in range(_ROUNDS):
        lengths = np.square(places).sum(axis=1)
        closeness = 1 / (1 + lengths[:, None] + lengths - 2 * places @ places.T)
        np.fill_diagonal(closeness, 0)
        exaggeration = 4 if step < _ROUNDS // 4 else 1.5  # above 1, the picture stays compact
        pulls = (exaggeration * affinity - closeness / closeness.sum()) * closeness
        velocity = 0.8 * velocity + count / 8 * (pulls @ places - pulls.sum(1)[:, None] * places)
        places += velocity
    places -= places.mean(axis=0)
    places = places @ np.linalg.eigh(places.T @ places)[1][:, ::-1]
    return np.asarray(places / (np.sqrt(np.square(places).sum(axis=1).mean()) + 1e-100))


def _pushed_apart(places: Floats, radii: Floats) -> Floats:
    """Move discs that overlap away from each other, the smaller one further."""
    from scipy.spatial import KDTree

    places = places + np.random.default_rng(0).normal(size=places.shape) * radii[:, None] / 10
    largest = np.argsort(-radii, kind="stable")[:_MOST_ANCHORS]
    pairs = np.triu_indices(len(largest), 1)
    for _ in range(min(_ROUNDS, _MOST_PUSHES // len(places))):
        # Each disc is tried against its nearest few, and the largest against each other.
        near = KDTree(places).query(places, min(len(places), 12))[1]
        one = np.concatenate([largest[pairs[0]], np.repeat(near[:, 0], near.shape[1] - 1)])
        other = np.concatenate([largest[pairs[1]], near[:, 1:].ravel()])
        apart, reach = places[one] - places[other], radii[one] + radii[other] + 1e-100
        distances = np.hypot(*apart.T) + 1e-100
        if (distances >= reach).all():
            break
        pushes = apart * (np.maximum(1.08 * reach - distances, 0) / distances / reach / 2)[:, None]
        moves = np.zeros_like(places)
        np.add.at(moves, one, pushes * radii[other, None])
        np.subtract.at(moves, other, pushes * radii[one, None])
        strides = radii[:, None] / 3 + 1e-100  # short ones, or a crowd would burst and mix
        places += strides * _within_disc(moves / strides)
    return places
