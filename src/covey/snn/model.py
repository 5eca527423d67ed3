"""A fitted SNN model: the distinct points, each with its leaf and the radius of its list."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Points, Rows, for_kernel
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.core.metrics import dimensions, map_blocks, usable
from covey.core.model import State, check_columns
from covey.core.params import Metric, check_whole
from covey.hierarchy.model import Nodes, TreeModel, tree_from_state, tree_state
from covey.jit.threads import thread_count
from covey.neighbors.hashes import hashes_of
from covey.neighbors.search import search
from covey.neighbors.tree import LEAF, Tree, storage_type, tree_of_ordered
from covey.snn.params import Chosen, SNNParams


@dataclass(frozen=True, eq=False)
class SNNModel(TreeModel):
    """Labelled points. A row takes the label of the nearest, if it would be in that one's list."""

    given: SNNParams
    settings: Chosen
    width: int
    tree: Tree
    squared_radius: Floats  # from each point to its last neighbour

    @property
    def params(self) -> SNNParams:
        return self.given

    @property
    def metric(self) -> Metric:
        return "euclidean" if self.params.is_precomputed else self.params.metric

    @property
    def n_columns(self) -> int:
        return self.width

    @property
    def nodes(self) -> Nodes:
        """The points of a leaf share its rows equally, as their own copies are not kept."""
        places = self.leaves - NOISE
        shares = np.append(1, self.hierarchy.sizes) / np.bincount(places).clip(1)
        return Nodes(self.tree.points, shares[places], np.zeros(len(places)))

    def neighborhoods(self) -> tuple[Floats, Floats]:
        radii = np.sqrt(self.squared_radius)
        return radii, radii

    @property
    def chosen(self) -> dict[str, Any]:
        return asdict(self.settings)

    def predict(self, rows: Rows) -> Labels:
        """Return the label of each row's nearest point, or noise beyond that point's list."""
        check_columns(self.n_columns, rows)
        labels = np.empty(len(rows), np.int32)

        def label(points: Points, span: slice) -> None:
            found = search(self.tree, points, 1)
            closest = found.indices[:, 0]
            labels[span] = self.labels.take(closest)
            if not self.params.assign_all:
                labels[span][found.squared_radius > self.squared_radius.take(closest)] = NOISE

        list(map_blocks(label, rows, self.metric, "labels", _block_size(rows)))
        return labels

    def to_state(self) -> State:
        """Within a leaf of the k-d tree the points go by hash, so that no input order shows."""
        points = self.tree.points
        order = np.argsort(np.arange(len(points)) // LEAF << 32 | hashes_of(points))
        return self._state_in(order)

    def _state_in(self, order: Indices | slice) -> State:
        values, arrays = tree_state(self.leaves[order], self.hierarchy)
        values |= {"params": asdict(self.params), "chosen": self.chosen, "n_columns": self.width}
        arrays |= {"points": self.tree.points[order], "reach": self.squared_radius[order]}
        return State(values, arrays)

    @classmethod
    def from_state(cls, state: State) -> "SNNModel":
        """Rebuild a model, refusing a state that is not whole."""
        try:
            params = SNNParams(**state.values["params"])
            settings, n_columns = Chosen(**state.values["chosen"]), state.values["n_columns"]
            points, squares = state.arrays["points"], state.arrays["reach"]
            parts = tree_from_state(state, np.ones(len(points)))
        except (KeyError, TypeError) as error:
            raise CoveyError(f"The SNN model is not whole: {error}.") from error
        check_whole("n_columns", n_columns, 1)
        has_own_points = not (params.is_precomputed or "indptr" in state.arrays)
        width = dimensions(n_columns, params.metric) if has_own_points else points.shape[-1]
        whole = (
            points.shape == (len(squares), width)
            and squares.ndim == 1
            and (squares >= 0).all()
            and usable(np.array([[points.min(), points.max()]]), "euclidean").all()
        )
        if not whole:
            raise CoveyError("The SNN model is not whole: its arrays do not fit together.")
        tree = tree_of_ordered(for_kernel(points, storage_type(points)), np.arange(len(points)))
        model = cls(params, settings, n_columns, tree, for_kernel(squares, np.float64), **parts)
        if "gap" not in state.values and has_own_points:
            return model
        from covey.snn.wide.model import WideSNNModel

        return WideSNNModel.of(model, state)


def _block_size(rows: Rows) -> int:
    """Return blocks as large as is cheap, since a search is faster the closer its queries lie."""
    most = min((1 << 22) // int(rows.shape[1]), 1 << 18)
    return max(min(most, -(-len(rows) // thread_count())), 256)
