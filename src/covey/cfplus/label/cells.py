"""Row labels where the microclusters are grid cells: a row takes the label of its own."""

from collections.abc import Callable

import numpy as np

from covey.cfplus.label.cache import Labeller
from covey.cfplus.summary.grid import (
    AHEAD,
    CACHED_CELLS,
    LABEL,
    CellTable,
    Grid,
    cell_key,
    fetch_ahead,
    locate,
    make_table,
    slot_of,
    triple,
)
from covey.core.arrays import Labels, Points
from covey.core.labels import NOISE
from covey.jit.decorators import kernel

_UNKNOWN = NOISE - 1


def own_cell_labeller(
    grid: Grid, means: Points, labels: Labels, others: Callable[[int], Labeller]
) -> Labeller:
    """Return a labeller that knows the cells of `means`. Other rows go to `others(n_rows)`."""
    table = make_table(len(means) + 1, LABEL + 1)
    _enter(table, grid, means, labels)

    def label(points: Points, found: Labels) -> None:
        if _look_up(table, grid, points, found):
            unknown = np.flatnonzero(found == _UNKNOWN)
            nearest = np.empty(len(unknown), np.int32)
            others(len(unknown))(points[unknown], nearest)
            found[unknown] = nearest

    return label


@kernel
def _enter(table: CellTable, grid: Grid, means: Points, labels: Labels) -> None:
    for row in range(len(means)):
        if row % AHEAD == 0:
            fetch_ahead(table, grid, means[row : row + AHEAD])
        table.cells[locate(table, cell_key(grid, triple(means, row)), row), LABEL] = labels[row]


@kernel
def _look_up(table: CellTable, grid: Grid, points: Points, labels: Labels) -> int:
    unknown = 0
    for row in range(len(points)):
        if len(table.cells) > 2 * CACHED_CELLS and row % AHEAD == 0:
            fetch_ahead(table, grid, points[row : row + AHEAD])
        cell = table.slots[slot_of(table, cell_key(grid, triple(points, row)))]
        labels[row] = table.cells[np.uint32(cell - 1), LABEL] if cell else _UNKNOWN
        unknown += cell == 0
    return unknown
