"""How many rows the command holds in memory."""

import psutil

from covey.cli.methods import Params
from covey.snn.params import SNNParams

STREAMING_BYTES = 256 << 20
"""CFPlus reads larger coordinates again for each pass."""

_USUAL_NEIGHBORS = 32


def most_rows_held(params: Params, n_columns: int, needs_all: bool) -> int:
    """Return the most rows to hold: few if they can be streamed, else as many as fit."""
    if isinstance(params, SNNParams):
        neighbors = _USUAL_NEIGHBORS if params.n_neighbors == "auto" else params.n_neighbors
        return int(psutil.virtual_memory().available // (24 * n_columns + 5 * neighbors + 80))
    if needs_all:
        return int(psutil.virtual_memory().available // (24 * n_columns + 48))
    return STREAMING_BYTES // (8 * n_columns)
