"""Types for columns of text that go to Parquet: a number type only where no value changes."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.io.csv.numbers import cell_bytes, swap_marks, to_floats
from covey.io.source import Source
from covey.jit.threads import parallel_map

Conversion = Callable[[pa.Array], pa.Array]


def find_conversions(source: Source) -> dict[str, Conversion]:
    """Read a source of text once, and return a conversion for each column that has a safe one."""
    assert source.style is not None
    commas = source.style.dialect.separator != "," and source.options.decimal != "."
    kinds: list[Conversion] = [_integers, _decimals, *([_comma_decimals] if commas else [])]
    fitting = {name: _fitting(kinds, source.head[name]) for name in source.names}
    names = [
        name
        for name in source.names
        if fitting[name] and source.head[name].null_count < len(source.head)
    ]
    for batch in source.batches(names) if names else ():
        narrowed = parallel_map(lambda name: _fitting(fitting[name], batch.cells[name]), names)  # noqa: B023
        fitting.update(zip(names, narrowed, strict=True))
    return {name: fitting[name][0] for name in names if fitting[name]}


def _fitting(kinds: list[Conversion], column: pa.ChunkedArray) -> list[Conversion]:
    """Drop conversions from the front of the list until one fits."""
    for index, convert in enumerate(kinds):
        try:
            for cells in column.chunks:
                _check_unchanged(cells, convert(cells))
        except pa.ArrowInvalid:
            continue
        has_points = convert is _decimals and any(b"." in cell_bytes(c) for c in column.chunks)
        return kinds[index : index + 1] if has_points else kinds[index:]
    return []


def _check_unchanged(cells: pa.Array, numbers: pa.Array) -> None:
    """Refuse codes such as "007", "+44", "0x1F" and "12E3", and ids too long for a float."""
    data = cell_bytes(cells)
    suspects = cells.filter(pc.or_(pc.starts_with(cells, "0"), pc.starts_with(cells, "+")))
    codes = pc.any(pc.match_substring_regex(suspects, r"^(\+|0[^.,])")).as_py()
    if b"e" in data or b"E" in data:
        codes = codes or pc.any(pc.match_substring_regex(cells, r"^\d+[eE]\d")).as_py()
    if codes or (numbers.type == pa.float64() and np.any(np.abs(to_floats(numbers)) >= 2**53)):
        raise pa.ArrowInvalid("not plain numbers")


def _integers(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.int64())


def _decimals(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.float64())


def _comma_decimals(cells: pa.Array) -> pa.Array:
    return _decimals(swap_marks(cells))
