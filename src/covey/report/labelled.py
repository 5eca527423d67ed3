"""Labelled rows that are all in memory, as Python's pictures, outlines and reports take them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from covey.core.arrays import Labels, Rows
from covey.core.columns import geo_pairs, longitude_first
from covey.core.errors import CoveyError
from covey.core.inputs import read_rows, swap_axes
from covey.core.metrics import usable
from covey.core.params import METRICS, Metric, Timed, check_choice
from covey.core.scaling import Scaling
from covey.core.table import ClusterTable, Totals, measure_clusters, total_rows
from covey.jit.threads import spans
from covey.report.islands import far_limit
from covey.report.plane import Plane, Shapes, plane_of
from covey.report.sample import Sampler
from covey.report.view import View, choose_view

_BLOCK_VALUES = 1 << 21


class Labelled(NamedTuple):
    rows: Rows  # in the user's units; for geo, latitude then longitude
    labels: Labels
    n_clusters: int
    metric: Metric
    columns: Sequence[str] = ()  # their names, if they have any
    scaling: Scaling | None = None

    @classmethod
    def checked(cls, X: ArrayLike, labels: ArrayLike, metric: Metric | None) -> Self:
        """Take any rows and labels from a user, less the rows that are not finite."""
        (rows, names), numbers = read_rows(X), np.asarray(labels)
        if numbers.shape != rows.shape[:1] or numbers.dtype.kind not in "iu":
            raise CoveyError(
                f"plot takes rows and a whole number for each, but X has shape {rows.shape} and "
                f"labels are {numbers.dtype} of shape {numbers.shape}."
            )
        pairs = geo_pairs(names) if len(names) == 2 else []
        metric = metric or ("geo" if pairs else "euclidean")
        check_choice("metric", metric, METRICS)
        if metric == "geo" and longitude_first(names):
            rows, names = swap_axes(rows, names)
        if not (fine := usable(_measured(rows, metric), metric)).all():
            rows, numbers = rows[fine], numbers[fine]
        if not rows.size:
            raise CoveyError("X has no row that can be drawn.")
        numbers = np.maximum(numbers.astype(np.int32), -1)
        if numbers.max() >= max(len(numbers), 1 << 16):  # ids, with wide gaps between them
            numbers = np.unique(np.append(numbers, -1), return_inverse=True)[1][:-1] - 1
        return cls(rows, numbers.astype(np.int32), int(numbers.max()) + 1, metric, names)

    def filled(self) -> Self:
        """Refuse what cannot be drawn, though a model can label it."""
        if not isinstance(self.rows, np.ndarray) or self.metric not in (
            "euclidean",
            "cosine",
            "geo",
        ):
            raise CoveyError("Outlines and reports need dense rows of coordinates. Reduce X first.")
        if not len(self.rows):
            raise CoveyError("X has no row that can be drawn.")
        return self

    @property
    def names(self) -> list[str]:
        unnamed = ["lat", "lon"] if self.metric == "geo" else []
        unnamed += [f"column {i}" for i in range(len(unnamed), self.rows.shape[1])]
        return list(self.columns) or unnamed

    def blocks(self) -> list[tuple[Rows, Labels]]:
        size = max(_BLOCK_VALUES // self.rows.shape[1], 1)
        return [(self.rows[span], self.labels[span]) for span in spans(len(self.rows), size)]

    def view(self) -> View:
        sampler = Sampler(self.rows.shape[1])
        sampler.add(self.rows)

        def totals() -> Totals:
            limit = np.float64(far_limit(sampler.rows))
            is_far = np.concatenate([np.abs(rows).max(axis=1) > limit for rows, _ in self.blocks()])
            return self._replace(labels=np.where(is_far, np.int32(-1), self.labels))._totals()

        return choose_view(sampler.rows, self.metric, self.names, totals, self.scaling)

    def table(self) -> ClusterTable:
        table = measure_clusters(self._seen(), self.labels, self._totals(), self.metric)
        return self.scaling.undo_table(table) if self.scaling else table

    def outlines(self) -> list[Any]:
        """Return a Shapely polygon or multipolygon for each cluster. Three columns are a scan."""
        plane = plane_of(self.names, self.metric)
        n_axes = self.rows.shape[1] - isinstance(self.metric, Timed)
        if plane is None and (self.metric == "cosine" or n_axes != 3):
            raise CoveyError(
                f"Outlines need places on a map or in a scan, but these rows have "
                f'{self.rows.shape[1]} columns and metric="{self.metric}". Use plot or report.'
            )
        return list(self.shapes(plane or Plane((0, 1), whole=False)))

    def shapes(self, plane: Plane) -> Shapes:
        from covey.report.outlines import trace_outlines
        from covey.report.sites import Boxes

        boxes = Boxes(plane.scaled(self.scaling), self.n_clusters)
        for block in self.blocks():
            boxes.add(*block)
        return trace_outlines(boxes, self.blocks())

    def _seen(self) -> Rows:
        """Return the rows as the method measures them."""
        rows = _measured(self.rows, self.metric)
        return self.scaling.apply(rows) if self.scaling else rows

    def _totals(self) -> Totals:
        return total_rows(self._seen(), self.labels, self.n_clusters, self.metric)


def _measured(rows: Rows, metric: Metric) -> Rows:
    """Return the rows less the columns that stand beside a place, and that the metric ignores."""
    return rows[:, :2] if metric == "geo" and not isinstance(metric, Timed) else rows
