"""The first pass over the input: counts, a sample, and all the coordinates if they fit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey.cli.features import Block, Features
from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.report.sample import Sampler

_NEEDS = {
    "euclidean": "a finite number in each column",
    "cosine": "a finite number in each column, and not all zeros",
    "geo": "a latitude from -90 to 90 and a longitude from -180 to 360, in degrees",
}


class Scan(NamedTuple):
    n_rows: int
    n_usable: int
    sample: Floats
    whole: Block | None  # all the rows, unless there are too many to hold


def scan_rows(features: Features, most_held: int) -> Scan:
    """Read the chosen columns once, and hold on to them if there are at most `most_held` rows."""
    n_columns = features.values.n_columns
    sampler, n_rows, n_usable = Sampler(n_columns), 0, 0
    # A bytearray grows in place, so the rows are never in memory twice.
    held = (
        [bytearray() for _ in Block._fields] if (features.source.n_rows or 0) <= most_held else []
    )
    for block in features.blocks("Reading"):
        sampler.add(block.rows)
        n_rows, n_usable = n_rows + len(block.fine), n_usable + len(block.rows)
        held = held if n_rows <= most_held else []
        for buffer, part in zip(held, block, strict=False):
            buffer.extend(part.reshape(-1).view(np.uint8).data)
    if not n_usable:
        raise no_usable_row(features)
    if not held:
        return Scan(n_rows, n_usable, sampler.rows, None)
    fine, rows, weights, wanted = held
    whole = Block(
        np.frombuffer(fine, bool),
        np.frombuffer(rows).reshape(-1, n_columns),
        np.frombuffer(weights),
        np.frombuffer(wanted, bool),
    )
    return Scan(n_rows, n_usable, sampler.rows, whole)


def no_usable_row(features: Features) -> CoveyError:
    if features.conditions and not any(block.wanted.any() for block in features.blocks()):
        unmet = " and ".join(condition.text for condition in features.conditions)
        examples = "; ".join(condition.example() for condition in features.conditions)
        return CoveyError(f"No row of {features.source.name} has {unmet}: {examples}.")
    time = "" if features.places is features.values else ", and a time"
    return CoveyError(
        f"No row of {features.source.name} is usable: in {features.describe(0)}. A row needs "
        f"{_NEEDS[features.metric]}{time}. Name the right columns with --columns, or --lat and "
        "--lon; projected ones need --crs."
    )


class Cursor:
    """Cuts rows that are held into consecutive blocks."""

    def __init__(self, whole: Block) -> None:
        self._rest = whole

    def take(self, n_rows: int) -> Block:
        fine, rows, weights, wanted = self._rest
        count = int(np.count_nonzero(fine[:n_rows]))
        self._rest = Block(fine[n_rows:], rows[count:], weights[count:], wanted[n_rows:])
        return Block(fine[:n_rows], rows[:count], weights[:count], wanted[:n_rows])

    def blocks(self) -> Iterator[Block]:
        while len(self._rest.fine):
            yield self.take((1 << 21) // self._rest.rows.shape[1])
