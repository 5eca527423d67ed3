"""How many rows the command holds in memory."""

import math

from covey.cli.methods import Params
from covey.core.memory import free_bytes
from covey.hierarchy.constants import MOST_NEIGHBORS
from covey.neighbors.limits import list_bytes
from covey.snn.params import SNNParams

STREAMING_BYTES = 256 << 20
"""CFPlus reads larger coordinates again for each pass."""


def most_rows_held(params: Params, n_columns: int, needs_all: bool) -> int:
    """Return the most rows to hold: few if they can be streamed, else as many as fit."""
    if isinstance(params, SNNParams):
        free = free_bytes()
        k = MOST_NEIGHBORS if params.n_neighbors == "auto" else params.n_neighbors
        k = min(k, math.isqrt(free // 6))  # a point has fewer neighbours than there are rows
        return free // (24 * n_columns + list_bytes(k) + 80)
    if needs_all:
        return free_bytes() // (24 * n_columns + 48)
    return STREAMING_BYTES // (8 * n_columns)
