"""The convex outline of each cluster, and GeoJSON that holds them."""

import json
import math
from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, for_kernel
from covey.jit.decorators import inline, kernel


class Outlines:
    """Takes in labelled rows of two columns, and keeps only the corners of each cluster's hull.

    Geo rows become (longitude, latitude), with longitudes within 180° of their cluster's first.
    """

    def __init__(self, n_clusters: int, geo: bool) -> None:
        self._geo = geo
        self._anchors = np.full(n_clusters, np.nan)
        self._corners, self._labels = np.empty((0, 2)), np.empty(0, np.int32)

    def add(self, rows: Floats, labels: Labels) -> None:
        rows, labels = rows[labels >= 0], labels[labels >= 0]
        if self._geo:
            new = np.isnan(self._anchors[labels])
            self._anchors[labels[new]] = rows[new, 1] - 360 * (rows[new, 1] > 180)
            turns = np.round((rows[:, 1] - self._anchors[labels]) / 360)
            rows = np.column_stack([rows[:, 1] - 360 * turns, rows[:, 0]])
        places = np.concatenate([self._corners, rows])
        labels = np.concatenate([self._labels, labels])
        order = np.argsort(places[:, 0] + 1j * places[:, 1])
        order = order[np.argsort(labels[order], kind="stable")]
        places, labels = for_kernel(places[order], np.float64), labels[order]
        corners = np.empty(2 * len(places) + 1, np.int64)
        corners = corners[: _hulls(places, self._edges(labels), corners)]
        self._corners, self._labels = places[corners], labels[corners]

    def geometries(self) -> list[dict[str, Any] | None]:
        """Return a GeoJSON geometry for each cluster."""
        hulls = np.split(self._corners, self._edges(self._labels)[1:-1])[: len(self._anchors)]
        return [_geometry(_within_map(hull) if self._geo else [hull]) for hull in hulls]

    def _edges(self, labels: Labels) -> Indices:
        return np.searchsorted(labels, np.arange(len(self._anchors) + 1))


def write_geojson(file: IO[bytes], outlines: Outlines, rows: Iterable[dict[str, Any]]) -> None:
    """Write a feature for each cluster, with its row of the cluster table as properties."""
    features = [
        {
            "type": "Feature",
            "geometry": geometry,
            "properties": {k: _plain(v) for k, v in row.items()},
        }
        for geometry, row in zip(outlines.geometries(), rows, strict=True)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    file.write(json.dumps(collection, ensure_ascii=False, allow_nan=False).encode() + b"\n")


def _plain(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int) and abs(value) <= 2**53:  # most readers would round a longer id
        return value
    return None if value is None else str(value)


def _within_map(hull: Floats) -> list[Floats]:
    """Cut a hull at the antimeridian, as GeoJSON requires."""
    if not len(hull) or np.abs(hull[:, 0]).max() <= 180:
        return [hull]
    hull = hull + np.array([360.0 * (hull[:, 0].min() < -180), 0])
    halves = [_clipped(hull, 1), _clipped(hull, -1) - np.array([360.0, 0])]
    return [half for half in halves if len(half) >= min(len(hull), 3)]


def _clipped(hull: Floats, side: int) -> Floats:
    """Return the part of a hull that is west (side 1) or east (side -1) of longitude 180."""
    kept = []
    for start, end in zip(hull, np.roll(hull, -1, axis=0), strict=True):
        if side * (start[0] - 180) <= 0:
            kept.append((start[0], start[1]))
        if (start[0] - 180) * (end[0] - 180) < 0:
            (west, low), (east, high) = sorted([tuple(start), tuple(end)])
            kept.append((180.0, low + (high - low) * (180 - west) / (east - west)))
    return np.array(list(dict.fromkeys(kept))).reshape(-1, 2)


def _geometry(parts: list[Floats]) -> dict[str, Any] | None:
    corners = [part.tolist() for part in parts if len(part)]
    if not corners:
        return None
    if len(corners[0]) == 1:
        kind, shapes = "Point", [part[0] for part in corners]
    elif len(corners[0]) == 2:
        kind, shapes = "LineString", corners
    else:
        kind, shapes = "Polygon", [[[*part, part[0]]] for part in corners]
    if len(shapes) > 1:
        return {"type": f"Multi{kind}", "coordinates": shapes}
    return {"type": kind, "coordinates": shapes[0]}


@kernel
def _hulls(places: Floats, edges: Indices, corners: Indices) -> int:
    """Andrew's monotone chain on each run of sorted places. Corners go anticlockwise."""
    count = 0
    for label in range(len(edges) - 1):
        first, last = edges[label], edges[label + 1] - 1
        if last < first:
            continue
        if places[first, 0] == places[last, 0] and places[first, 1] == places[last, 1]:
            corners[count] = first
            count += 1
        else:
            count = _chain(places, first, last, 1, corners, count)
            count = _chain(places, last, first, -1, corners, count)
    return count


@inline
def _chain(places: Floats, start: int, end: int, step: int, corners: Indices, floor: int) -> int:
    count = floor
    for place in range(start, end + step, step):
        while (
            count >= floor + 2 and _turn(places, corners[count - 2], corners[count - 1], place) <= 0
        ):
            count -= 1
        corners[count] = place
        count += 1
    return count - 1  # the last corner starts the other chain


@inline
def _turn(places: Floats, first: int, second: int, third: int) -> float:
    x, y = places[first, 0], places[first, 1]
    return float(
        (places[second, 0] - x) * (places[third, 1] - y)
        - (places[second, 1] - y) * (places[third, 0] - x)
    )
