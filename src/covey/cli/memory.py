"""How many rows the command holds in memory."""

import math

import psutil

from covey.cli.methods import Params
from covey.core.errors import CoveyError
from covey.snn.params import SNNParams

STREAMING_BYTES = 256 << 20
"""CFPlus reads larger coordinates again for each pass."""

_USUAL_NEIGHBORS = 32
_MOST_SPILLED_NEIGHBORS = 1000


def most_rows_held(params: Params, n_columns: int, needs_all: bool) -> int:
    """Return the most rows to hold: few if they can be streamed, else as many as fit."""
    free = psutil.virtual_memory().available
    if isinstance(params, SNNParams):
        neighbors = _USUAL_NEIGHBORS if params.n_neighbors == "auto" else params.n_neighbors
        neighbors = min(neighbors, math.isqrt(free // 5))  # a point has fewer than there are rows
        return int(free // (24 * n_columns + 5 * neighbors + 80))
    return int(free // (24 * n_columns + 48) if needs_all else STREAMING_BYTES // (8 * n_columns))


def check_neighbors(params: Params, n_rows: int) -> None:
    """Refuse lists of neighbours that are too long to work on outside memory."""
    if isinstance(params, SNNParams) and params.n_neighbors != "auto":
        neighbors = min(params.n_neighbors, n_rows - 1)
        if neighbors > _MOST_SPILLED_NEIGHBORS:
            raise CoveyError(
                f"--n-neighbors {params.n_neighbors} needs {5 * neighbors * n_rows / 1e9:,.1f} GB "
                f"for {n_rows:,} rows. Outside memory the limit is {_MOST_SPILLED_NEIGHBORS:,}."
            )
