"""The limits on lists of neighbours, which are checked before any search."""

from covey.core.errors import CoveyError
from covey.core.memory import free_bytes

MOST_NEIGHBORS = 2**15 - 1  # shared neighbours are counted in 16 bits
MOST_NARROW = 128  # up to this many, they are kept in 8
_ALWAYS_FREE = 1 << 26


def list_bytes(k: int) -> int:
    """Return the memory that one point's neighbours and their similarities take."""
    return k * (5 if k <= MOST_NARROW else 6)


def check_lists(n_points: int, n_neighbors: int) -> None:
    """Refuse lists that are too long, or too large for this machine."""
    k = min(n_neighbors, n_points - 1)
    if k > MOST_NEIGHBORS:
        raise CoveyError(f"n_neighbors must be at most {MOST_NEIGHBORS:,}, not {n_neighbors:,}.")
    needed = n_points * list_bytes(k)
    if needed > _ALWAYS_FREE and needed > (free := free_bytes()):
        raise CoveyError(
            f"n_neighbors={n_neighbors} needs {needed / 1e9:,.1f} GB for {n_points:,} points, but "
            f"{free / 1e9:,.1f} GB are free. Lower it, or use an engine."
        )
