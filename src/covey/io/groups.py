"""A column of any type as a code for each row."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.core.arrays import Indices
from covey.io.csv.lines import as_text, is_numeric
from covey.io.source import Source


def read_groups(source: Source, name: str) -> tuple[Indices, pa.Array]:
    """Return each row's code, and the text that each code stands for.

    Spaces around a value and the way that accents are composed make no difference. Empty cells
    share the code of "".
    """
    known: dict[str, int] = {}
    codes = [np.empty(0, np.int64)]
    for batch in source.batches([name]):
        cells = batch.cells[name].combine_chunks()
        if not is_numeric(cells.type):  # numbers are quicker to tell apart before they are text
            cells = as_text(cells)
        coded = cells.dictionary_encode(null_encoding="encode")
        texts = source.decoded(pa.table([as_text(coded.dictionary)], [name]))[name]
        tidy = pc.utf8_trim_whitespace(texts.fill_null("")).to_pylist()
        numbers = [
            known.setdefault(unicodedata.normalize("NFC", text), len(known)) for text in tidy
        ]
        codes.append(np.array(numbers)[coded.indices.to_numpy()])
    return np.concatenate(codes), pa.array(list(known), pa.string())
