"""Columns of any type, and parts of times, as one code for each row."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.core.arrays import Indices
from covey.io.csv.lines import as_text, is_numeric
from covey.io.source import Source
from covey.io.times import Times


class Key(NamedTuple):
    name: str
    part: str | None = None  # of a time

    def times(self, source: Source) -> Times:
        return Times(source, self.name, needs_day=self.part not in ("year", "hour"))


def read_groups(source: Source, keys: Sequence[Key]) -> tuple[Indices, pa.Array]:
    """Return each row's code, and the text that each code stands for, such as "Theft, 2024"."""
    codes, texts = _read(source, keys[0])
    for key in keys[1:]:
        more, others = _read(source, key)
        pairs = pa.array(codes * len(others) + more).dictionary_encode()
        firsts, seconds = np.divmod(pairs.dictionary.to_numpy(), len(others))
        codes = pairs.indices.to_numpy().astype(np.int64)
        texts = pc.binary_join_element_wise(texts.take(firsts), others.take(seconds), ", ")
    return codes, texts


def coded_texts(source: Source, cells: pa.Array) -> tuple[Indices, list[str]]:
    """Return each cell's position among some texts, and those texts, made `tidy`."""
    if not is_numeric(cells.type):  # numbers are quicker to tell apart before they are text
        cells = as_text(cells)
    coded = cells.dictionary_encode(null_encoding="encode")
    texts = source.decoded(pa.table([as_text(coded.dictionary)], ["texts"]))["texts"]
    return coded.indices.to_numpy(), list(map(tidy, texts.fill_null("").to_pylist()))


def tidy(text: str) -> str:
    """Spaces around a value, and the way that accents are composed, make no difference."""
    return unicodedata.normalize("NFC", text.strip())


def _read(source: Source, key: Key) -> tuple[Indices, pa.Array]:
    known: dict[str, int] = {}
    codes = [np.empty(0, np.int64)]
    times = key.times(source) if key.part else None
    for batch in source.batches([key.name]):
        cells = batch.cells[key.name].combine_chunks()
        indices, texts = coded_texts(
            source, times.part(cells, key.part) if times and key.part else cells
        )
        codes.append(np.array([known.setdefault(text, len(known)) for text in texts])[indices])
    return np.concatenate(codes), pa.array(list(known), pa.string())
