"""Bytes to text. Cells stay bytes until they are needed as text, so a wrong guess changes none."""

import codecs
from collections.abc import Iterator
from inspect import signature
from typing import IO, Any

import pyarrow as pa

from covey.core.errors import CoveyError

BLOCK_BYTES = 1 << 23
_SEARCHED_BLOCKS = 16
_SAMPLE_BYTES = 1 << 20
_PLAIN = bytes(range(1, 128))
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "mac_roman", "gb18030"),
    *(f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")),
    *(f"cp{page}" for page in (*range(1250, 1258), 850, 932, 949)),
]


def guess_encoding(stream: IO[bytes]) -> str:
    """Return the encoding that chardet finds."""
    import chardet  # only text input needs it

    if not (sample := _sample(stream)):
        return "ascii"
    settings: dict[str, Any] = {
        "max_bytes": _SAMPLE_BYTES,
        "compat_names": False,
        "include_encodings": _ENCODINGS,
        "no_match_encoding": None,
    }
    if not settings.keys() <= signature(chardet.detect).parameters.keys():  # before chardet 7
        if 0 not in sample and "\ufffd" not in sample.decode("utf-8", "replace")[:-1]:
            return "utf-8"  # which those miss if few characters show it
        settings, sample = {"should_rename_legacy": True}, sample[: 1 << 16]
    guess = chardet.detect(sample, **settings)
    if guess["encoding"] is None:
        raise CoveyError("it is not text, or its encoding is rare. Give --encoding.")
    return check_encoding(guess["encoding"])


def _sample(stream: IO[bytes]) -> bytes:
    """Return bytes from the first line that is more than plain ASCII, as no others tell."""
    for _ in range(_SEARCHED_BLOCKS):
        block = stream.read(BLOCK_BYTES)
        if not block.isascii() or 0 in block:
            start = block.rfind(b"\n", 0, len(block) - len(block.lstrip(_PLAIN))) + 1
            return block[start:] + stream.read(_SAMPLE_BYTES + 1)
    return b""


def check_encoding(name: str) -> str:
    """Return the usual name of an encoding, refusing an unknown one."""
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
