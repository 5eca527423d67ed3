"""Which columns measure something, as ids, labels and codes do not."""

import re

import numpy as np
import pyarrow as pa

from covey.core.arrays import Floats
from covey.core.columns import words_of
from covey.core.errors import CoveyError
from covey.core.words import listed
from covey.io.csv.numbers import is_number
from covey.io.kinds import holds_numbers, holds_vectors, spells_numbers
from covey.io.source import Source
from covey.io.times import holds_times
from covey.io.values import Values

_ID_WORDS = {"id", "ids", "uid", "uuid", "objectid", "fid", "gid", "rowid", "geonameid", "unnamed"}
_ID_ENDINGS = {"key", "code", "no", "nr", "number", "zip", "zipcode", "postcode", "fips"}
_ID_NAMES = {"index", "idx", "row", "indexlevel"}
_LABEL_WORDS = {"label", "labels", "class", "cluster", "target", "truth", "category", "prediction"}
_LABEL_NAMES = {"group", "type", "species", "digit", "classes", "ytrue", "ypred"}
_UNITS = "numbers with units"
_WITH_UNIT = re.compile(r"[-+(<>~ ]*([A-Z]{3} |[A-Z]{0,2}[$€£¥₹₩])?[- ]*\d[\d., ]*\D{0,8}")


def measured_columns(source: Source, free: list[str]) -> tuple[list[str], list[str]]:
    """Return a lone column of vectors, or else the numeric columns that measure something."""
    vectors = [name for name in free if holds_vectors(source, name) and not _reason_by_name(name)]
    if len(vectors) > 1:
        raise CoveyError(f"{source.name} has lists in {listed(vectors)}. Pick one with --columns.")
    if vectors:
        return vectors, []
    numeric = [name for name in free if holds_numbers(source, name)]
    left_out = _unfit(source, numeric)
    names = [name for name in numeric if name not in left_out]
    chosen = set(numeric)
    near_misses = {n: r for n in free if n not in chosen and (r := _near_miss(source, n))}
    united = [name for name, reason in near_misses.items() if reason == _UNITS]
    if len(names) < 2 and united:
        raise CoveyError(
            f'The column "{united[0]}" holds cells such as "{source.texts(united[0])[0]}". Remove '
            "the units, or name the columns to cluster with --columns."
        )
    others = listed([f"{name} ({reason})" for name, reason in (near_misses | left_out).items()], 30)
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


def _near_miss(source: Source, name: str) -> str | None:
    """Return why a column is not numeric, if a user could well think that it is."""
    kind, texts = source.schema.field(name).type, source.texts(name)
    if holds_times(source, name):
        return "a time"
    if kind == pa.bool_():
        return "true or false"
    if not texts:
        return "empty at the top" if source.style else None
    if spells_numbers(source, name):
        return "numbers stored as text"
    if 2 * sum(bool(_WITH_UNIT.fullmatch(text)) for text in texts) > len(texts):
        return _UNITS
    return "only partly numbers" if any(map(is_number, texts)) else None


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
