"""Coordinates from distances, by landmark scaling (de Silva and Tenenbaum 2004)."""

from collections.abc import Callable

import numpy as np

from covey.core.arrays import Floats, Indices, Points
from covey.jit.threads import spans
from covey.neighbors.dimension import SAMPLE, extent_of

AXES = 15

Squares = Callable[[Indices, Indices], Floats]
"""Gives the squared distances from some points to some others."""


def place_points(squares: Squares, order: Indices) -> tuple[Points, float]:
    """Return a few coordinates for each point, and the dimension that the points fill.

    The landmarks come first in `order`. Points of few dimensions keep their distances exactly.
    """
    landmarks = order[:SAMPLE]
    among = squares(landmarks, landmarks)
    among = (among + among.T) / 2
    centered = among - among.mean(axis=0) - among.mean(axis=1, keepdims=True) + among.mean()
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(centered / -2))
    real = values > max(values[0], 0) * 1e-10
    if not real.any():
        return np.zeros((len(order), 1)), 0.0
    roots, vectors = np.sqrt(values[real]), vectors[:, real]
    axes, everyone = (vectors / roots)[:, :AXES] / -2, np.arange(len(order))
    places = [
        (squares(everyone[span], landmarks) - among.mean(axis=0)) @ axes
        for span in spans(len(order), 2048)
    ]
    return np.concatenate(places), extent_of(vectors * roots).dimension
