import csv
import io

import numpy as np
import pytest

from covey.io.csv.blocks import BlockParser
from covey.io.csv.dialect import Dialect
from covey.io.csv.lines import delimited, join_lines


def parse(text, size):
    blocks = (text[start : start + size] for start in range(0, len(text), size))
    batches = BlockParser(Dialect(), [*"abc"], [*"abc"]).batches(blocks)
    return [batch.cells for batch in batches]


def rows_of(tables):
    return [[cell or "" for cell in row.values()] for table in tables for row in table.to_pylist()]


@pytest.mark.parametrize("seed", range(30))
def test_any_cells_survive_any_block_size_and_being_written_again(seed):
    random = np.random.default_rng(seed)
    widths = random.choice([3] if seed % 2 else [2, 3], 30)
    rows = [
        ["".join(random.choice([*'ab,"\n\r é'], random.integers(5))) for _ in range(n)]
        for n in widths
    ]
    csv.writer(text := io.StringIO(newline="")).writerows(rows)
    tables = parse(text.getvalue().encode(), int(random.integers(1, 200)))
    expected = [row + [""] * (3 - len(row)) for row in rows]
    assert rows_of(tables) == expected
    filled = (batch for table in tables for batch in table.to_batches() if len(batch))
    written = b"".join(
        join_lines([delimited(c, ",") for c in b.columns], ",", b"\n") for b in filled
    )
    assert list(csv.reader(io.StringIO(written.decode(), newline=""))) == expected


@pytest.mark.parametrize("size", [3, 20, 1000])
def test_a_quote_inside_a_cell_opens_nothing(size):
    text = b'1,5" disk,x\n2,"two\nlines",y\n3,c,z'
    assert rows_of(parse(text, size)) == [["1", '5" disk', "x"], ["2", "two\nlines", "y"], [*"3cz"]]
