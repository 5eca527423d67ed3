"""Columns as JSON text, a whole column at a time."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.io.csv.lines import as_text, is_list, is_numeric


def json_objects(names: Sequence[str], columns: Sequence[pa.Array], n_rows: int) -> pa.Array:
    """Return an object for each row."""
    pieces: list[str | pa.Array] = [pa.repeat("{", n_rows)]
    for number, (name, cells) in enumerate(zip(names, columns, strict=True)):
        pieces += [
            f"{',' * bool(number)}{json.dumps(name, ensure_ascii=False)}:",
            json_values(cells),
        ]
    return joined(*pieces, "}")


def json_values(cells: pa.Array) -> pa.Array:
    """Return each cell's JSON. Times are ISO 8601, and what is not finite is null."""
    return pc.if_else(cells.is_valid(), _filled(cells), None).fill_null("null")


def joined(*pieces: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


def _filled(cells: pa.Array) -> pa.Array:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return json_values(cells.dictionary_decode())
    if pa.types.is_struct(kind):
        return json_objects([field.name for field in kind], cells.flatten(), len(cells))
    if is_list(kind):
        ends = np.cumsum(np.asarray(pc.list_value_length(cells).fill_null(0)))
        lists = pa.ListArray.from_arrays(np.append(0, ends), json_values(cells.flatten()))
        return joined("[", pc.binary_join(lists, ","), "]")
    texts = as_text(cells)
    if pa.types.is_floating(kind):  # a whole one keeps its point, or readers take it for an integer
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
        texts = pc.if_else(whole, joined(texts, ".0"), texts)
        return pc.if_else(pc.is_finite(cells.cast(pa.float64())), texts, None)
    if is_numeric(kind) or kind == pa.bool_() or pa.types.is_map(kind):
        return texts
    if getattr(kind, "extension_name", None) == "arrow.json":
        return pa.array(map(_as_json, texts.to_pylist()), pa.string())
    if pa.types.is_timestamp(kind):
        texts = pc.replace_substring_regex(
            texts, r"^(.*) (.*?)(?:([-+]\d\d)(\d\d))?$", r"\1T\2\3:\4"
        )
        texts = pc.ascii_rtrim(texts, ":")
    if pc.any(pc.match_substring_regex(texts, r"[\x00-\x1f]")).as_py():
        return pa.array(
            (json.dumps(text, ensure_ascii=False) for text in texts.to_pylist()), pa.string()
        )
    escaped = pc.replace_substring(pc.replace_substring(texts, "\\", "\\\\"), '"', '\\"')
    return joined('"', escaped, '"')


def _as_json(text: str | None) -> str:
    """GDAL calls a column of mixed types JSON, but leaves its strings without quotes."""
    try:
        return json.dumps(json.loads(text or ""), ensure_ascii=False, allow_nan=False)
    except ValueError:
        return json.dumps(text, ensure_ascii=False)
