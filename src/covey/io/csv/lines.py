"""Cells to lines of delimited text, with quotes only where a cell needs them."""

import json
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.io.csv.numbers import cell_bytes


def is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def is_numeric(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def is_text(kind: pa.DataType) -> bool:
    is_json = getattr(kind, "extension_name", None) == "arrow.json"
    return is_json or kind in (pa.string(), pa.large_string(), pa.string_view())


def as_text(cells: pa.Array) -> pa.Array:
    """Return cells of any type as strings: nested values as JSON, and bytes in hexadecimal."""
    if pa.types.is_dictionary(cells.type):
        return as_text(cells.dictionary).take(cells.indices)
    if isinstance(cells.type, pa.BaseExtensionType) and cells.type.extension_name != "arrow.uuid":
        return as_text(cells.storage)
    if cells.type == pa.float16():
        return as_text(cells.cast(pa.float32()))
    if is_list(cells.type) and is_numeric(cells.type.value_type) and not cells.flatten().null_count:
        items = pc.binary_join(cells.cast(pa.list_(pa.string())), ", ")
        return pc.binary_join_element_wise("[", items, "]", "")
    if not re.search("binary|uuid", str(cells.type)):
        try:
            return cells.cast(pa.string())
        except pa.ArrowNotImplementedError:
            pass
    return pa.array(map(_value_text, cells.to_pylist()), pa.string())


def _value_text(value: object) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_value_text)
    return None if value is None else value.hex() if isinstance(value, bytes) else str(value)


def delimited(cells: pa.Array, separator: str) -> pa.Array:
    """Return the cells as they are written between separators."""
    texts = as_text(cells)
    if is_numeric(cells.type):
        return texts
    data = cell_bytes(texts)
    special = [sign for sign in (separator, '"', "\n", "\r") if sign.encode() in data]
    if not special:
        return texts
    needed = pc.match_substring(texts, special[0])
    for sign in special[1:]:
        needed = pc.or_(needed, pc.match_substring(texts, sign))
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, texts)


def join_lines(columns: Sequence[pa.Array], separator: str, newline: bytes) -> memoryview:
    """Return the text of rows whose cells are already `delimited`."""
    nothing, end, between = (_scalar(text) for text in (b"", newline, separator.encode()))
    last = pc.binary_join_element_wise(columns[-1], nothing, end, null_handling="replace")
    lines = pc.binary_join_element_wise(*columns[:-1], last, between, null_handling="replace")
    _, offsets, data = lines.buffers()
    return memoryview(data)[: np.frombuffer(offsets, np.int32)[len(lines)]]


def split_lines(text: bytes) -> pa.Array:
    """Return the lines of text that ends with a line end, without their ends."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    lines = pc.ascii_rtrim(_strings(text, [0], ends), "\r\n")
    return lines.slice(0, len(lines) - 1) if text.endswith((b"\n\n", b"\n\r\n")) else lines


def _strings(data: bytes, *offsets: "Sequence[int] | np.ndarray") -> pa.Array:
    edges = np.concatenate(offsets).astype(np.int32)
    return pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(data))


def _scalar(text: bytes) -> pa.Scalar:
    return _strings(text, [0, len(text)])[0]  # unlike pa.scalar, this does not import pandas


def inert(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    texts = pa.chunked_array(map(as_text, cells.chunks), pa.string())
    active = pc.match_substring_regex(texts, r"^(\s*[-=+@]|[\t\r])")
    number = pc.match_substring_regex(texts, r"^\s*[-+]?[\d.,]*([eE][-+]?\d+)?$")
    return pc.if_else(
        pc.and_not(active, number), pc.binary_join_element_wise("'", texts, ""), texts
    )
