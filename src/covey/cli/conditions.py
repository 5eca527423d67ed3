"""--where: a column, a comparison and a value."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from covey.core.arrays import Mask
from covey.core.errors import CoveyError
from covey.core.words import listed
from covey.io.csv.numbers import parse_number
from covey.io.groups import coded_texts, tidy
from covey.io.kinds import holds_numbers, holds_vectors, spells_numbers
from covey.io.source import Source
from covey.io.times import Times, holds_times
from covey.io.values import Values

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.eq,  # and then negated, so that an empty cell differs from every value
    "<>": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_FORM = re.compile(
    rf"""\s*("[^"]+"|'[^']+'|.+?)\s*({"|".join(_COMPARISONS)})\s*(.*?)\s*""", re.DOTALL
)
_CODE = re.compile(r"0\d+|\d{16,}")  # equal only as text: 007 is not 7, and a float rounds long ids
_SCAN_DECIMALS = 9  # LAS stores 0.07 as 7 steps of 0.01, whose product is a little more


def conditions_from(source: Source, texts: Sequence[str]) -> tuple["Condition", ...]:
    return tuple(Condition(source, text) for text in texts)


class Condition:
    """Compares as times or as numbers if the column holds those, and else as text."""

    def __init__(self, source: Source, text: str) -> None:
        found = _FORM.fullmatch(text)
        if not found or not found[3] or found[3][0] in "<>=" or _is_compound(found[3]):
            raise CoveyError(
                f'--where "{text}" is not a column, one of = != < <= > >=, and a value, as in '
                '"z > 5". For two, give --where twice. Quote a value that has such signs.'
            )
        self._source, self.text, self.name = source, text, source.find(_unquoted(found[1]))
        self._compare, self._negated = _COMPARISONS[found[2]], found[2] in ("!=", "<>")
        self._test = self._test_for(tidy(_unquoted(found[3])))

    def holds(self, cells: pa.Table) -> Mask:
        return np.asarray(self._test(cells) != self._negated)

    def example(self) -> str:
        texts = coded_texts(self._source, self._source.head[self.name].combine_chunks())[1]
        return f"{self.name} starts with {listed([repr(text[:40]) for text in texts[:5]])}"

    def _test_for(self, value: str) -> Callable[[pa.Table], Mask]:
        source, name, by_equality = self._source, self.name, self._compare is operator.eq
        if holds_vectors(source, name):
            raise CoveyError(f'--where cannot compare "{name}", which holds lists.')
        if value and holds_times(source, name):
            return self._time_test(value)
        number = parse_number(value, source.options.decimal or ".")
        numeric = holds_numbers(source, name) or spells_numbers(source, name)
        if by_equality and not (numeric and math.isfinite(number) and not _CODE.fullmatch(value)):
            return self._text_test(value)
        if not math.isfinite(number):
            raise CoveyError(f'--where "{self.text}": only numbers and times have an order.')
        return self._number_test(number)

    def _text_test(self, value: str) -> Callable[[pa.Table], Mask]:
        if self._source.schema.field(self.name).type == pa.bool_():
            value = {"1": "true", "0": "false"}.get(value, value.lower())

        def test(cells: pa.Table) -> Mask:
            indices, texts = coded_texts(self._source, cells[self.name].combine_chunks())
            return np.array([text == value for text in texts], bool)[indices]

        return test

    def _number_test(self, number: float) -> Callable[[pa.Table], Mask]:
        values, kind = Values(self._source, [self.name]), self._source.schema.field(self.name).type
        if pa.types.is_floating(kind):  # a float32 of 0.1 is not above 0.1
            number = float(np.array(number, f"f{kind.byte_width}"))

        def test(cells: pa.Table) -> Mask:
            numbers = values.matrix(cells)[:, 0]
            if self._source.format == "las":
                numbers = numbers.round(_SCAN_DECIMALS)
            return np.asarray(self._compare(numbers, number))

        return test

    def _time_test(self, value: str) -> Callable[[pa.Table], Mask]:
        """A value such as 2024-03 stands for the whole month, and one without a zone is local."""
        import pandas as pd

        try:
            if not re.fullmatch(r"\d{4}(-\d\d(-\d\d([ T]\d\d:.*)?)?)?", value):
                raise ValueError(value)
            moment = pd.Timestamp(value)
            period = pd.Period(value) if moment.tz is None and len(value) <= 10 else None
        except ValueError:
            raise CoveyError(
                f'--where "{self.text}": write the time as 2024, 2024-03-31 or 2024-03-31 18:00.'
            ) from None
        start = moment.timestamp()
        end = (period + 1).start_time.timestamp() if period else start
        times = Times(self._source, self.name)

        def test(cells: pa.Table) -> Mask:
            seconds = times.seconds(cells[self.name], as_on_clock=moment.tz is None)
            within = (seconds >= start) & (seconds < end)
            return np.asarray(self._compare(np.where(within, start, seconds), start))

        return test


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _is_compound(value: str) -> bool:
    """Whether a value holds a second comparison, as in "z > 5 and z < 9"."""
    inner = _unquoted(value)
    return bool(re.search("[<>=]", inner)) and (inner == value or value[0] in inner)
