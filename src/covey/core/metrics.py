"""The metrics. Cosine and geo rows are put on a sphere here, so that every kernel is Euclidean.

Distances in the user's units (metres for geo, 1 - cos for cosine) are called distances; the
straight lines between points that kernels measure are called chords. Under a `Timed` metric
the last column is a time, which becomes one more straight dimension.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from covey.core.arrays import Floats, Mask, Points, Rows, for_kernel
from covey.core.errors import CoveyError
from covey.core.params import Metric, Timed, untimed
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_stream, spans

Result = TypeVar("Result")

EARTH_RADIUS = 6_371_008.8
LARGEST_VALUE = 1e150  # squared distances between larger values overflow
BLOCK_VALUES = 1 << 18


def dimensions(columns: int, metric: Metric) -> int:
    """Return how many dimensions the points of rows with this many columns have."""
    if isinstance(metric, Timed):
        if columns < 2 or (metric == "geo" and columns != 3):
            places = "latitude and longitude" if metric == "geo" else "the coordinates"
            raise CoveyError(
                f"window needs {places} and then a time, but there are {columns} columns."
            )
        return dimensions(columns - 1, untimed(metric)) + 1
    if metric == "geo" and columns != 2:
        raise CoveyError(
            f'metric="geo" takes two columns, latitude then longitude, but there are {columns}.'
        )
    return 3 if metric == "geo" else columns


def embed(rows: Rows, metric: Metric, first_row: int = 0) -> Points:
    """Return the rows as points, which may share their memory.

    Raises CoveyError for an unusable row, naming it as counted from `first_row`.
    """
    values, n_dimensions = for_kernel(rows, np.float64), dimensions(rows.shape[1], metric)
    if isinstance(metric, Timed):
        times = values[:, -1] * metric.speed
        points = np.column_stack([embed(values[:, :-1], untimed(metric), first_row), times])
        faults = _count_too_large(times)
    elif metric == "euclidean":
        points, faults = values, _count_too_large(values.reshape(-1))
    else:
        points = np.empty((len(values), n_dimensions))
        if metric == "geo":
            faults = _onto_earth(values.reshape(-1), points.reshape(-1))
        else:
            faults = _count_too_large(values.reshape(-1)) + _onto_unit_sphere(values, points)
    if faults:
        _refuse(values, metric, first_row)
    return points


def map_blocks(
    function: Callable[[Points, slice], Result],
    rows: Rows,
    metric: Metric,
    label: str | None = None,
    size: int | None = None,
) -> Iterable[Result]:
    """Yield `function(points, span)` for each block of rows, in order, on all threads.

    Only a block at a time is embedded, so memory does not grow with the rows.
    """
    blocks = spans(len(rows), size or max(BLOCK_VALUES // rows.shape[1], 256))
    return parallel_stream(
        lambda span: function(embed(rows[span], metric, span.start), span), blocks, label
    )


def check_rows(rows: Rows, metric: Metric) -> None:
    """Raise CoveyError for the first unusable row, if there is one."""
    if rows.size <= BLOCK_VALUES:
        embed(rows, metric)
    else:
        deque(map_blocks(lambda points, span: None, rows, metric), 0)


def usable(rows: Rows, metric: Metric) -> Mask:
    """Return which rows `embed` accepts."""
    dimensions(rows.shape[1], metric)
    if isinstance(metric, Timed):
        has_time = np.abs(rows[:, -1] * np.float64(metric.speed)) <= LARGEST_VALUE
        return np.asarray(usable(rows[:, :-1], untimed(metric)) & has_time)
    values = for_kernel(rows, np.float64)
    fine = np.empty(len(values), np.bool_)
    _mark_usable(values, metric == "geo", metric == "cosine", fine)
    return fine


def unembed(points: Points, metric: Metric) -> Floats:
    """Return points, such as centres that lie inside the sphere, in the user's coordinates."""
    if isinstance(metric, Timed):
        places = unembed(points[:, :-1], untimed(metric))
        return np.column_stack([places, points[:, -1] / metric.speed])
    if metric == "geo":
        x, y, z = points.T
        return np.column_stack(
            [np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))]
        )
    return onto_surface(points, metric)


def onto_surface(points: Points, metric: Metric) -> Points:
    """Return means of points, moved out to the sphere that the points lie on, if they do."""
    if metric == "euclidean":
        return points
    (radius, n_curved), moved = sphere_of(metric, points.shape[1]), points.copy()
    lengths = np.linalg.norm(points[:, :n_curved], axis=1, keepdims=True)
    moved[:, :n_curved] *= radius / np.where(lengths > 0, lengths, radius)
    return moved


def sphere_of(metric: Metric, n_dimensions: int) -> tuple[float, int]:
    """Return the radius of the sphere that points lie on, and how many dimensions span it."""
    if metric == "euclidean":
        return 0.0, 0
    return EARTH_RADIUS if metric == "geo" else 1.0, n_dimensions - isinstance(metric, Timed)


def spatial(values: Floats, metric: Metric) -> Floats:
    """Return rows or points without their time, if they have one."""
    return for_kernel(values[:, :-1], np.float64) if isinstance(metric, Timed) else values


