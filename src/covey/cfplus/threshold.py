"""The automatic threshold."""

import numpy as np

from covey.cfplus.entries import Entries
from covey.cfplus.params import CFPlusParams
from covey.core.metrics import from_chord


def choose_threshold(sample: Entries, n_rows: int, params: CFPlusParams) -> float:
    """Return a threshold, in the user's units for `n_rows` rows of which this is an even sample."""
    points = sample.means
    rank = min(max(int(np.sqrt(len(points)) / 4), 5), len(points) - 1)
    reaches = [
        np.sort(np.linalg.norm(points - point, axis=1))[rank]
        for point in points[:: len(points) // 64 + 1]
    ]
    return float(from_chord(np.median(reaches), params.metric)) or 1.0
