"""Distances and durations that are written with a unit, and the metric that they imply."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from covey.core.columns import geo_pairs
from covey.core.errors import CoveyError
from covey.core.params import Metric
from covey.core.words import bare

METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}
SECONDS = {"ms": 0.001, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0, "w": 604800.0}
DISTANCES = ("threshold", "max_radius")
"""The parameters that take a unit of length."""


class Distance(NamedTuple):
    value: float
    in_metres: bool  # whether it was given with a unit


class Seconds(float):
    """A duration that was given with a unit."""


def read_distance(text: str, name: str = "The distance") -> Distance:
    return Distance(*_read(text, METRES, f"{name} must be a number or a length such as 100m"))


def read_duration(text: str, name: str = "The duration") -> float:
    rule = f"{name} must be in seconds, or a time such as 30min or 1d"
    value, has_unit = _read(text, SECONDS, rule)
    return Seconds(value) if has_unit else value


def _read(text: str, units: Mapping[str, float], rule: str) -> tuple[float, bool]:
    number, unit = re.split(rf"\s*({'|'.join(units)})?$", text.strip().lower(), maxsplit=1)[:2]
    try:
        return float(number) * units.get(unit, 1), bool(unit)
    except ValueError:
        raise CoveyError(f"{rule}, not {text!r}. The units are {', '.join(units)}.") from None


def asks_metres(given: Mapping[str, Any]) -> bool:
    """Whether a distance among these parameters has a unit."""
    return any(
        isinstance(text := given.get(name), str)
        and text != "auto"
        and read_distance(text, name).in_metres
        for name in DISTANCES
    )


def implied_metric(given: Mapping[str, Any], n_columns: int, names: Sequence[str] = ()) -> Metric:
    """Return the metric of parameters as the user gave them, for rows with these columns.

    A unit means geo, except that three plain columns are a scan, where lengths are straight.
    """
    metric = cast(Metric, given.get("metric", "euclidean"))
    if metric != "euclidean" or not asks_metres(given):
        return metric
    n_axes = n_columns - (given.get("window") is not None)
    if n_axes == 3 and not geo_pairs(names):
        return metric
    if n_axes != 2:
        raise CoveyError(
            "A distance with a unit needs latitude and longitude alone, or a scan's x, y and z, "
            f"but there are {n_axes} columns of coordinates. Select them, or leave the unit out."
        )
    if sorted(map(bare, names[:2])) == ["x", "y"]:
        raise CoveyError(
            'Distances in metres need to know what x and y are. If degrees, add metric="geo"; '
            "else leave the unit out."
        )
    return "geo"
