"""The distinct places of any number of labelled rows, on a grid that coarsens to keep them few."""

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Rows
from covey.core.metrics import BLOCK_VALUES
from covey.jit.threads import parallel_stream, spans
from covey.report.view import View

MOST_DOTS = 1_000_000  # at up to 7 bytes each, the page still goes by e-mail
_REACH = 1 << 29  # grid steps on either side of the origin; a key is x above y


class Dots:
    """Counts the rows of each cluster at each place. Batches do not change the result."""

    def __init__(self, view: View) -> None:
        self.view = view
        # A power of ten keeps rows that were rounded to a few decimals exactly where they are.
        self.step = 10 ** np.floor(np.log10(view.high - view.low) - 5)
        if view.geo:
            self.step = np.full(2, np.clip(self.step.min(), 1e-6, 1e-5))
        self.origin = np.round((view.low + view.high) / 2 / self.step) * self.step
        self.level = 0  # each dot stands for a square that is 2**level steps wide
        self.outside = 0
        self._parts = [(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))]

    def steps(self, places: Floats) -> Floats:
        return np.asarray(np.rint((places - self.origin) / self.step))

    def add(self, rows: Rows, labels: Labels) -> None:
        def locate(span: slice) -> tuple[Indices, Labels, Indices]:
            x, y = self.steps(self.view.project(rows[span], labels[span])).T + _REACH
            inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < 2 * _REACH)
            keys = x[inside].astype(np.int64) << 32 | y[inside].astype(np.int64)
            return keys, labels[span][inside], np.ones(len(keys), np.int64)

        self.outside += len(rows)
        blocks = spans(len(rows), max(BLOCK_VALUES // rows.shape[1], 256))
        for part in parallel_stream(locate, blocks):
            self.outside -= len(part[0])
            self._parts.append(part)
            if sum(len(keys) for keys, *_ in self._parts[1:]) > 2 * MOST_DOTS:
                self._merge()

    def places(self) -> tuple[Indices, Labels, Indices]:
        """Return the steps from the origin, the label and the count of each dot, in label order."""
        self._merge()
        ((keys, labels, counts),) = self._parts
        corners = np.column_stack([keys >> 32, keys & 0xFFFFFFFF])
        return corners + ((1 << self.level) // 2 - _REACH), labels, counts

    def _merge(self) -> None:
        keys, labels, counts = map(np.concatenate, zip(*self._parts, strict=True))
        while len(keys):
            keys &= ~(((1 << self.level) - 1) * ((1 << 32) + 1))
            order = np.argsort(keys)
            ranked = labels[order].astype(np.int64) << 32 | np.arange(len(keys))
            order = order[np.sort(ranked) & 0xFFFFFFFF]  # several times as fast as lexsort
            keys, labels = keys[order], labels[order]
            firsts = np.flatnonzero(np.diff(keys, prepend=-1) | np.diff(labels, prepend=-2))
            keys, labels = keys[firsts], labels[firsts]
            counts = np.add.reduceat(counts[order], firsts)
            if len(keys) <= MOST_DOTS or 1 << self.level == _REACH >> 16:
                break
            self.level += 1
        self._parts = [(keys, labels, counts)]
