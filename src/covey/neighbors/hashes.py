"""Hashes of points. They find copies, and pick samples that no order of the rows changes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from covey.core.arrays import Indices, Points, Rows, for_kernel
from covey.core.metrics import BLOCK_VALUES, map_blocks
from covey.core.params import Metric
from covey.jit.decorators import kernel
from covey.jit.lanes import bits_of
from covey.jit.threads import parallel_map, spans
from covey.neighbors.tree import INDEX_BITS, Stored

Fingerprints = NDArray[np.uint64]

HASHES = 1 << 32
_ODD = 0x2545_F491_4F6C_DD1D  # any large odd number mixes bits
_DIGIT = 11  # bits; the ends of so many runs stay in the cache


def fingerprints(points: Stored) -> Fingerprints:
    """Return 64 bits for each point, as if at random but the same for copies."""
    hashes = np.empty(len(points), np.int64)
    parallel_map(
        lambda span: write_hashes(for_kernel(points[span], np.float64), hashes[span]),
        spans(len(points), BLOCK_VALUES // points.shape[1] + 1),
    )
    return hashes.view(np.uint64)


def row_fingerprints(rows: Rows, metric: Metric, dtype: DTypeLike = np.float64) -> Fingerprints:
    """Return the fingerprints that the points of some rows have once they are kept as `dtype`."""
    hashes = np.empty(len(rows), np.int64)

    def write(points: Points, span: slice) -> None:
        write_hashes(for_kernel(points.astype(dtype, copy=False), np.float64), hashes[span])

    list(map_blocks(write, rows, metric, "Sampling"))
    return hashes.view(np.uint64)


def hashes_of(points: Stored) -> Indices:
    """Return the leading bits of each point's fingerprint, as a number below HASHES."""
    hashes = fingerprints(points)
    hashes >>= 32
    return hashes.view(np.int64)


def hash_order(hashes: NDArray[Any]) -> Indices:
    """Return the stable order of rising hash."""
    return lowest_runs(hashes, len(hashes))[0]


def lowest_hashes(hashes: NDArray[Any], size: int) -> Indices:
    """Return where the `size` lowest distinct hashes first occur, in rising order of hash."""
    order, starts = lowest_runs(hashes, size)
    return order[starts]


def lowest_runs(hashes: NDArray[Any], size: int) -> tuple[Indices, Indices]:
    """Return where the `size` lowest distinct hashes occur, rising, and where each run starts."""
    highest, taken = int(hashes.max(initial=0)), size + size // 8 + 64
    while True:
        last = highest * taken // len(hashes) if 2 * taken < len(hashes) else highest
        low = np.flatnonzero(hashes <= last)
        order, starts = np.empty((2, len(low)), np.int64)
        shift, values = max(last.bit_length() - 32, 0), for_kernel(hashes.view(np.int64), np.int64)
        keys = sorted_by_hash(values[low] >> shift << 32 | low)
        starts = starts[: _find_runs(keys, values, order, starts)]
        if len(starts) > size:
            return order[: starts[size]], starts[:size]
        if last == highest:
            return order, starts
        taken = max(2 * taken, 3 * taken * size // (2 * len(starts) + 1))


def sorted_by_hash(keys: Indices) -> Indices:
    """Return the keys in a stable order of their upper halves, unsigned. They are overwritten.

    This is a radix sort, as on some processors NumPy's sort takes five times as long.
    """
    spare = np.empty_like(keys)
    for shift in range(32, 64, _DIGIT):
        _sort_by_digit(keys, shift, np.zeros((1 << _DIGIT) + 1, np.int64), spare)
        keys, spare = spare, keys
    return keys


@kernel
def write_hashes(points: Points, hashes: Indices) -> None:
    for row in range(len(points)):
        mixed = 0
        for column in range(points.shape[1]):
            bits = bits_of(points[row, column] + 0.0)  # adding zero turns -0.0 into 0.0
            bits = (bits ^ (bits >> 32) ^ (column << 20)) * _ODD
            mixed += (bits ^ (bits >> 29)) * _ODD
        hashes[row] = mixed


@kernel
def _sort_by_digit(keys: Indices, shift: int, places: Indices, out: Indices) -> None:
    bits, mask = np.uint64(shift), np.uint64(len(places) - 2)
    for key in keys:
        places[(np.uint64(key) >> bits & mask) + np.uint64(1)] += 1
    for value in range(1, len(places)):
        places[value] += places[value - 1]
    for key in keys:
        digit = np.uint64(key) >> bits & mask
        out[np.uint64(places[digit])] = key
        places[digit] += 1


@kernel
def _find_runs(keys: Indices, hashes: Indices, order: Indices, starts: Indices) -> int:
    """Finish the order by insertion, as few hashes share their leading bits, and count the runs."""
    for place in range(len(keys)):
        order[place], starts[place] = keys[place] & INDEX_BITS, hashes[np.uint32(keys[place])]
    for place in range(1, len(keys)):
        while place and np.uint64(starts[place]) < np.uint64(starts[place - 1]):
            order[place], order[place - 1] = order[place - 1], order[place]
            starts[place], starts[place - 1] = starts[place - 1], starts[place]
            place -= 1
    count = previous = 0
    for place in range(len(keys)):
        value, starts[count] = starts[place], place
        count, previous = count + ((value != previous) | (place == 0)), value
    return count
