import math

import numpy as np
import pyarrow as pa
import pytest

from covey.io.csv.numbers import decimal_mark, parse_number, parse_numbers

SPELLINGS = {
    "1.5": 1.5, "1,5": 1.5, " -1.5e2 ": -150, "+.5": 0.5, "1,234.5": 1234.5, "1.234,5": 1234.5,
    "1\u00a0234,5": 1234.5, "1'234.5": 1234.5, "1,234,567": 1234567, "0,123": 0.123, "(2.5)": -2.5,
    "2.5-": -2.5, "−2.5": -2.5, "１２.５": 12.5, "33.9° S": -33.9, "10°30'36\"W": -10.51,
}  # fmt: skip
NOT_NUMBERS = [
    "",
    "n/a",
    "about 5",
    "1,2,3",
    "1.2.3",
    "1 2",
    "--1",
    "(1",
    "2021-01-01",
    "0x1F",
    "1_0",
]


@pytest.mark.parametrize("mark", ".,")
def test_spellings_that_need_no_mark(mark):
    cells = [*SPELLINGS, *NOT_NUMBERS]
    expected = [*SPELLINGS.values(), *[math.nan] * len(NOT_NUMBERS)]
    np.testing.assert_allclose([parse_number(cell, mark) for cell in cells], expected)
    np.testing.assert_allclose(parse_numbers(pa.array(cells), mark, "utf-8"), expected)


@pytest.mark.parametrize("mark", ".,")
def test_the_fast_path_agrees_with_the_definition_on_each_cell(mark):
    random = np.random.default_rng(0)
    for _ in range(1500):
        cell = "".join(random.choice([*"0011223.,-+e "], random.integers(1, 8)))
        fast = parse_numbers(pa.array(["9", cell, None])[1:], mark, "utf-8")
        np.testing.assert_equal(fast, [parse_number(cell, mark), math.nan], cell)


def test_the_mark_settles_three_decimals():
    assert (parse_number("1,234", "."), parse_number("1,234", ",")) == (1234, 1.234)
    assert [decimal_mark(["1,234", other]) for other in ("5", "1,5", "1.5")] == [None, ",", "."]