def to_chord(distance: float, metric: Metric) -> float:
    """Convert a distance in the user's units to the length that kernels measure."""
    if metric == "geo":
        return 2 * EARTH_RADIUS * math.sin(min(distance / (2 * EARTH_RADIUS), math.pi / 2))
    return math.sqrt(2 * distance) if metric == "cosine" else float(distance)


def from_chord(chords: ArrayLike, metric: Metric) -> Floats:
    """Convert lengths that kernels measured to the user's units."""
    lengths = np.asarray(chords, np.float64)
    if metric == "geo":
        return np.asarray(2 * EARTH_RADIUS * np.arcsin(np.minimum(lengths / (2 * EARTH_RADIUS), 1)))
    return lengths * lengths / 2 if metric == "cosine" else lengths


def _refuse(values: Floats, metric: Metric, first_row: int) -> NoReturn:
    index = int(np.argmin(usable(values, metric)))
    row, name = values[index], f"Row {first_row + index}"
    if not np.isfinite(row).all():
        column = int(np.argmin(np.isfinite(row)))
        what = "NaN" if np.isnan(row[column]) else "infinity"
        raise CoveyError(f"{name} holds {what} in column {column}. Drop or fill such rows.")
    if metric == "geo" and not isinstance(metric, Timed):
        raise CoveyError(
            f"{name} is ({row[0]:g}, {row[1]:g}), but latitude runs from -90 to 90 and longitude "
            "from -180 to 360. Are the columns latitude then longitude, in degrees?"
        )
    if not row.any():
        raise CoveyError(f"{name} is all zeros, so it has no cosine distance. Drop such rows.")
    raise CoveyError(f"{name} holds a value beyond ±{LARGEST_VALUE:g}. Drop or rescale such rows.")


@inline
def _on_earth(latitude: float, longitude: float) -> bool:
    return (abs(latitude) <= 90) & (longitude >= -180) & (longitude <= 360)


@kernel
def _mark_usable(values: Floats, geo: bool, needs_direction: bool, fine: Mask) -> None:
    for row in range(len(values)):
        bounded, nonzero = True, False
        for column in range(values.shape[1]):
            bounded &= abs(values[row, column]) <= LARGEST_VALUE
            nonzero |= values[row, column] != 0
        if geo:
            bounded = _on_earth(values[row, 0], values[row, 1])
        fine[row] = bounded and (nonzero or not needs_direction)


@kernel
def _count_too_large(values: Floats) -> int:
    count = 0
    for index in range(len(values)):
        count += not abs(values[index]) <= LARGEST_VALUE  # NaN counts too
    return count


@kernel
def _onto_unit_sphere(values: Floats, points: Points) -> int:
    zero_rows = 0
    for row in range(len(values)):
        length = math.sqrt(_squared_length(values[row], 1.0))
        scale = 1.0
        if length < 1e-140:  # the squares underflowed
            scale = 2.0**600
            length = math.sqrt(_squared_length(values[row], scale))
        zero_rows += length == 0
        for column in range(values.shape[1]):
            points[row, column] = values[row, column] * scale / length
    return zero_rows


@inline
def _squared_length(vector: Floats, scale: float) -> float:
    # Four sums in a fixed order keep the adders busy and the result the same on every CPU.
    first = second = third = fourth = 0.0
    whole = len(vector) & ~3
    for index in range(0, whole, 4):
        first += (vector[index] * scale) ** 2
        second += (vector[index + 1] * scale) ** 2
        third += (vector[index + 2] * scale) ** 2
        fourth += (vector[index + 3] * scale) ** 2
    for index in range(whole, len(vector)):
        first += (vector[index] * scale) ** 2
    return (first + second) + (third + fourth)


@kernel
def _onto_earth(degrees: Floats, points: Floats) -> int:
    # Both arrays are flat, so that the strides are constants and this loop vectorises.
    faults = 0
    for row in range(len(degrees) // 2):
        latitude, longitude = degrees[2 * row], degrees[2 * row + 1]
        faults += not _on_earth(latitude, longitude)
        up, out = _sine_and_cosine(latitude)
        east, front = _sine_and_cosine(longitude)
        points[3 * row] = EARTH_RADIUS * out * front + 0.0  # adding zero turns -0.0 into 0.0
        points[3 * row + 1] = EARTH_RADIUS * out * east + 0.0
        points[3 * row + 2] = EARTH_RADIUS * up + 0.0
    return faults


@inline
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    """Taylor series around the nearest right angle.

    Unlike the C library's, this vectorises, is the same on every machine, and is exact at right
    angles, so that 180° and -180° are one place, and so is each pole.
    """
    quarters = np.floor(degrees / 90 + 0.5)
    angle = (degrees - 90 * quarters) * (math.pi / 180)
    square = angle * angle
    sine = cosine = 1.0
    for order in range(16, 0, -2):
        sine = 1 - sine * (square * (1 / (order * (order + 1))))
        cosine = 1 - cosine * (square * (1 / (order * (order - 1))))
    sine *= angle
    quadrant = quarters - 4 * np.floor(quarters / 4)
    if (quadrant == 1) | (quadrant == 3):
        sine, cosine = cosine, -sine
    return (-sine, -cosine) if quadrant >= 2 else (sine, cosine)
