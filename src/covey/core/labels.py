"""Label numbering: noise is -1, and clusters count from 0 by falling size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Labels
from covey.jit.decorators import kernel
from covey.jit.threads import parallel_map, spans

NOISE = -1


def number_clusters(sizes: NDArray[Any], coordinates: Floats) -> Labels:
    """Return the label of each group: by falling size, and noise for a size of zero.

    Equal sizes go by `coordinates`, one row for each group, compared column by column.
    """
    present = np.flatnonzero(sizes > 0)
    order = present[np.lexsort((coordinates[present, 0], -sizes[present]))]
    ordered, places = sizes[order], coordinates[order, 0]
    if ((ordered[1:] == ordered[:-1]) & (places[1:] == places[:-1])).any():
        order = present[np.lexsort((*coordinates[present].T[::-1], -sizes[present]))]
    numbers = np.full(len(sizes), NOISE, np.int32)
    numbers[order] = np.arange(len(order))
    return numbers


def relabel(labels: Labels, numbers: Labels) -> Labels:
    """Replace each label by its entry in `numbers`, in place, and return them. Noise stays."""
    return relabelled(labels, numbers, labels)


def relabelled(labels: Labels, numbers: Labels, out: Labels | None = None) -> Labels:
    """Like `relabel`, into a new array or `out`."""
    table = np.concatenate([[NOISE], numbers], dtype=np.int32)
    found = np.empty_like(labels) if out is None else out
    parallel_map(
        lambda span: _look_up(labels[span], table, found[span]), spans(len(found), 1 << 19)
    )
    return found


@kernel
def _look_up(labels: Labels, table: Labels, found: Labels) -> None:
    for row in range(len(labels)):
        found[row] = table[np.uint32(labels[row] + 1)]
