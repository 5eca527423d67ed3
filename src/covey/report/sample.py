"""An evenly spaced sample of rows that come in batches, and the piles that it reveals."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Rows

_MOST_ROWS = 60_000
_MOST_VALUES = 1 << 20
_PILE_SHARE = 0.01
_PILE_ROWS = 10
_MOST_PILES = 3


class Sampler:
    """Keeps every n-th row, and raises n to stay small. Batch sizes do not change the result."""

    def __init__(self, n_columns: int) -> None:
        self.rows: Floats = np.empty((0, n_columns))
        self._most = max(min(_MOST_ROWS, _MOST_VALUES // n_columns), 300)
        self._stride, self._seen = 1, 0

    def add(self, rows: Rows) -> None:
        while self._seen + len(rows) > self._most * self._stride:
            self.rows, self._stride = self.rows[::3], 3 * self._stride
        self.rows = np.concatenate([self.rows, rows[-self._seen % self._stride :: self._stride]])
        self._seen += len(rows)


class Pile(NamedTuple):
    """A place that many rows share exactly, as placeholders for a missing position do."""

    at: list[float]
    rows: int


class PileCounter:
    """Counts, in all the rows, the places that are commonest in a sample."""

    def __init__(self, sample: Floats, geo: bool) -> None:
        keys = (sample * np.sqrt(np.arange(2, sample.shape[1] + 2))).sum(axis=1)
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_PILES]
        frequent = commonest[counts[commonest] >= _PILE_SHARE / 2 * len(sample)]
        self._placeholder = [0.0, 0.0] if geo else None
        self._counts = {tuple(place): 0 for place in sample[first[frequent]].tolist()}
        if self._placeholder:
            self._counts[tuple(self._placeholder)] = 0
        self._seen = 0

    def add(self, rows: Floats) -> None:
        self._seen += len(rows)
        for place in self._counts:
            self._counts[place] += int((rows[rows[:, 0] == place[0]] == place).all(axis=1).sum())

    def piles(self) -> list[Pile]:
        least = max(_PILE_ROWS, _PILE_SHARE * self._seen)
        piles = [Pile(list(place), count) for place, count in self._counts.items()]
        large = [p for p in piles if p.rows >= (2 if p.at == self._placeholder else least)]
        return sorted(large, key=lambda pile: -pile.rows)
