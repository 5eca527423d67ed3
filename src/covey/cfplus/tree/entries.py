"""Clustering features, kept as weight, mean and squared deviations so that nothing cancels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Points, concatenated
from covey.core.errors import CoveyError
from covey.core.metrics import LARGEST_VALUE
from covey.core.table import NO_WEIGHTS


class Entries(NamedTuple):
    """Groups of rows: single rows, grid cells or microclusters."""

    means: Points
    weights: Floats  # may be empty, for a weight of 1 each
    spreads: Floats  # sums of squared distances to the mean; may be empty, for none

    @classmethod
    def of_points(cls, points: Points, weights: Floats = NO_WEIGHTS) -> "Entries":
        return cls(points, weights, np.empty(0))

    @classmethod
    def blank(cls, size: int, dimensions: int) -> "Entries":
        return cls(np.empty((size, dimensions)), np.empty(size), np.empty(size))

    @classmethod
    def join(cls, parts: Sequence["Entries"]) -> "Entries":
        return parts[0] if len(parts) == 1 else concatenated(parts)

    @property
    def size(self) -> int:
        return len(self.means)

    @property
    def radii(self) -> Floats:
        """The root mean square distance of each group's rows from its mean."""
        return np.sqrt(self.spreads / self.weights)

    def take(self, indices: Any) -> "Entries":
        return Entries(*(part.take(indices, axis=0) if len(part) else part for part in self))

    def to_arrays(self, prefix: str) -> dict[str, NDArray[Any]]:
        return {f"{prefix}_{name}": part for name, part in self._asdict().items()}

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, NDArray[Any]], prefix: str, dimensions: int
    ) -> "Entries":
        """Undo `to_arrays`, refusing what the kernels could not safely take."""
        entries = cls(*(np.array(arrays[f"{prefix}_{name}"], float) for name in cls._fields))
        size = len(entries.weights)
        if not (
            [part.shape for part in entries] == [(size, dimensions), (size,), (size,)]
            and (np.abs(entries.means) <= LARGEST_VALUE).all()
            and (np.isfinite(entries.weights) & (entries.weights > 0)).all()
            and (entries.spreads >= 0).all()
        ):
            raise CoveyError(f"The {prefix} arrays are not consistent.")
        return entries
