"""The background: rows that lie between the clusters and belong to none.

Seen by height, a background is a plateau: much of the space lies within a narrow band, fewer rows
lie just above it, and others stand well clear. The tail of a Gaussian is no plateau, as each band
holds more rows than the one below. The level is a quadratic in the coordinates, so it can slope or
fade. A group above it is a cluster if it passes the spatial scan test (Kulldorff 1997).
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Mask, Points
from covey.hierarchy.constants import (
    BAND,
    CLUMPED,
    FLAT_SHARE,
    HOLE,
    LEAST_CONTRAST,
    LEAST_FILLED,
    MOST_BELOW,
    MOST_NEIGHBORS,
    MOST_SKIRT,
)
from covey.hierarchy.density import Neighborhoods, dimension_of, rounded
from covey.neighbors.search import search
from covey.neighbors.tree import Stored, build_tree

CUT = 2 * BAND  # above the level, where clusters begin: chance seldom lifts a row so far
_TRIALS = 512  # of levels, and of paths


class Background(NamedTuple):
    """The height of the background at any place."""

    center: Floats
    width: float
    factors: Floats  # of a constant, of each coordinate, and of each one's square
    lowest: float
    unit: float  # the usual weight of one of its nodes, which counts as one observation

    def levels(self, points: Stored) -> Floats:
        levels = np.full(len(points), self.factors[0])
        slopes, bends = self.factors[1:].reshape(2, -1)
        for column, slope, bend, middle in zip(points.T, slopes, bends, self.center, strict=True):
            offsets = ((column - middle) / self.width).clip(-1, 1)
            levels += (bend * offsets + slope) * offsets  # no row's sum depends on the others
        return rounded(levels.clip(self.lowest))

    def is_exceeded(self, rows: Floats, expected: Floats, n_discs: float) -> Mask:
        """Return which groups hold more rows than chance would gather in one of so many discs.

        The bar falls as more groups pass it (Benjamini and Hochberg 1995), so that a wide field is
        judged as each of its parts would be.
        """
        evidence = (rows * np.log(rows / expected.clip(rows / 1e9)) - rows + expected) / self.unit
        bars = np.log(n_discs / np.arange(1, len(rows) + 1))
        return np.asarray(evidence > bars[np.sort(evidence)[::-1] > bars].min(initial=np.inf))


def find_background(
    points: Points, weights: Floats, around: Neighborhoods, k: int, dimension: float, axes: int
) -> Background | None:
    """Return the background of a sample of nodes that each list k neighbours, if it has one."""
    heights = around.sharp_heights(dimension)
    order = np.argsort(heights, kind="stable")
    points, weights, heights = points[order], weights[order], heights[order]
    level = _widest_plateau(heights, weights, k)
    if level is None:
        return None
    background = _fit_level(points, weights, heights, level)
    excess = heights - background.levels(points)
    if not (_is_plateau(heights, excess, weights, k) and _surrounds(points, excess, k, dimension)):
        return None
    # Tiny dense clusters, each a few heavy nodes, lie as evenly as a background does. So do the
    # sparse parts of a scan, but they are surfaces, and fill no space.
    is_light = background.unit <= CLUMPED * weights[excess > CUT].mean()
    filled = dimension_of(around.near_spreads[order[np.abs(excess) < BAND]].mean())
    return background if is_light and (axes <= 2 or filled > LEAST_FILLED) else None


def _widest_plateau(heights: Floats, weights: Floats, k: int) -> float | None:
    """Return the height whose band takes the most space, of those with a foreground above."""
    tried = heights[:: len(heights) // _TRIALS + 1]
    low, high, cut, clear = np.searchsorted(heights, tried + BAND * np.array([[-1], [1], [2], [3]]))
    volumes = weights * np.exp((heights[len(heights) // 2] - heights).clip(max=30))
    summed = np.stack([weights, weights * heights, volumes])
    rows, lifts, spaces = np.hstack([summed[:, ::-1].cumsum(axis=1)[:, ::-1], np.zeros((3, 1))])
    is_band = (high - low >= k) & (rows[low] - rows[high] > rows[0] - rows[low])
    is_under = (len(heights) - clear >= k) & (lifts[cut] > (tried + LEAST_CONTRAST) * rows[cut])
    space = (spaces[low] - spaces[high]) * (is_band & is_under)
    return float(tried[space.argmax()]) if space.any() else None


def _fit_level(points: Points, weights: Floats, heights: Floats, level: float) -> Background:
    """Fit the level to the rows near it, each weighing as much as the space that it takes."""
    near = np.abs(heights - level) < 2 * BAND
    points, weights, heights = points[near], weights[near], heights[near]
    center = np.median(points, axis=0)
    width = float(np.abs(points - center).max()) or 1.0
    offsets = (points - center).T / width
    terms = np.vstack([np.ones(len(points)), offsets, offsets**2])
    weighted = terms * (weights * np.exp(level - heights))
    factors = np.linalg.lstsq(weighted @ terms.T, weighted @ heights, 1e-6)[0].astype(float)
    return Background(center, width, factors, (factors @ terms).min(), float(np.median(weights)))


def _is_plateau(heights: Floats, excess: Floats, weights: Floats, k: int) -> bool:
    bands = np.digitize(excess, [-BAND, BAND, 3 * BAND])
    (below, plateau, skirt, clear), above = np.bincount(bands, weights, 4), excess > CUT
    contrast = LEAST_CONTRAST * np.sqrt(max(MOST_NEIGHBORS / k, 1))  # short lists stray further
    stands_clear = clear > 0 and weights[above] @ (excess[above] - contrast) > 0
    # The edges of clusters that are themselves a plateau make a skirt, but such have no tails.
    is_top = (bands == 3) & (np.abs(heights - np.median(heights)) < BAND)
    has_no_tail = skirt < MOST_SKIRT * plateau or weights @ is_top > FLAT_SHARE * weights.sum()
    return bool(stands_clear and has_no_tail and below < MOST_BELOW * plateau)


def _surrounds(points: Points, excess: Floats, k: int, dimension: float) -> bool:
    """Whether most paths from the foreground out to the plateau cross no hole.

    A sparse cluster beside a dense one makes a plateau too, but there is a gap between the two. A
    path ends a few lists into the plateau, beyond the dense cluster's own fringe.
    """
    inside, plateau = points[excess >= 3 * BAND], build_tree(points[np.abs(excess) < BAND])
    starts = inside[:: len(inside) // _TRIALS + 1]
    ends = plateau.points[search(plateau, starts, 3 * k).indices[:, -1]]
    probes = np.linspace(starts, ends, 5)[1:-1].reshape(-1, points.shape[1])
    holes = search(build_tree(points), probes, 1).squared_radius.reshape(-1, len(starts)).max(0)
    spacing = search(plateau, ends, k + 1).squared_radius
    return bool(np.mean(holes < spacing * (HOLE / k) ** (2 / dimension)) > 0.5)
