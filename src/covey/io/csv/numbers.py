"""Numbers as people write them: "1.5", "1,5", "1 234,5", "(1.5)", "33.9° S"."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.core.arrays import Floats

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "<na>", "\\n", "-", "?", "."}
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SIGNS = re.compile(r"(?P<before>[-+(]?) ?(?P<digits>.*?) ?°? ?(?P<after>[-)NSEW]?)", re.DOTALL)
_DEGREES = re.compile(r"(\d+)° ?([\d.,]+)['′] ?(?:([\d.,]+)(?:\"|''|′′))?")
_SPELLINGS = {
    mark: re.compile(
        rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[ '’{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    return bool(re.match(_PLAIN, cell, re.ASCII)) or not math.isnan(parse_number(cell, "."))


def parse_number(cell: str, mark: str) -> float:
    """Return the value of a cell, or NaN. The decimal `mark` settles only the likes of "1,234"."""
    value = _read(cell, mark)
    return _read(cell, _other(mark)) if math.isnan(value) else value


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _read(cell: str, mark: str) -> float:
    parts = _SIGNS.fullmatch(unicodedata.normalize("NFKC", cell).replace("−", "-").strip())
    assert parts is not None
    before, digits, after = parts.groups()
    signs = {"": 1, "+": 1, "N": 1, "E": 1, "-": -1, "()": -1, "S": -1, "W": -1}
    return signs.get(before + after, math.nan) * _magnitude(digits, mark)


def _magnitude(digits: str, mark: str) -> float:
    if _SPELLINGS[mark].fullmatch(digits):
        return float(re.sub(f"[ '’{_other(mark)}]", "", digits).replace(mark, "."))
    if angle := _DEGREES.fullmatch(digits):
        degrees, minutes, seconds = (_magnitude(part, mark) for part in angle.groups("0"))
        return degrees + minutes / 60 + seconds / 3600
    return math.nan


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark under which more of the cells are numbers, if there is one."""
    lead = sum(
        math.isnan(_read(cell, ",")) - math.isnan(_read(cell, "."))
        for cell in cells
        if "." in cell or "," in cell
    )
    return None if lead == 0 else "." if lead > 0 else ","


def parse_numbers(cells: pa.Array, mark: str, encoding: str) -> Floats:
    """`parse_number` for an array of undecoded strings, at Arrow's speed for the plain ones."""
    plain = cells
    if mark == ",":  # points become something that Arrow refuses, as they may group thousands
        plain = swap_marks(cells)
    try:
        return to_floats(plain)
    except pa.ArrowInvalid:
        plain = pc.ascii_trim_whitespace(plain)
    simple = pc.match_substring_regex(plain, _PLAIN)
    values = np.array(to_floats(pc.if_else(simple, plain, None)))
    others = pc.indices_nonzero(pc.invert(simple))
    distinct = cells.take(others).cast(pa.binary()).dictionary_encode()
    texts = (cell.decode(encoding, "replace") for cell in distinct.dictionary.to_pylist())
    parsed = np.array([parse_number(text, mark) for text in texts])
    values[others.to_numpy()] = parsed[distinct.indices.to_numpy()]
    return values


def to_floats(values: pa.Array) -> Floats:
    """Return an array's values, with NaN for null."""
    floats = values.cast(pa.float64(), safe=False)
    if floats.null_count or not len(floats):
        return np.asarray(floats.to_numpy(zero_copy_only=False))
    return np.asarray(np.from_dlpack(floats), np.float64)  # to_numpy would import pandas


def cell_bytes(cells: pa.Array) -> bytes:
    """Return the buffer behind an array of strings."""
    data = cells.buffers()[2]
    return b"" if data is None else bytes(data.to_pybytes())


def swap_marks(cells: pa.Array) -> pa.Array:
    """Return an array of strings with its commas and points exchanged."""
    data = cell_bytes(cells).translate(bytes.maketrans(b",.", b".,"))
    buffers = [*cells.buffers()[:2], pa.py_buffer(data)]
    return pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
