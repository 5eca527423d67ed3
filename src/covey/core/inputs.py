"""What a user holds in Python, as a matrix of numbers.

A time counts in seconds, from 1970 if it is a date. What is missing, masked or NaT becomes NaN.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Rows
from covey.core.columns import column_names, longitude_first, swapped
from covey.core.errors import CoveyError


class NotNumbers(CoveyError, TypeError):
    """Values that are no numbers. scikit-learn expects a TypeError for some of these."""


Matrix = tuple[Rows, list[str]]
"""Rows, and a name for each column if the input has names."""


def read_rows(X: Any, metric: str | None = None, *, sparse: bool = False) -> Matrix:
    """Return X as a matrix, uncopied where it can be. `embed` checks the values later.

    A column of vectors gives several columns. Under the geo metric, named columns are put in the
    order latitude, longitude. With `sparse`, a SciPy sparse matrix is returned as CSR.
    """
    if hasattr(X, "tocsr"):
        if sparse and X.ndim == 2:
            return X.tocsr(), []
        raise NotNumbers("X is sparse, which is not supported here. Pass X.toarray().")
    rows, names = _of_frame(X) if column_names(X) else (as_numbers(X, "X"), [])
    if rows.shape == (0,):
        rows = rows.reshape(0, 0)
    if rows.ndim != 2:
        raise CoveyError(
            f"X must be 2-D, with a row for each point, but its shape is {rows.shape}. "
            "Reshape your data: X.reshape(-1, 1) is one column, and X.reshape(1, -1) one row."
        )
    if metric == "geo" and longitude_first(names):
        return swap_axes(rows, names)
    return rows, names


def swap_axes(rows: Rows, names: list[str]) -> Matrix:
    """Exchange the first two columns."""
    return rows[:, [1, 0, *range(2, rows.shape[1])]], swapped(names)


def check_filled(rows: Rows) -> None:
    """Refuse a matrix with nothing in it, in the words that scikit-learn uses."""
    if 0 in rows.shape:
        raise CoveyError(
            f"X has 0 {'feature' if rows.shape[0] else 'sample'}(s) (shape={rows.shape}) while a "
            "minimum of 1 is required. There is nothing to cluster."
        )


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """Return values of any shape as numbers. Vectors among them add an axis."""
    if isinstance(values, np.ma.MaskedArray):
        numbers = as_numbers(values.data, name)
        return np.where(values.mask, np.nan, numbers) if values.mask.any() else numbers
    if getattr(getattr(values, "dtype", None), "tz", None):  # pandas would make an object of each
        values = np.asarray(values, f"M8[{values.dtype.unit}]")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise CoveyError(f"The rows of {name} differ in length. Pad or drop some.") from error
    if array.dtype.kind in "fiu":
        return array
    if array.dtype.kind in "mM":
        return _seconds(array, name)
    if array.dtype.kind == "O" and array.size and array.ndim == 2:
        return np.column_stack([_of_objects(column, name) for column in array.T])
    if array.dtype.kind == "O" and array.size and array.ndim == 1:
        return _of_objects(array, name)
    if array.dtype.kind == "c":
        raise NotNumbers(f"Complex data not supported: split {name} into its two parts.")
    if array.dtype.kind == "V":
        raise NotNumbers(f"{name} holds records. Pass pandas.DataFrame({name}).")
    return _as_floats(array, name)


def _of_frame(frame: Any) -> Matrix:
    names = column_names(frame)
    if not hasattr(frame, "iloc"):
        return _of_columns(names, [frame[name] for name in names])
    if all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in set(frame.dtypes)):
        rows = np.asarray(frame)
    else:
        rows, names = _of_columns(names, [column for _, column in frame.items()])
    is_named = any(isinstance(name, str) for name in frame.columns)  # else they are positions
    return rows, names if is_named else []


def _of_columns(names: list[str], columns: list[Any]) -> Matrix:
    parts, titles = [], []
    for name, column in zip(names, columns, strict=True):
        parts.append(part := as_numbers(column, f'the column "{name}"'))
        titles += [name] if part.ndim == 1 else [f"{name}_{i}" for i in range(part.shape[1])]
    if len(parts) == 1 and parts[0].ndim > 1:
        return parts[0], titles
    return np.vstack([part.T for part in parts]).T, titles


def _of_objects(objects: NDArray[Any], name: str) -> NDArray[Any]:
    """Let Arrow find what one column of Python objects holds."""
    import pyarrow as pa

    try:
        cells = pa.array(objects, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # they are of several kinds
        return _as_floats(objects, name)
    if not pa.types.is_list(cells.type):
        plain = cells.to_numpy(zero_copy_only=False)
        return _as_floats(plain, name) if plain.dtype == object else as_numbers(plain, name)
    lengths = sorted(cells.value_lengths().drop_null().unique().to_pylist())
    if len(lengths) > 1:
        raise CoveyError(
            f"The vectors in {name} differ in length: some have {lengths[0]} values and some "
            f"{lengths[-1]}. Pad or drop some."
        )
    values = as_numbers(cells.flatten().to_numpy(zero_copy_only=False), name)
    vectors = values.reshape(len(cells) - cells.null_count, lengths[0], *values.shape[1:])
    if not cells.null_count:
        return vectors
    rows = np.full((len(cells), *vectors.shape[1:]), np.nan)
    rows[cells.is_valid().to_numpy(zero_copy_only=False)] = vectors
    return rows


def _as_floats(array: NDArray[Any], name: str) -> NDArray[Any]:
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumbers(
            f"Not all of {name} is numbers ({error}). Select or encode what to cluster."
        ) from None


def _seconds(times: NDArray[Any], name: str) -> NDArray[Any]:
    if times.dtype.kind == "m" and np.datetime_data(times.dtype)[0] in "YM":
        raise NotNumbers(f"Months and years vary in length. Give {name} in days or less.")
    # Whole seconds and the rest are taken apart, so that the unit does not change the rounding.
    whole = times.astype(f"{times.dtype.kind}8[s]")
    seconds: NDArray[Any] = whole.astype(np.int64) + (times - whole) / np.timedelta64(1, "s")
    return seconds
