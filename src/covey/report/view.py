"""Where rows go on a plane, and which part of the plane to show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Labels, Mask, Points, Rows
from covey.core.metrics import embed
from covey.core.params import Metric
from covey.core.scaling import Scaling
from covey.core.table import Totals
from covey.report.islands import Islands, principal_plane
from covey.report.plane import Plane, plane_of

Projection = Callable[[Rows, Labels], Floats]

_MOST_SKEWED = 5  # plain columns whose ranges differ more are taken to have different units
_FAITHFUL = 0.9  # a principal plane with this share of the variance hides little


class View(NamedTuple):
    project: Projection  # labelled rows to (n, 2) positions, across then up
    low: Floats
    high: Floats
    shape: float  # the height of the picture over its width
    titles: Sequence[str]  # of the axes; none if they measure nothing
    plane: Plane | None  # set if the positions are two of the columns

    @property
    def geo(self) -> bool:
        return self.plane is not None and self.plane.geo


def choose_view(
    sample: Floats,
    metric: Metric,
    names: Sequence[str],
    clusters: Callable[[], Totals] | None = None,
    scaling: Scaling | None = None,
    plane: Plane | None = None,
) -> View:
    """Return a view that holds the bulk of the sample, however far off a few rows are.

    `clusters` gives the totals of the scaled rows, and is called only if a view needs them.
    `plane` is the map that the columns make, if their names do not tell.
    """
    is_flat = metric == "cosine" and len(names) == 2
    plane = plane or plane_of(names, "euclidean" if is_flat else metric)
    if plane or len(names) == 1:
        project = _on_map(sample, plane) if plane else _on_line()
        titles = [names[i] for i in plane.columns] if plane else [names[0], "(spread at random)"]
        places = project(sample, np.zeros(len(sample), np.int32))
        bulk = places[_in_bulk(places)]
    else:
        project, titles, bulk = _flattened(
            sample, lambda rows: embed(scaling.apply(rows) if scaling else rows, metric), clusters
        )
    middle, size = (bulk.max(axis=0) + bulk.min(axis=0)) / 2, np.ptp(bulk, axis=0)
    unit = np.array([max(np.cos(np.radians(middle[1])), 0.05) if metric == "geo" else 1, 1])
    same_units = metric != "euclidean" or len(names) > 2 or size.max() <= _MOST_SKEWED * size.min()
    if same_units:
        size = np.maximum(size * unit, (size * unit).max() * np.array([0.5, 0.3])) / unit
    size = 1.06 * np.where(size > 1e-9 * np.abs(middle), size, 1e-3 * np.abs(middle) + 1e-3)
    shape = float(size[1] / (size[0] * unit[0])) if same_units else 0.7
    return View(project, middle - size / 2, middle + size / 2, shape, titles, plane)


def _in_bulk(places: Floats) -> Mask:
    low = np.quantile(places, 0.01, axis=0, method="higher" if len(places) > 20 else "lower")
    high = np.quantile(places, 0.99, axis=0, method="lower" if len(places) > 20 else "higher")
    slack = np.where(high > low, (high - low) / 2, np.inf)
    inside = np.asarray(((places >= low - slack) & (places <= high + slack)).all(axis=1))
    return inside if 2 * inside.sum() > len(places) else np.ones_like(inside)


def _on_map(sample: Floats, plane: Plane) -> Projection:
    if not plane.geo:
        return lambda rows, _: plane.places(rows)
    west = _western_edge(plane.places(sample)[:, 0])

    def project(rows: Rows, _: Labels) -> Floats:
        places = plane.places(rows)
        places[:, 0] = _east_of(west, places[:, 0])
        return places

    return project


def _on_line() -> Projection:
    spread = np.random.default_rng(0).random
    return lambda rows, _: np.column_stack([rows, spread(len(rows))])


def _east_of(west: float, longitudes: Floats) -> Floats:
    return np.asarray(longitudes - 360 * np.floor((longitudes - west) / 360))


def _western_edge(longitudes: Floats) -> float:
    """Cut the globe at the antimeridian, unless the rows are much closer with it cut elsewhere."""

    def width(west: float) -> float:
        return float(np.ptp(np.quantile(_east_of(west, longitudes), [0.02, 0.98])))

    return 0.0 if width(0) < 0.6 * width(-180) else -180.0


def _flattened(
    sample: Floats, points_of: Callable[[Rows], Points], clusters: Callable[[], Totals] | None
) -> tuple[Projection, list[str], Floats]:
    """Return a projection of many columns, the titles of its axes, and places that it must show."""
    points = points_of(sample)
    center, axes, shares = principal_plane(points)
    if clusters and points.shape[1] > 3 and shares.sum() < _FAITHFUL:
        totals = clusters()
        if np.count_nonzero(totals.sizes) > 1:
            layout = Islands(totals, points)
            return lambda rows, labels: layout.place(points_of(rows), labels), [], layout.corners
    titles = [f"principal component {i} ({s:.0%} of variance)" for i, s in enumerate(shares, 1)]
    places = (points - center) @ axes
    return lambda rows, _: points_of(rows) @ axes - center @ axes, titles, places[_in_bulk(places)]
