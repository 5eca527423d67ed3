"""Names for the kinds of array that pass between modules."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Scalar = TypeVar("Scalar", bound=np.generic)
Table = TypeVar("Table", bound=tuple[Any, ...])

Rows = NDArray[Any]
"""The user's rows, (n, columns): any numeric dtype, any layout, never written to."""

Points = NDArray[np.float64]
"""Rows in Euclidean space, (n, dimensions): C-contiguous and writable, as kernels take them."""

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Labels = NDArray[np.int32]
Mask = NDArray[np.bool_]


def for_kernel(array: ArrayLike, dtype: type[Scalar]) -> NDArray[Scalar]:
    """Return the array in the one form that kernels are compiled for, copied only if it must be."""
    converted = np.asarray(array, dtype, "C")
    return converted if converted.flags.carray else converted.copy()


def concatenated(tables: Sequence[Table]) -> Table:
    """Return named tuples of arrays, of which there is at least one, end to end."""
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def regrouped(batches: Iterable[Rows], size: int) -> Iterator[Rows]:
    """Yield the same rows `size` at a time, and then the rest."""
    held: list[Rows] = []
    missing = size
    for rows in batches:
        while len(rows) >= missing:
            yield np.concatenate([*held, rows[:missing]]) if held else rows[:missing]
            rows, held, missing = rows[missing:], [], size
        if len(rows):
            held.append(rows)
            missing -= len(rows)
    if held:
        yield np.concatenate(held)


def distinct_values(*arrays: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return the values that occur, rising. `np.unique` hashes, which is tens of times slower."""
    values = np.sort(np.concatenate(arrays, axis=None))
    is_first = np.ones(len(values), np.bool_)
    is_first[1:] = values[1:] != values[:-1]
    return values[is_first]


def is_among(values: Indices, rising: Indices) -> Mask:
    """Return which of the values occur in a sorted array."""
    if not len(rising):
        return np.zeros(values.shape, np.bool_)
    return np.equal(rising.take(np.searchsorted(rising, values), mode="clip"), values)


def aligned_empty(shape: tuple[int, ...], dtype: type[Scalar]) -> NDArray[Scalar]:
    """Return an array that starts on a cache line, so that no whole vector straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + 64, dtype)
    start = -spare.__array_interface__["data"][0] % 64 // spare.itemsize
    return spare[start : start + size].reshape(shape)


def aligned_zeros(shape: tuple[int, ...], dtype: type[Scalar]) -> NDArray[Scalar]:
    """Like `aligned_empty`, but zeroed."""
    zeros = aligned_empty(shape, dtype)
    zeros.fill(0)
    return zeros
