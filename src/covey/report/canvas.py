"""A grid of pixels that takes in any number of labelled rows."""

import numpy as np

from covey.core.arrays import Indices, Labels, Rows
from covey.core.labels import NOISE
from covey.core.metrics import BLOCK_VALUES
from covey.jit.threads import parallel_stream, spans
from covey.report.view import View

LONG_SIDE = 1200


class Canvas:
    """Holds for each pixel its count of rows, and the smallest cluster among them."""

    def __init__(self, view: View) -> None:
        self.view = view
        width = round(LONG_SIDE / max(view.shape, 1))
        self.counts = np.zeros((round(width * view.shape), width), np.int64)
        self.labels = np.full(self.counts.shape, NOISE, np.int32)
        self.outside = 0

    def add(self, rows: Rows, labels: Labels) -> None:
        def locate(span: slice) -> tuple[Indices, Labels]:
            height, width = self.counts.shape
            across, up = self.view.project(rows[span], labels[span]).T
            (left, bottom), (right, top) = self.view.low, self.view.high
            across = (across - left) * (width / (right - left))
            up = (up - bottom) * (height / (top - bottom))
            inside = (across >= 0) & (across < width) & (up >= 0) & (up < height)
            pixels = up[inside].astype(np.int64) * width + across[inside].astype(np.int64)
            return pixels, labels[span][inside]

        self.outside += len(rows)
        blocks = spans(len(rows), max(BLOCK_VALUES // rows.shape[1], 256))
        for pixels, shown in parallel_stream(locate, blocks):
            np.add.at(self.counts.reshape(-1), pixels, 1)
            np.maximum.at(self.labels.reshape(-1), pixels, shown)
            self.outside -= len(pixels)
