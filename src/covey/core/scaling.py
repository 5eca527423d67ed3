"""Standardising columns of different units."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Rows
from covey.core.table import ClusterTable


class Scaling(NamedTuple):
    """Each column's mean, and its standard deviation, or 1 if it is constant."""

    means: Floats
    deviations: Floats

    def apply(self, rows: Rows) -> Floats:
        return np.asarray((rows - self.means) / self.deviations)

    def undo_table(self, table: ClusterTable) -> ClusterTable:
        """Put the centres back in the user's units. Radii stay in standard deviations."""
        return table._replace(centers=table.centers * self.deviations + self.means)


def measure_scaling(batches: Iterable[Floats]) -> Scaling:
    """Return the scaling of rows that come in batches, none of them empty."""
    count, origin, means, squares = 0, None, np.zeros(1), np.zeros(1)
    for rows in batches:
        origin = rows[0].copy() if origin is None else origin
        offsets = rows - origin  # so that a constant column has no deviation at all
        shift, share = offsets.mean(axis=0) - means, len(rows) / (count + len(rows))
        squares = squares + len(rows) * offsets.var(axis=0) + shift**2 * count * share
        means, count = means + shift * share, count + len(rows)
    assert origin is not None
    return Scaling(origin + means, np.where(squares > 0, np.sqrt(squares / count), 1))
