"""What every job does with the batches of a split, whatever size the engine cut them to."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Labels, Mask, Rows, for_kernel, regrouped
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.core.metrics import usable
from covey.core.model import Model
from covey.core.params import Metric


class Count(NamedTuple):
    """The usable rows of one split."""

    split: int
    rows: int
    columns: int

    def plus(self, rows: Rows) -> "Count":
        return Count(self.split, self.rows + len(rows), rows.shape[1])


class RowLabels(NamedTuple):
    """The labels of some rows, in order. A row that is not usable has NOISE."""

    labels: Labels
    usable: Mask


def predict_usable(model: Model, rows: Rows) -> RowLabels:
    """Label those of the rows that are usable."""
    check_widths([model.n_columns, rows.shape[1]])
    fine = usable(rows, model.metric)
    if fine.all():
        return RowLabels(model.predict(rows), fine)
    labels = np.full(len(rows), NOISE, np.int32)
    labels[fine] = model.predict(rows[fine])
    return RowLabels(labels, fine)


def usable_blocks(
    batches: Iterable[Rows], metric: Metric, values: int, columns: int | None = None
) -> Iterator[Floats]:
    """Yield the usable rows of each block of `values` numbers."""
    for rows in even_blocks(batches, values, columns):
        fine = usable(rows, metric)
        if fine.any():
            yield rows if fine.all() else rows[fine]


def even_blocks(batches: Iterable[Rows], values: int, columns: int | None) -> Iterator[Floats]:
    """Like `usable_blocks`, with all rows. They must have `columns`, or as many as the first."""
    rest = iter(batches)
    for first in rest:
        width = columns or first.shape[1]
        checked = (_of_width(batch, width) for batch in chain([first], rest))
        for rows in regrouped(checked, max(values // width, 1)):
            yield for_kernel(rows, np.float64)


def first_batches(batches: Iterable[Rows], count: int) -> list[Rows]:
    """Return the first `count` rows, reading no further."""
    first = []
    for batch in batches:
        first.append(batch[:count])
        count -= len(first[-1])
        if not count:
            break
    return first


def columns_of(counts: Sequence[Count]) -> int:
    """Return how many columns the splits have, refusing an input with no usable row."""
    widths = [count.columns for count in counts if count.rows]
    if not widths:
        raise CoveyError(
            "There are no rows to cluster: the input is empty, or every row has a missing, "
            "infinite or out-of-range value."
        )
    check_widths(widths)
    return widths[0]


def check_widths(widths: Sequence[int]) -> None:
    if len(set(widths)) > 1:
        raise CoveyError(
            f"The rows differ in length: some have {min(widths)} values and some {max(widths)}. "
            "Every row needs as many features as the rows that the model is fitted on."
        )


def _of_width(rows: Rows, columns: int) -> Rows:
    check_widths([columns, rows.shape[1]])
    return rows
