"""The usable rows of a source, as blocks of coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from covey.cli.conditions import Condition
from covey.core.arrays import Floats, Mask
from covey.core.metrics import dimensions, usable
from covey.core.params import Metric
from covey.core.scaling import Scaling
from covey.core.table import HEAVIEST, NO_WEIGHTS
from covey.io.geometry import WGS84, with_wkt
from covey.io.reader import Batch
from covey.io.source import Source
from covey.io.values import TimedValues, Values
from covey.jit.progress import track_rows
from covey.jit.threads import read_ahead


class Block(NamedTuple):
    """Consecutive rows of the input."""

    fine: Mask  # which of them are usable
    rows: Floats  # the usable ones, in the user's units
    weights: Floats = NO_WEIGHTS
    wanted: Mask = np.empty(0, bool)  # which of them meet --where, if it is given


@dataclass(frozen=True)
class Features:
    """The chosen columns of a source."""

    source: Source
    values: Values
    metric: Metric
    weights: Values | None = None
    scaling: Scaling | None = None
    conditions: tuple[Condition, ...] = ()
    crs: str | None = None  # of the input, in which rows and clusters go out
    xy: tuple[int, int] | None = None  # where x and y are among the columns of a block's rows
    is_scan: bool = False

    def __post_init__(self) -> None:
        dimensions(self.values.n_columns, self.metric)

    @property
    def rows_crs(self) -> str | None:
        """The CRS of a block's rows."""
        return WGS84 if self.metric == "geo" else self.crs

    @property
    def places(self) -> Values:
        """The coordinates, without a time."""
        return self.values.places if isinstance(self.values, TimedValues) else self.values

    @property
    def in_metres(self) -> bool:
        return self.metric == "geo" or self.is_scan

    @property
    def names(self) -> list[str]:
        """The columns that a block is made from."""
        tested = [condition.name for condition in self.conditions]
        weighing = self.weights.names if self.weights else []
        return list(dict.fromkeys(self.values.names + weighing + tested))

    def blocks(self, step: str | None = None) -> Iterator[Block]:
        batches = read_ahead(self.source.batches(self.names))
        for batch in track_rows(batches, step, Batch.count_rows, self.source.n_rows):
            yield self.block(batch.cells)

    def block(self, cells: pa.Table) -> Block:
        rows = self.values.matrix(cells)
        fine, weights = usable(rows, self.metric), NO_WEIGHTS
        wanted = np.ones(len(rows) if self.conditions else 0, bool)
        for condition in self.conditions:
            wanted &= condition.holds(cells)
            fine &= wanted
        if self.weights:
            weights = self.weights.matrix(cells)[:, 0]
            fine &= (weights >= 0) & (weights <= HEAVIEST)
            weights = weights[fine]
        return Block(fine, rows if fine.all() else rows[fine], weights, wanted)

    def scaled(self, rows: Floats) -> Floats:
        """Return rows as the method sees them."""
        return rows if self.scaling is None else self.scaling.apply(rows)

    def describe(self, position: int) -> str:
        """Return the cells of one row, to show why it is not usable."""
        cells = self.source.take(np.array([position]), self.names[:4])
        (row,) = with_wkt(self.source.decoded(cells)).to_pylist()
        shown = (
            f"{name} is {'empty' if cell is None else repr(cell)[:40]}"
            for name, cell in row.items()
        )
        return f"row {position + 1:,}, {', '.join(shown)}"
