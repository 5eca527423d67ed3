"""The dimension that points fill, which chooses between valleys of density and communities.

It is the participation ratio of the directions from points to their neighbours: one over the mean
squared cosine between two such directions. Neighbours are taken in a small sample, so that they lie
farther apart than slight noise, and directions have unit length, so that no wild row counts for
more than another. Estimates from distances alone (Levina and Bickel 2004) do not serve: they give 6
for sentence embeddings and for cytometry alike, and more for a ring with a few noisy columns.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Points, Rows
from covey.core.metrics import embed
from covey.core.params import Metric
from covey.neighbors.hashes import fingerprints, lowest_hashes, row_fingerprints
from covey.neighbors.search import search_own
from covey.neighbors.tree import Stored, build_tree

FEW_DIMENSIONS = 7  # the most in which valleys beat communities, as on flow cytometry
SAMPLE = 512
_PARTS = 32  # a neighbourhood holds one in this many of the sample


class Extent(NamedTuple):
    """How points fill space."""

    dimension: float
    distance: float  # the median radius of a neighbourhood

    @property
    def is_wide(self) -> bool:
        """Whether the points call for communities. FEW_DIMENSIONS columns or fewer never do."""
        return round(self.dimension, 6) > FEW_DIMENSIONS


def hash_sample(points: Stored, size: int = SAMPLE) -> Points:
    """Return the distinct points of lowest hash. The sample of samples is that of the whole."""
    return points[lowest_hashes(fingerprints(points), size)].astype(np.float64)


def extent_of(points: Stored) -> Extent:
    """Measure points. Their `hash_sample`, or any points that include it, give the same answer."""
    sample = hash_sample(points)
    if len(sample) < 2:
        return Extent(0.0, 0.0)
    tree = build_tree(sample)
    found = search_own(tree, max(len(sample) // _PARTS, 1))
    lengths = np.sqrt(found.squared_radius)
    steps = tree.points[found.indices[:, -1]] - tree.points
    directions = steps[lengths > 0] / lengths[lengths > 0, None]
    cosines = directions @ directions.T
    dimension = len(directions) ** 2 / max(float(np.square(cosines).sum()), 1.0)
    return Extent(dimension, float(np.median(lengths)))


def extent_of_rows(rows: Rows, metric: Metric) -> Extent:
    """Measure the points of some rows. Few columns cost nothing, and count as no extent."""
    if metric == "geo" or rows.shape[1] <= FEW_DIMENSIONS or len(rows) <= FEW_DIMENSIONS:
        return Extent(0.0, 0.0)
    hashes = row_fingerprints(rows, metric)
    return extent_of(embed(rows[lowest_hashes(hashes, SAMPLE)], metric))


def local_dimension(squares: Floats) -> float:
    """Estimate the dimension from squared distances to neighbours (Levina and Bickel 2004)."""
    if squares.shape[1] < 2:
        return 1.0
    logs = np.log(np.maximum(squares, np.finfo(float).tiny))
    return 2 / max(float(np.median(logs[:, -1] - logs[:, :-1].mean(axis=1))), 1e-3)
