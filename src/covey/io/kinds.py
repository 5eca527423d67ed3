"""What a column holds, judged by its type or by the cells at its top."""

import re

from covey.core.errors import CoveyError
from covey.io.csv.lines import is_list, is_numeric
from covey.io.csv.numbers import decimal_mark, is_number
from covey.io.source import Source

_NUMERIC_SHARE = 0.6
_WITNESS_COLUMNS = 100
_WKT = re.compile(
    r"\s*(SRID=\d+;)?((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)\s*Z?M?\s*(\(|EMPTY)",
    re.IGNORECASE,
)


def holds_numbers(source: Source, name: str) -> bool:
    """Whether a column is of a number type, or is mostly numbers where text has no type."""
    kind = source.schema.field(name).type
    untyped = source.format not in ("parquet", "npy")
    return is_numeric(kind) or (untyped and spells_numbers(source, name))


def spells_numbers(source: Source, name: str) -> bool:
    texts = source.texts(name)
    return sum(map(is_number, texts)) >= _NUMERIC_SHARE * len(texts) > 0


def holds_wkt(source: Source, name: str) -> bool:
    """Whether a column is mostly text such as "POINT (2.35 48.85)"."""
    texts = source.texts(name)
    return sum(bool(_WKT.match(text)) for text in texts) >= _NUMERIC_SHARE * len(texts) > 0


def holds_vectors(source: Source, name: str) -> bool:
    """Whether each cell of a column is a list of numbers, or text such as "[0.1, 0.2]"."""
    kind = source.schema.field(name).type
    if is_list(kind):
        return is_numeric(kind.value_type)
    texts = source.texts(name)[:3]
    if not all(text.startswith("[") and text.endswith("]") for text in texts):
        return False
    items = [item for text in texts for item in text[1:-1].replace(",", " ").split()]
    return bool(items) and all(map(is_number, items))


def column_mark(source: Source, name: str, never_grouped: bool) -> str:
    """Return a column's decimal mark: as given, or as its cells or the other columns show.

    `never_grouped` says that no value can reach 1,000, so that "1,234" and "1.234" are the same.
    """
    if source.options.decimal:
        return source.options.decimal
    texts = source.texts(name)
    commas = [text for text in texts if "," in text and is_number(text)]
    if never_grouped:
        return "," if commas else "."
    expects_points = source.style is None or source.style.dialect.separator == ","
    if not commas and (expects_points or not any("." in text for text in texts)):
        return "."
    others = (text for other in source.names[:_WITNESS_COLUMNS] for text in source.texts(other))
    mark = decimal_mark(texts) or decimal_mark(others)
    if commas and not mark:
        raise CoveyError(
            f'In the column "{name}", the comma of "{commas[0]}" may mark decimals or thousands. '
            'Give --decimal "," or --decimal ".".'
        )
    return mark or "."
