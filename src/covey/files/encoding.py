"""Bytes to text. Cells stay bytes until they are needed as text, so a wrong guess changes none."""

import codecs
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
from charset_normalizer import from_bytes

from covey.core.errors import CoveyError

BLOCK_BYTES = 1 << 23
_SEARCHED_BLOCKS = 16
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_NARROW = [
    "utf_8",
    *(f"cp{page}" for page in (*range(1250, 1258), 850, 866, 874, 932, 949, 950)),
    *("latin_1", "mac_roman", "koi8_r", "gb18030", "euc_jp"),
]


def guess_encoding(stream: IO[bytes]) -> str:
    """Return the encoding of the first stretch of the stream that is not plain ASCII."""
    for _ in range(_SEARCHED_BLOCKS):
        block = stream.read(BLOCK_BYTES)
        wide = block[:256].count(0) > len(block[:256]) / 8
        if wide or not block.isascii():
            sample = _whole_characters(block) if len(block) == BLOCK_BYTES else block
            matches = from_bytes(sample, cp_isolation=_WIDE if wide else _NARROW, threshold=1.0)
            names = [match.encoding for match in matches]
            if not names:
                raise CoveyError("it is not text, or its encoding is rare. Give --encoding.")
            return "utf-8" if "utf_8" in names else codecs.lookup(names[0]).name
    return "ascii"


def _whole_characters(block: bytes) -> bytes:
    """Cut after four bytes, such as digits, that end a character in every encoding."""
    ends = (end for end in range(len(block), 0, -4) if max(block[end - 4 : end]) < 0x40)
    return block[: next(ends, len(block))]


def check_encoding(name: str) -> str:
    """Return the usual name of an encoding that the user gave."""
    try:
        "a".encode(name)
    except LookupError:
        raise CoveyError(f'--encoding "{name}" is not known. Try utf-8 or cp1252.') from None
    return codecs.lookup(name).name.removesuffix("-sig")


def is_wide(encoding: str) -> bool:
    return encoding.startswith(("utf-16", "utf-32"))


def cell_encoding(encoding: str) -> str:
    """Return the encoding of the bytes that `narrow_blocks` yields for a file in `encoding`."""
    return "utf-8" if is_wide(encoding) or encoding == "ascii" else encoding


def narrow_blocks(stream: IO[bytes], encoding: str, size: int) -> Iterator[bytes]:
    """Yield the stream in blocks in which separators, quotes and digits are ASCII bytes."""
    blocks = iter(lambda: stream.read(size), b"")
    if is_wide(encoding):
        return (text.encode() for text in codecs.iterdecode(blocks, encoding))
    return blocks


def decode_table(cells: pa.Table, encoding: str) -> pa.Table:
    """Return with valid UTF-8 a table whose strings have their bytes in `encoding`."""
    columns = [_decode(c, encoding) if c.type == pa.string() else c for c in cells.columns]
    return pa.table(columns, schema=cells.schema)


def _decode(cells: pa.ChunkedArray, encoding: str) -> pa.ChunkedArray:
    raw = cells.cast(pa.binary())
    try:
        if encoding == "utf-8":
            return raw.cast(pa.string())
        distinct = raw.combine_chunks().dictionary_encode()
        texts = [cell.decode(encoding) for cell in distinct.dictionary.to_pylist()]
        return pa.chunked_array([pa.array(texts, pa.string()).take(distinct.indices)])
    except (pa.ArrowInvalid, UnicodeDecodeError):
        raise CoveyError(
            f"Some text in the input is not {encoding}. Give its encoding with --encoding."
        ) from None
