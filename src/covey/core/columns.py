"""What column names say about latitude and longitude."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from covey.core.errors import CoveyError

Axis = Literal["lat", "lon"]

_WORDS: dict[Axis, set[str]] = {
    "lat": {"lat", "latitude", "latitud", "latitudine"},
    "lon": {"lon", "lng", "long", "longitude", "longitud", "longitudine"},
}
_STEMS: dict[Axis, str] = {
    "lat": r"latitud(?:ine|e)?|lat|y(?=wgs84)|(?<=wgs84)y",
    "lon": r"longitud(?:ine|e)?|long|lon|lng|x(?=wgs84)|(?<=wgs84)x",
}


def column_names(frame: Any) -> list[str]:
    """Return the names of a pandas, Polars or Arrow table's columns; none for an array."""
    names = getattr(frame, "column_names", None) or getattr(frame, "columns", ())
    return [str(name) for name in names]


def words_of(name: str) -> list[str]:
    """Split a name such as "pickupLat" or "CODE_UIC" into lower-case words."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def axis_of(name: str) -> Axis | None:
    """Return the axis that a name such as "pickup_lat" or "Longitude" spells out, if any."""
    axes = [axis for axis, spellings in _WORDS.items() if spellings.intersection(words_of(name))]
    return axes[0] if len(axes) == 1 else None


def geo_pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    """Return the (latitude, longitude) pairs among the names, such as "reclat" and "reclong".

    The names of a pair differ only in their axis, or are the only two that spell one out. A plain
    "lat" and "lon" hide all other pairs.
    """
    latitudes, longitudes = _by_stem(names, "lat"), _by_stem(names, "lon")
    stems = [stem for stem in latitudes if stem in longitudes]
    pairs = [(latitudes[stem], longitudes[stem]) for stem in (["*"] if "*" in stems else stems)]
    spelled = [[name for name in names if axis_of(name) == axis] for axis in _WORDS]
    if not pairs and len(spelled[0]) == len(spelled[1]) == 1:
        return [(spelled[0][0], spelled[1][0])]
    return pairs


def _by_stem(names: Sequence[str], axis: Axis) -> dict[str, str]:
    """Return the names that mention the axis, each under what is left without the mention."""
    letters = {re.sub(r"[\W_]", "", name.casefold()): name for name in reversed(names)}
    return {
        key[: found.start()] + "*" + key[found.end() :]: name
        for key, name in reversed(letters.items())
        for found in re.finditer(_STEMS[axis], key)
    }


def longitude_first(names: Sequence[str]) -> bool:
    """Whether the names of the first two geo columns say that longitude comes first, as x, y do."""
    if len(names) < 2:
        return False
    first, second = pair = names[:2]
    axes = axis_of(first), axis_of(second)
    if axes[0] and axes[0] == axes[1]:
        raise CoveyError(
            f'metric="geo" takes a latitude and a longitude, but "{first}" and "{second}" name the '
            "same axis. Select or rename the columns."
        )
    if any(axes):
        return axes[0] == "lon" or axes[1] == "lat"
    if pairs := geo_pairs(pair):
        return pairs[0] == (second, first)
    letters = [re.sub(r"[\W_]", "", name.casefold()) for name in pair]
    return {both for both in zip(*letters, strict=False) if len(set(both)) > 1} == {("x", "y")}


def in_axis_order(names: Sequence[str]) -> list[str]:
    """Return the names of geo columns with latitude first."""
    return swapped(names) if longitude_first(names) else list(names)


def swapped(names: Sequence[str]) -> list[str]:
    """Return the names with the first two exchanged."""
    return [*names[1::-1], *names[2:]]
