"""Columns of times, typed or as text, as seconds and as a calendar's parts."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.io.csv.lines import as_text
from covey.io.csv.numbers import to_floats
from covey.io.source import Source

PARTS = ("year", "month", "date", "weekday", "hour")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_YEAR_FIRST = r"\d{4}(-\d\d$|[-/]\d\d?[-/]\d\d?([ T]|$))"
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)(?:,? +|$)"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_WORDED = rf"^(?i:\d\d?[- ]({_MONTHS})[a-z]*[- ]\d\d|({_MONTHS})[a-z]* \d\d?,? \d{{4}})"
_TIME = re.compile("|".join((_YEAR_FIRST, _YEAR_LAST, _WORDED)))
_OFFSET = r"(:\d\d(?:\.\d+)?) ?(?:Z|[-+]\d\d(?::?\d\d)?)$"
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_TIME_SHARE = 0.6


def holds_times(source: Source, name: str) -> bool:
    """Whether a column is of a type of time, or is mostly dates written out."""
    if pa.types.is_temporal(source.schema.field(name).type):
        return True
    texts = source.texts(name)
    return sum(bool(_TIME.match(text.strip())) for text in texts) >= _TIME_SHARE * len(texts) > 0


def holds_dates(source: Source, name: str) -> bool:
    """Whether a column holds moments, and not durations or times of day."""
    kind = source.schema.field(name).type
    return holds_times(source, name) and not (pa.types.is_duration(kind) or pa.types.is_time(kind))


class Times:
    """Reads one column of times. A cell that is no time is like an empty one."""

    def __init__(self, source: Source, name: str, needs_day: bool = True) -> None:
        written = any(re.match(_YEAR_LAST, text.strip()) for text in source.texts(name))
        self._day_first = written and _is_day_first(source, name, needs_day)

    def seconds(self, cells: pa.Array | pa.ChunkedArray, as_on_clock: bool = False) -> Floats:
        """Return the seconds since 1970 in UTC, or those of a duration or a time of day."""
        times = self._typed(cells, as_on_clock)
        if pa.types.is_time(times.type):
            times = times.cast(pa.time64("ns"))
        ticks = times.cast(pa.int64())
        return np.asarray(to_floats(ticks) / _PER_SECOND[times.type.unit])

    def part(self, cells: pa.Array | pa.ChunkedArray, part: str) -> pa.Array:
        """Return one of `PARTS`, as the clock of the place showed it."""
        times = self._typed(cells, as_on_clock=True)
        if not (
            pa.types.is_timestamp(times.type) or (pa.types.is_time(times.type) and part == "hour")
        ):
            raise CoveyError(f"A column of {times.type} has no {part}. Name a column of dates.")
        if part == "weekday":
            return pa.array(WEEKDAYS).take(pc.day_of_week(times))
        return times.cast(pa.date32()) if part == "date" else getattr(pc, part)(times)

    def _typed(self, cells: pa.Array | pa.ChunkedArray, as_on_clock: bool) -> pa.Array:
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        if pa.types.is_date(cells.type):
            return cells.cast(pa.timestamp("ms"))
        if pa.types.is_temporal(cells.type):
            zoned = as_on_clock and getattr(cells.type, "tz", None)
            return pc.local_timestamp(cells) if zoned else cells
        coded = as_text(cells).dictionary_encode()
        texts = pc.ascii_trim_whitespace(coded.dictionary)
        if as_on_clock:
            texts = pc.replace_substring_regex(texts, _OFFSET, r"\1")
        return _parsed(texts, self._day_first).take(coded.indices)


def _parsed(texts: pa.Array, day_first: bool) -> pa.Array:
    """Return times in UTC. They are brought to ISO 8601 first, which pandas reads fastest."""
    import pandas as pd

    def rewritten(pattern: str, replacement: str) -> pa.Array:
        return pc.replace_substring_regex(texts, pattern, replacement)

    def parsed(cells: pa.Array, form: str) -> pa.Array:
        times = pd.to_datetime(cells.to_pandas(), format=form, errors="coerce", utc=True)
        return pa.array(times.dt.tz_localize(None)).cast(pa.timestamp("us"), safe=False)

    texts = pc.if_else(pc.string_is_ascii(texts), texts, None)
    worded = pc.match_substring_regex(texts, _WORDED)
    by_words = parsed(pc.if_else(worded, texts, None), "mixed")
    texts = rewritten(_YEAR_LAST, r"\3-\2-\1 " if day_first else r"\3-\1-\2 ")
    texts = rewritten(r"^(69|[7-9]\d)-", r"19\1-")  # POSIX's rule for years of two digits
    texts = rewritten(r"^(\d\d)-", r"20\1-")
    afternoon = pc.match_substring_regex(texts, r"(?i)pm$")
    texts = rewritten(r"(?i) 12(:[\d:.]+) ?[ap]m$", r" 00\1")
    texts = rewritten(r"(?i) ?([ap]m|utc|gmt)?$", "")
    half_days = pc.multiply(afternoon.cast(pa.int64()), 12 * 3600).cast(pa.duration("s"))
    return pc.if_else(worded, by_words, pc.add(parsed(texts, "ISO8601"), half_days))


def _is_day_first(source: Source, name: str, matters: bool) -> bool:
    """Tell 1/2/2024 by the first date in the column that has a day past the twelfth."""
    if source.options.dates:
        return source.options.dates == "dmy"
    if (found := _found_order(source, name)) is not None or not matters:
        return bool(found)
    raise CoveyError(
        f'In the column "{name}", "{source.texts(name)[0]}" may start with the day or the month. '
        "Give --dates dmy or --dates mdy."
    )


def _found_order(source: Source, name: str) -> bool | None:
    for cells, _ in source.batches([name]):
        texts = pc.ascii_trim_whitespace(as_text(cells[name].combine_chunks()))
        dates = pc.extract_regex(texts, _YEAR_LAST).drop_null()
        for index, day_first in enumerate((True, False)):
            if (pc.max(pc.struct_field(dates, index).cast(pa.int8())).as_py() or 0) > 12:
                return day_first
    return True if "." in source.texts(name)[0][:3] else None  # no country writes 12.31.2024
