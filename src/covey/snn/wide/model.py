"""A fitted SNN model of points in many dimensions, sparse points, or points known by distances."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from covey.core.arrays import Floats, Labels, Rows
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.core.model import State, check_columns
from covey.core.params import check_whole
from covey.hierarchy.communities.points import cut_by_centers, firmness_of, leaf_totals
from covey.neighbors.finder import Finder
from covey.snn.model import SNNModel


@dataclass(frozen=True, eq=False)
class WideSNNModel(SNNModel):
    """A row takes the label of the nearest point, unless a gap lies between the two.

    For sparse points and for distances, the tree holds a few coordinates that stand for each point.
    """

    gap: float  # this many times a point's `squared_radius` away from it, a row is noise
    sparse: Any = None  # the points, if they are sparse

    def cut(self, n_clusters: int) -> Self:
        def centers() -> Floats:
            ones = np.ones(len(self.leaves))
            return leaf_totals(self.tree.points, ones, self.leaves, self.hierarchy.n_leaves).means()

        check_whole("n_clusters", n_clusters, 1)
        return replace(self, hierarchy=cut_by_centers(self.hierarchy, centers, n_clusters))

    def predict(self, rows: Rows) -> Labels:
        closest, squares = self._nearest(rows)
        is_near = self.params.assign_all | (squares <= self.gap * self.squared_radius[closest])
        return np.where(is_near, self.labels[closest], NOISE)

    def score_samples(self, rows: Rows) -> Floats:
        """Return, from 0 to 1, how near each row lies to a point, and that to its neighbours."""
        closest, squares = self._nearest(rows)
        return self._scores(squares + self.squared_radius[closest], self.labels[closest])

    @cached_property
    def firmness(self) -> Floats:
        return self._scores(self.squared_radius, self.labels)

    def _scores(self, squares: Floats, labels: Labels) -> Floats:
        scores = firmness_of(squares, float(np.median(self.squared_radius)))
        return np.where(labels == NOISE, 0.0, scores)

    def _nearest(self, rows: Rows) -> tuple[Labels, Floats]:
        if self.params.is_precomputed:
            raise CoveyError(
                'A model of metric="precomputed" has no points to compare new rows with. '
                "Use labels_ and probabilities_, or fit on the rows themselves."
            )
        check_columns(self.n_columns, rows)
        return self._finder.nearest(rows)

    @cached_property
    def _finder(self) -> Finder:
        if self.sparse is not None:
            return Finder(self.sparse, self.metric)
        by_cells = self.settings.search == "approximate"
        return Finder(self.tree, self.metric, self.settings.n_neighbors * by_cells)

    @property
    def _has_own_points(self) -> bool:
        return self.sparse is None and not self.params.is_precomputed

    def to_state(self) -> State:
        values, arrays = super().to_state() if self._has_own_points else self._state_in(slice(None))
        if self.sparse is not None:
            arrays |= {name: getattr(self.sparse, name) for name in ("data", "indices", "indptr")}
        return State(values | {"gap": self.gap}, arrays)

    @classmethod
    def of(cls, plain: SNNModel, state: State) -> Self:
        """Add to a model that was read from a state what else the state holds."""
        from scipy.sparse import csr_array

        (values, arrays), sparse = state, None
        if "indptr" in arrays:
            parts = arrays["data"].astype(np.float64), arrays["indices"], arrays["indptr"]
            sparse = csr_array(parts, shape=(len(plain.leaves), plain.width))
            sparse.check_format()
        if not values["gap"] >= 1:
            raise CoveyError("The SNN model is not whole: its gap is below 1.")
        return cls(**vars(plain), gap=float(values["gap"]), sparse=sparse)
