"""Lists of neighbours from a square matrix of distances. Ties go to the smaller row number."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Indices, Labels
from covey.core.errors import CoveyError
from covey.core.metrics import BLOCK_VALUES, LARGEST_VALUE
from covey.jit.threads import parallel_map, spans
from covey.neighbors.candidates import Found, new_found


def check_distances(matrix: Any) -> None:
    """Refuse a dense or CSR matrix that is not square, or holds what is no distance."""
    if matrix.shape[0] != matrix.shape[1]:
        raise CoveyError(
            f'metric="precomputed" takes a square matrix of distances, but X has shape '
            f"{matrix.shape}. Pass the distances between all rows, or use another metric."
        )
    is_dense = isinstance(matrix, np.ndarray)
    values = matrix if is_dense else matrix.data
    if values.size and not 0 <= float(values.min()) <= float(values.max()) <= LARGEST_VALUE:
        wide = values.astype(np.float64, copy=False)
        place = int(np.argmin((wide >= 0) & (wide <= LARGEST_VALUE)))
        row = place // len(matrix) if is_dense else matrix.indptr.searchsorted(place, "right") - 1
        _refuse(row, wide.flat[place])


def _refuse(row: int, value: float) -> NoReturn:
    if value < 0:
        raise CoveyError(
            f"Negative values in data: row {row} holds the distance {value:g}. If X holds "
            "similarities, convert them; if this is rounding, pass X.clip(0)."
        )
    what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
    raise CoveyError(f"Row {row} holds {what} as a distance. Replace it by a finite one.")


def first_at_zero(matrix: NDArray[Any]) -> Labels:
    """Return for each row of a dense matrix the first that is identical: no distance away."""
    firsts = np.arange(len(matrix), dtype=np.int32)
    for row in range(len(matrix)):
        other = int(matrix[row, : row + 1].argmin())
        if matrix[row, other] == 0:
            firsts[row] = firsts[other]
    return firsts


def dense_lists(matrix: NDArray[Any], among: Indices, k: int) -> Found:
    """Return the k nearest others among some rows, as positions in `among`."""
    found = new_found(len(among), min(k, len(among) - 1), with_squares=True)
    k = found.indices.shape[1]

    def list_some(span: slice) -> None:
        distances = matrix[np.ix_(among[span], among)].astype(np.float64)
        np.fill_diagonal(distances[:, span], np.inf)
        rows, columns = np.nonzero(distances <= np.partition(distances, k - 1)[:, k - 1 : k])
        found.put(
            np.arange(span.start, span.stop), _nearest(rows, columns, distances[rows, columns], k)
        )

    parallel_map(list_some, spans(len(among) if k else 0, BLOCK_VALUES // len(among) + 1))
    return found


def stored_neighbors(matrix: Any) -> int:
    """Return how many other rows the poorest row of a CSR matrix has a distance to."""
    return int(np.bincount(_entries(matrix)[0], minlength=matrix.shape[0]).min())


def sparse_lists(matrix: Any, k: int) -> Found:
    """Return the k nearest others among the stored entries of a CSR matrix, zeros included."""
    rows, columns, distances = _entries(matrix)
    counts, k = np.bincount(rows, minlength=matrix.shape[0]), min(k, matrix.shape[0] - 1)
    if counts.min() < k:
        raise CoveyError(
            f"Row {counts.argmin()} holds distances to {counts.min()} neighbours, too few for "
            f"n_neighbors={k}. Store more neighbours in each row, or lower n_neighbors."
        )
    return _nearest(rows, columns, distances, k) if k else new_found(len(counts), 0, True)


def _entries(matrix: Any) -> tuple[Indices, Indices, NDArray[Any]]:
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    others = entries.row != entries.col
    return entries.row[others], entries.col[others], entries.data[others].astype(np.float64)


def _nearest(rows: Indices, columns: Indices, distances: NDArray[Any], k: int) -> Found:
    """Keep the k nearest entries of each row, which has at least that many."""
    order = np.lexsort((columns, distances, rows))
    taken = order[np.flatnonzero(np.diff(rows[order], prepend=-1))[:, None] + np.arange(k)]
    squares = distances[taken] ** 2
    return Found(columns[taken].astype(np.int32), squares[:, -1].copy(), squares)
