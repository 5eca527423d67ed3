"""Read a file of delimited text."""

import codecs
from collections.abc import Iterable, Iterator

from covey.io.compression import decompressed
from covey.io.csv.blocks import BlockParser
from covey.io.csv.dialect import TextStyle
from covey.io.csv.encoding import (
    BLOCK_BYTES,
    cell_encoding,
    check_encoding,
    guess_encoding,
    narrow_blocks,
)
from covey.io.csv.layout import SAMPLE_LINES, find_layout, layout_notes
from covey.io.parts import Part
from covey.io.reader import Batch, Reader, ReadOptions, schema_of_titles

_HEAD_BYTES = 1 << 20


class TextReader(Reader):
    def __init__(self, part: Part, options: ReadOptions) -> None:
        self._path = part.path
        with decompressed(self._path) as stream:
            given = options.encoding
            self._encoding = check_encoding(given) if given else guess_encoding(stream)
        mark, lines = self._head(SAMPLE_LINES + (options.skip_lines or 0))
        texts = [line.decode(cell_encoding(self._encoding), "replace") for line in lines]
        self._layout = layout = find_layout(texts, options)
        self._start = len(mark) + sum(map(len, lines[: layout.lines_before_rows]))
        self.schema = schema_of_titles(layout.titles)
        self.style = self._style(mark, lines)
        notes = layout_notes(layout, texts)
        if not options.encoding and not self._encoding.startswith(("utf", "ascii")):
            notes.insert(0, f"its encoding was guessed to be {self._encoding} (see --encoding).")
        self.notes = tuple(notes)

    def batches(self, names: list[str]) -> Iterator[Batch]:
        with decompressed(self._path) as stream:
            blocks = narrow_blocks(stream, self._encoding, BLOCK_BYTES)
            parser = BlockParser(self._layout.dialect, self.schema.names, names)
            yield from parser.batches(_after(self._start, blocks))

    def _head(self, n_lines: int) -> tuple[bytes, list[bytes]]:
        """Return the byte-order mark, if any, and the first lines."""
        with decompressed(self._path) as stream:
            blocks = narrow_blocks(stream, self._encoding, _HEAD_BYTES)
            head, cut_short = next(blocks, b""), any(blocks)
        mark = codecs.BOM_UTF8 * head.startswith(codecs.BOM_UTF8)
        lines = head[len(mark) :].splitlines(keepends=True)
        return mark, (lines[:-1] if cut_short and len(lines) > 1 else lines)[:n_lines]

    def _style(self, mark: bytes, lines: list[bytes]) -> TextStyle:
        layout = self._layout
        newline = b"\r\n" if lines[layout.lines_above].endswith(b"\r\n") else b"\n"
        header = b"".join(lines[layout.lines_above : layout.lines_before_rows]).rstrip(b"\r\n")
        whole = [len(row) for row in layout.dialect.reader(header.decode("latin-1"))] == [
            len(layout.titles)
        ]
        return TextStyle(
            layout.dialect, self._encoding, bool(mark), newline, header if whole else None
        )


def _after(count: int, blocks: Iterable[bytes]) -> Iterator[bytes]:
    for block in blocks:
        yield block[count:]
        count = max(count - len(block), 0)
