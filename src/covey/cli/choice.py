"""Which columns to cluster on, and under which metric."""

import re
from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.cli.flags.methods import Distance
from covey.core.arrays import Floats
from covey.core.columns import axis_of, check_axis_order, geo_pairs, words_of
from covey.core.errors import CoveyError
from covey.core.params import Metric
from covey.core.words import listed
from covey.io.kinds import holds_numbers, holds_vectors, spells_numbers
from covey.io.source import Source
from covey.io.values import Values

_ID_WORDS = {"id", "ids", "uid", "uuid", "objectid", "fid", "gid", "rowid", "geonameid", "unnamed"}
_ID_ENDINGS = {"key", "code", "no", "nr", "number", "zip", "zipcode", "postcode", "fips"}
_ID_NAMES = {"index", "idx", "row", "indexlevel"}
_LABEL_WORDS = {"label", "labels", "class", "cluster", "target", "truth", "category", "prediction"}
_LABEL_NAMES = {"group", "type", "species", "digit", "classes", "ytrue", "ypred"}


class Choice(NamedTuple):
    names: list[str]
    metric: Metric
    notes: list[str]


def choose_columns(source: Source, options: Namespace, taken: Sequence[str]) -> Choice:
    """Return the columns that the flags name, or else the obvious ones that are not `taken`."""
    metric = _asked_metric(options)
    if names := named_columns(source, options):
        return Choice(names, metric or "geo", []) if options.lat else _given(names, metric, options)
    return obvious_columns(source, metric, taken)


def obvious_columns(source: Source, metric: Metric | None, taken: Sequence[str] = ()) -> Choice:
    free = [name for name in source.names if name not in taken]
    if pair := _geo_pair(source, free):
        return Choice(list(pair), metric or "geo", [])
    if metric == "geo":
        raise CoveyError(
            f"No columns of {source.name} are named like latitude and longitude, which distances "
            f"in metres need. Give --lat and --lon from {listed(source.names, 12)}."
        )
    names, notes = _obvious(source, free)
    return Choice(names, metric or "euclidean", notes)


def _asked_metric(options: Namespace) -> Metric | None:
    metric: Metric | None = options.metric
    if not (isinstance(options.threshold, Distance) and options.threshold.in_metres):
        return metric
    if metric not in (None, "geo"):
        raise CoveyError(f"A threshold with a unit is for geo. For {metric}, leave the unit out.")
    return "geo"


def named_columns(source: Source, options: Namespace) -> list[str]:
    """Return the columns that --columns, or --lat and --lon, name."""
    if bool(options.lat) != bool(options.lon) or (options.lat and options.columns):
        raise CoveyError("Give both --lat and --lon, or else --columns.")
    if options.lat:
        names = [source.find(options.lat), source.find(options.lon)]
        if axis_of(names[0]) == "lon" or axis_of(names[1]) == "lat":
            raise CoveyError(f"--lat {names[0]} and --lon {names[1]} look swapped. Exchange them.")
    elif options.columns:
        whole = options.columns in source.names
        names = [
            source.find(name)
            for name in ([options.columns] if whole else options.columns.split(","))
        ]
    else:
        return []
    if len(set(names)) < len(names):
        raise CoveyError(f"A column is named twice among {listed(names)}.")
    return names


def _given(names: list[str], metric: Metric | None, options: Namespace) -> Choice:
    """Return the choice for --columns, which is geo if the names say so."""
    pairs = geo_pairs(names) if len(names) == 2 else []
    if pairs and metric is None and isinstance(options.threshold, Distance):
        note = "The threshold has no unit, so distances are in degrees. For metres, write 100m."
        return Choice(names, "euclidean", [note])
    if pairs and metric in (None, "geo"):
        return Choice(list(pairs[0]), "geo", [])
    if metric == "geo":
        check_axis_order(names)
        if [name.lower() for name in names] == ["x", "y"]:
            raise CoveyError(
                "Distances in metres need latitude and longitude: give --lat y --lon x. If x and y "
                "are not degrees, give a threshold without a unit."
            )
    return Choice(names, metric or "euclidean", [])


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


