"""Which columns to cluster on, and under which metric."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from covey.cli.features import Features
from covey.cli.measures import measured_columns
from covey.cli.places import Choice, geometry_choice, plane_choice, scan_choice
from covey.core.columns import axis_of, geo_pairs, in_axis_order, longitude_first
from covey.core.errors import CoveyError
from covey.core.params import Metric
from covey.core.units import Distance
from covey.core.words import bare, listed
from covey.io.crs import WGS84
from covey.io.kinds import spells_numbers
from covey.io.source import Source
from covey.io.values import Values

_LEAST_EMBEDDING = 32  # shorter lists are coordinates or measurements; no common model makes them


def choose_columns(source: Source, options: Namespace, taken: Sequence[str | None]) -> Choice:
    """Return the columns that the flags name, or else the obvious ones that are not `taken`."""
    names = named_columns(source, options)
    metric: Metric | None = options.metric
    distances = [each for each in vars(options).values() if isinstance(each, Distance)]
    asks_metres = any(distance.in_metres for distance in distances)
    straight = metric in (None, "euclidean") and not options.lat
    if straight and (scan := scan_choice(source, names, asks_metres)):
        return scan
    if asks_metres and metric not in (None, "geo"):
        raise CoveyError(f"A distance with a unit is for geo. For {metric}, leave the unit out.")
    metric = "geo" if asks_metres else metric
    if place := place_choice(source, names, options, metric):
        return place
    if options.lat:
        return plain_features(source, names, metric or "geo", xy=(1, 0)), []
    if not names:
        features, notes = obvious_columns(source, metric, taken)
    else:
        features, notes = _given(source, names, metric, options, bool(distances))
    if metric or options.scale or not _are_embeddings(features):
        return features, notes
    what = f"{features.values.names[0]} holds embeddings"
    if distances:
        return features, [f"{what}, but with a threshold they need --metric cosine to go by angle."]
    note = f"{what}, so the metric is cosine (see --metric)."
    return Features(source, features.values, "cosine"), [note]


def place_choice(
    source: Source, names: list[str], options: Namespace, metric: Metric | None
) -> Choice | None:
    """Return the choice of a geometry, or of columns in a stated CRS, if the input has either."""
    if (names or metric != "cosine") and (geometry := geometry_choice(source, names, metric)):
        return geometry
    if options.crs or (source.crs and metric == "geo"):
        return plane_choice(source, names, options, metric)
    return None


def plain_features(
    source: Source, names: list[str], metric: Metric, xy: tuple[int, int] | None = None
) -> Features:
    """Return columns that are read as they are. `xy` is given for latitude and longitude."""
    values = Values(source, names, never_grouped=metric == "geo")
    if metric == "geo" or (len(names) == 2 and geo_pairs(names) and not xy):
        xy = (0, 1) if metric != "geo" and longitude_first(names) else (1, 0)
    if xy:
        return Features(source, values, metric, crs=WGS84, xy=xy)
    y_first = list(map(bare, names[:2])) == ["y", "x"]
    is_plane = values.n_columns == 2 or list(map(bare, names)) == [*"xyz"]
    return Features(
        source, values, metric, xy=((1, 0) if y_first else (0, 1)) if is_plane else None
    )


def obvious_columns(
    source: Source, metric: Metric | None, taken: Sequence[str | None] = ()
) -> Choice:
    free = [name for name in source.names if name not in taken]
    if metric != "cosine" and (pair := _geo_pair(source, free)):
        return plain_features(source, list(pair), metric or "geo"), []
    if metric == "geo":
        raise CoveyError(
            f"No columns of {source.name} are named like latitude and longitude, which distances "
            f"in metres need. Give --lat and --lon from {listed(source.names, 12)}; or --crs for "
            "projected columns; or --columns x,y,z for a scan."
        )
    names, notes = measured_columns(source, free)
    return plain_features(source, names, metric or "euclidean"), notes


def listed_names(source: Source, lists: Sequence[str]) -> list[str]:
    """Return the names in the values of a flag such as --columns. One may have a comma itself."""
    return [
        name for each in lists for name in ([each] if each in source.names else each.split(","))
    ]


def named_columns(source: Source, options: Namespace) -> list[str]:
    """Return the columns that --columns, or --lat and --lon, name."""
    if bool(options.lat) != bool(options.lon) or (options.lat and options.columns):
        raise CoveyError("Give both --lat and --lon, or else --columns.")
    if options.lat:
        names = [source.find(options.lat), source.find(options.lon)]
        if axis_of(names[0]) == "lon" or axis_of(names[1]) == "lat":
            raise CoveyError(f"--lat {names[0]} and --lon {names[1]} look swapped. Exchange them.")
    elif options.columns:
        names = list(map(source.find, listed_names(source, options.columns)))
    else:
        return []
    if len(set(names)) < len(names):
        raise CoveyError(f"A column is named twice among {listed(names)}.")
    return names


def _given(
    source: Source, names: list[str], metric: Metric | None, options: Namespace, has_distance: bool
) -> Choice:
    """Return the choice for --columns, which is geo if the names say so."""
    is_pair = len(names) == 2 and bool(geo_pairs(names))
    if is_pair and metric is None and has_distance:
        note = "The distance has no unit, so it is in degrees. For metres, write 100m."
        return plain_features(source, names, "euclidean"), [note]
    if metric == "geo" and not options.metric and sorted(map(bare, names)) == ["x", "y"]:
        raise CoveyError(
            "Distances in metres need to know what x and y are. If degrees, give --lat y --lon x; "
            "if projected, give --crs; else give a threshold without a unit."
        )
    if metric == "geo" or (is_pair and metric is None):
        return plain_features(source, in_axis_order(names), "geo"), []
    return plain_features(source, names, metric or "euclidean"), []


def _are_embeddings(features: Features) -> bool:
    """Whether one column holds long vectors, signed or of length 1 as counts and pixels are not."""
    values = features.values
    if len(values.names) > 1 or values.n_columns < _LEAST_EMBEDDING:
        return False
    rows = values.matrix(features.source.head)
    rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
    signed = (rows < 0).any(axis=1) & (rows > 0).any(axis=1)
    return bool(np.all(signed | np.isclose(np.linalg.norm(rows, axis=1), 1, atol=0.01)))


def _geo_pair(source: Source, names: list[str]) -> tuple[str, str] | None:
    worded = {
        name
        for pair in geo_pairs(names)
        for name in pair
        if source.texts(name) and not spells_numbers(source, name)
    }
    pairs = geo_pairs([name for name in names if name not in worded])
    if len(pairs) > 1:
        ways = " or ".join(f'--lat "{lat}" --lon "{lon}"' for lat, lon in pairs[:3])
        raise CoveyError(f"{source.name} has several pairs of coordinates. Give {ways}.")
    return pairs[0] if pairs else None
