"""Where rows go on a plane, and which part of the plane to show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Mask, Rows
from covey.core.metrics import embed
from covey.core.params import Metric

Projection = Callable[[Rows], Floats]

_MOST_SKEWED = 5  # plain columns whose ranges differ more are taken to have different units


class View(NamedTuple):
    project: Projection  # rows to (n, 2) positions, across then up
    low: Floats
    high: Floats
    shape: float  # the height of the picture over its width
    titles: Sequence[str]
    geo: bool


def choose_view(sample: Floats, metric: Metric, names: Sequence[str]) -> View:
    """Return a view that holds the bulk of the sample, however far off a few rows are."""
    project, titles = _projection(sample, metric, names)
    places = project(sample)
    bulk = places[_in_bulk(places)]
    middle, size = (bulk.max(axis=0) + bulk.min(axis=0)) / 2, np.ptp(bulk, axis=0)
    unit = np.array([max(np.cos(np.radians(middle[1])), 0.05) if metric == "geo" else 1, 1])
    same_units = metric != "euclidean" or len(names) > 2 or size.max() <= _MOST_SKEWED * size.min()
    if same_units:
        size = np.maximum(size * unit, (size * unit).max() * np.array([0.5, 0.3])) / unit
    size = 1.06 * np.where(size > 1e-9 * np.abs(middle), size, 1e-3 * np.abs(middle) + 1e-3)
    shape = float(size[1] / (size[0] * unit[0])) if same_units else 0.7
    return View(project, middle - size / 2, middle + size / 2, shape, titles, metric == "geo")


def _in_bulk(places: Floats) -> Mask:
    low = np.quantile(places, 0.01, axis=0, method="higher" if len(places) > 20 else "lower")
    high = np.quantile(places, 0.99, axis=0, method="lower" if len(places) > 20 else "higher")
    slack = np.where(high > low, (high - low) / 2, np.inf)
    inside = np.asarray(((places >= low - slack) & (places <= high + slack)).all(axis=1))
    return inside if 2 * inside.sum() > len(places) else np.ones_like(inside)


def _projection(
    sample: Floats, metric: Metric, names: Sequence[str]
) -> tuple[Projection, Sequence[str]]:
    if metric == "geo":
        west = _western_edge(sample[:, 1])
        return lambda rows: np.column_stack([_east_of(west, rows[:, 1]), rows[:, 0]]), names[::-1]
    if len(names) == 1:
        spread = np.random.default_rng(0).random
        return lambda rows: np.column_stack([rows, spread(len(rows))]), [
            names[0],
            "(spread at random)",
        ]
    if len(names) == 2:
        return lambda rows: np.asarray(rows, np.float64), names
    return _principal_plane(embed(sample, metric), metric)


def _east_of(west: float, longitudes: Floats) -> Floats:
    return np.asarray(longitudes - 360 * np.floor((longitudes - west) / 360))


def _western_edge(longitudes: Floats) -> float:
    """Cut the globe at the antimeridian, unless the rows are much closer with it cut elsewhere."""

    def width(west: float) -> float:
        return float(np.ptp(np.quantile(_east_of(west, longitudes), [0.02, 0.98])))

    return 0.0 if width(0) < 0.6 * width(-180) else -180.0


def _principal_plane(points: Floats, metric: Metric) -> tuple[Projection, list[str]]:
    reach = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    bulk = points[reach <= 3 * np.quantile(reach, 0.95)]
    center = bulk.mean(axis=0)
    offsets = bulk - center
    # A few rounds of subspace iteration cost far less than a full SVD of many columns.
    basis = np.random.default_rng(0).normal(size=(len(center), min(len(center), 12)))
    for _ in range(4):
        basis = np.linalg.qr(offsets.T @ (offsets @ basis))[0]
    reduced = offsets @ basis
    variances, turn = np.linalg.eigh(reduced.T @ reduced)
    axes = basis @ turn[:, :-3:-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    shares = variances[:-3:-1] / max(np.square(offsets).sum(), 1e-300)
    titles = [
        f"principal component {i} ({abs(s):.0%} of variance)" for i, s in enumerate(shares, 1)
    ]
    return lambda rows: embed(rows, metric) @ axes - center @ axes, titles
