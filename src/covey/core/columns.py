"""What column names say about latitude and longitude."""

import re
from collections.abc import Sequence
from typing import Literal

from covey.core.errors import CoveyError

Axis = Literal["lat", "lon"]

_WORDS: dict[Axis, set[str]] = {
    "lat": {"lat", "latitude"},
    "lon": {"lon", "lng", "long", "longitude"},
}


def axis_of(name: str) -> Axis | None:
    """Return the axis that a name such as "pickup_lat" or "Longitude" spells out, if any."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    axes = [axis for axis, spellings in _WORDS.items() if words & spellings]
    return axes[0] if len(axes) == 1 else None


def check_axis_order(names: Sequence[str]) -> None:
    """Refuse a pair of geo columns whose names say that longitude comes first."""
    if len(names) == 2 and (axis_of(names[0]) == "lon" or axis_of(names[1]) == "lat"):
        raise CoveyError(
            f'metric="geo" takes latitude then longitude, but the columns are {list(names)}. '
            f"Select them as {list(names[::-1])}."
        )
