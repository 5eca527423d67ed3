"""Finding the nearest fitted point of new rows, in whichever way the points were searched."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from covey.core.arrays import Floats, Labels, Points, Rows
from covey.core.errors import CoveyError
from covey.core.metrics import check_rows, map_blocks
from covey.core.params import Metric
from covey.jit.threads import spans
from covey.neighbors.candidates import Found
from covey.neighbors.cells import Cells, build_cells, search_cells
from covey.neighbors.search import search
from covey.neighbors.sparse import embed_sparse, search_sparse
from covey.neighbors.tree import Tree

_EXACT_VALUES = 1 << 21
_CELL_VALUES = 1 << 26  # the more queries each cell gets at once, the less each costs


@dataclass(frozen=True, eq=False)
class Finder:
    """Its index is built when it is first needed, and is not pickled."""

    points: Any  # a tree, or a sparse matrix by rising coordinates
    metric: Metric
    cells_for: int = 0  # the length of the lists, if their search was by cells

    def nearest(self, rows: Rows) -> tuple[Labels, Floats]:
        """Return each row's nearest point, and the squared distance to it."""
        if not isinstance(self.points, Tree):
            found = search_sparse(self.points, embed_sparse(rows, self.metric), 1)
            return found.indices[:, 0], found.squared_radius
        closest, squares = np.empty(len(rows), np.int32), np.empty(len(rows))

        def keep(found: Found, span: slice) -> None:
            closest[span], squares[span] = found.indices[:, 0], found.squared_radius

        if not self.cells_for:
            tree, size = self.points, max(_EXACT_VALUES // rows.shape[1], 256)
            each = map_blocks(
                lambda points, span: keep(search(tree, self.rounded(points), 1), span),
                rows,
                self.metric,
                "labels",
                size,
            )
            list(each)
            return closest, squares
        for span in spans(len(rows), _CELL_VALUES // rows.shape[1] + 1):
            keep(search_cells(self._cells, self._embedded(rows, span), 1), span)
        return closest, squares

    def rounded(self, points: Points) -> Any:
        """Return embedded rows as they would have been kept."""
        return (
            points
            if self.metric == "euclidean"
            else points.astype(self.points.points.dtype, copy=False)
        )

    def _embedded(self, rows: Rows, span: slice) -> Any:
        def some(points: Points, _: slice) -> Any:
            return self.rounded(points)

        try:
            return np.concatenate(list(map_blocks(some, rows[span], self.metric)))
        except CoveyError:
            check_rows(rows, self.metric)  # names the row as the caller counts it
            raise

    @cached_property
    def _cells(self) -> Cells:
        return build_cells(self.points.points, self.cells_for)

    def __getstate__(self) -> dict[str, Any]:
        return {"points": self.points, "metric": self.metric, "cells_for": self.cells_for}