def _obvious(source: Source, free: list[str]) -> tuple[list[str], list[str]]:
    """Return a lone column of vectors, or else the numeric columns that measure something."""
    vectors = [name for name in free if holds_vectors(source, name) and not _reason_by_name(name)]
    if len(vectors) > 1:
        raise CoveyError(f"{source.name} has lists in {listed(vectors)}. Pick one with --columns.")
    if vectors:
        return vectors, []
    numeric = [name for name in free if holds_numbers(source, name)]
    left_out = _unfit(source, numeric)
    names = [name for name in numeric if name not in left_out]
    if len(names) < 2 and (
        united := [name for name in free if name not in numeric and _has_units(source, name)]
    ):
        raise CoveyError(
            f'The column "{united[0]}" holds cells such as "{source.texts(united[0])[0]}". Remove '
            "the units, or name the columns to cluster with --columns."
        )
    others = listed([f"{name} ({reason})" for name, reason in left_out.items()])
    if not names:
        besides = f" besides {others}" if others else ""
        raise CoveyError(
            f"{source.name} has no numeric column to cluster{besides}. "
            f"Its columns are {listed(source.names, 12)}; name some with --columns."
        )
    return names, [f"Left out {others}. Choose columns with --columns."] if others else []


def _unfit(source: Source, numeric: list[str]) -> dict[str, str]:
    """Return the numeric columns that measure nothing, each with the reason."""
    reasons = {name: reason for name in numeric if (reason := _reason_by_name(name))}
    if "y" in numeric[2:] and not {"x", "X", "z", "Z"}.intersection(source.names):
        reasons["y"] = "a label"
    rest = [name for name in numeric if name not in reasons]
    return reasons | (_reasons_by_values(source, rest) if rest else {})


def _has_units(source: Source, name: str) -> bool:
    """Whether a column's cells are like "12.5 m" or "$3"."""
    texts = source.texts(name)
    return bool(texts) and all(re.fullmatch(r"[-$€£ ]*[\d.,]+ ?\D{0,5}", text) for text in texts)


def _reason_by_name(name: str) -> str | None:
    words = words_of(name) or [""]
    if _ID_WORDS.intersection(words) or words[-1] in _ID_ENDINGS or "".join(words) in _ID_NAMES:
        return "an id"
    labelled = words[-1] in _LABEL_WORDS or "".join(words) in _LABEL_NAMES
    return "a label" if labelled or words[0] in ("label", "cluster") else None


def _reasons_by_values(source: Source, names: list[str]) -> dict[str, str]:
    head = Values(source, names).matrix(source.head)
    columns = {name: cells[~np.isnan(cells)] for name, cells in zip(names, head.T, strict=True)}
    fullest = max(map(len, columns.values()))
    if len(names) == 1 or not fullest:
        return {name: "an id" for name in names if _counts_rows(columns[name], False)}
    reasons = {name: "mostly empty" for name in names if 2 * len(columns[name]) < fullest}
    filled = [name for name in names if name not in reasons]
    whole = [name for name in filled if np.all(columns[name] == np.rint(columns[name]))]
    for name in whole:
        padded = any(re.match(r"0\d", text) for text in source.texts(name))
        if padded or _counts_rows(columns[name], among_fractions=len(whole) <= len(filled) - 2):
            reasons[name] = "an id"
    coded = [name for name in whole if name not in reasons]
    if len(coded) == 1 and len(whole) < len(filled) and _numbers_classes(columns[coded[0]]):
        reasons[coded[0]] = "a label"
    return reasons


def _counts_rows(cells: Floats, among_fractions: bool) -> bool:
    """Whether whole numbers go up by one, or never repeat beside columns of real measurements."""
    if len(cells) < 5:
        return False
    return bool(
        np.all(np.diff(cells) == 1) or (among_fractions and len(np.unique(cells)) == len(cells))
    )


def _numbers_classes(cells: Floats) -> bool:
    """Whether whole numbers are a few small codes, each used many times."""
    codes = np.unique(cells)
    return bool(codes[0] >= -1 and 4 * len(codes) <= len(cells) and codes[-1] <= 2 * len(codes) + 1)
