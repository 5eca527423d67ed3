"""Types for columns of text that go to a typed format: numbers only where no value changes."""

from collections.abc import Callable
from decimal import MAX_PREC, Context, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.io.csv.numbers import cell_bytes, swap_marks, to_floats
from covey.io.source import Source
from covey.jit.threads import parallel_map

Conversion = Callable[[pa.Array], pa.Array]
_SURE_DIGITS = 16  # a float holds any 15 digits, and a fraction has a point besides
_SMALLEST = 1e-300  # below this, floats soon hold fewer
_EXACT = Context(prec=MAX_PREC)


def typed_schema(source: Source) -> pa.Schema:
    return typing(source)(source.schema.empty_table()).schema if source.style else source.schema


def typing(source: Source) -> Callable[[pa.Table], pa.Table]:
    """Return what turns batches of a source of text into numbers and decoded strings."""
    found = _find_conversions(source)
    conversions = {index: found[name] for index, name in enumerate(source.names) if name in found}

    def convert(cells: pa.Table) -> pa.Table:
        def column(index: int) -> pa.Array:
            whole = cells.column(index).combine_chunks()
            return conversions[index](whole) if index in conversions else whole

        columns = parallel_map(column, range(cells.num_columns))
        fields = (f.with_type(c.type) for f, c in zip(cells.schema, columns, strict=True))
        return source.decoded(pa.table(columns, schema=pa.schema(fields)))

    return convert


def _find_conversions(source: Source) -> dict[str, Conversion]:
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
    """Refuse codes such as "007", "+44", "0x1F" and "12E3", and more digits than a float holds."""
    data = cell_bytes(cells)
    zeros = pc.or_(pc.starts_with(cells, "0"), pc.starts_with(cells, "-0"))
    suspects = cells.filter(pc.or_(zeros, pc.starts_with(cells, "+")))
    codes = pc.any(pc.match_substring_regex(suspects, r"^(\+|-?0[^.,])")).as_py()
    if b"e" in data or b"E" in data:
        codes = codes or pc.any(pc.match_substring_regex(cells, r"^\d+[eE]\d")).as_py()
    if codes or (numbers.type == pa.float64() and not _holds_every_digit(cells, numbers)):
        raise pa.ArrowInvalid("not plain numbers")


def _holds_every_digit(cells: pa.Array, numbers: pa.Array) -> bool:
    """Whether each float, printed to as many places as its cell has, is that cell's value."""
    sizes = np.abs(to_floats(numbers))
    if np.any(sizes >= 2**53):
        return False
    lengths = to_floats(pc.binary_length(cells))
    doubted = np.flatnonzero((lengths > _SURE_DIGITS) | ((sizes < _SMALLEST) & (lengths > 4)))
    if not len(doubted):
        return True
    texts, floats = pc.replace_substring(cells.take(doubted), ",", "."), numbers.take(doubted)
    unlike = pc.not_equal(texts, floats.cast(pa.string()))
    pairs = zip(texts.filter(unlike).to_pylist(), floats.filter(unlike).to_pylist(), strict=True)
    return all(_prints_as(number, Decimal(text)) for text, number in pairs)


def _prints_as(number: float, value: Decimal) -> bool:
    places = len(value.normalize(_EXACT).as_tuple().digits) - 1
    return value in (Decimal(repr(number)), Decimal(f"{number:.{places}e}"))


def _integers(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.int64())


def _decimals(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.float64())


def _comma_decimals(cells: pa.Array) -> pa.Array:
    return _decimals(swap_marks(cells))
