"""A fitted SNN model: the distinct points, each with its label and its reach."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from covey.core.arrays import Floats, Labels, Points, Rows, for_kernel
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.core.metrics import dimensions, map_blocks, usable
from covey.core.model import State, check_columns
from covey.core.params import Metric, check_whole
from covey.jit.threads import thread_count
from covey.neighbors.search import search
from covey.neighbors.tree import Tree, storage_type, tree_of_ordered
from covey.snn.params import Chosen, SNNParams


@dataclass(frozen=True, eq=False)
class SNNModel:
    """Follows `covey.core.model.Model`."""

    params: SNNParams
    settings: Chosen
    n_columns: int
    tree: Tree
    labels: Labels  # of the tree's points
    reach: Floats  # the squared chord from each point to its last neighbour

    @property
    def metric(self) -> Metric:
        return self.params.metric

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def chosen(self) -> dict[str, Any]:
        return asdict(self.settings)

    def predict(self, rows: Rows) -> Labels:
        """Return the label of each row's nearest point, or noise beyond that point's reach."""
        check_columns(self, rows)
        labels = np.empty(len(rows), np.int32)

        def label(points: Points, span: slice) -> None:
            found = search(self.tree, points, 1)
            closest = found.indices[:, 0]
            labels[span] = self.labels.take(closest)
            if not self.params.assign_all:
                labels[span][found.squared_radius > self.reach.take(closest)] = NOISE

        list(map_blocks(label, rows, self.metric, "labels", _block_size(rows)))
        return labels

    def to_state(self) -> State:
        values = {"params": asdict(self.params), "chosen": self.chosen, "n_columns": self.n_columns}
        arrays = {"points": self.tree.points, "labels": self.labels, "reach": self.reach}
        return State(values, arrays)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a model, refusing a state that is not whole."""
        try:
            params = SNNParams(**state.values["params"])
            settings, n_columns = Chosen(**state.values["chosen"]), state.values["n_columns"]
            points, labels, reach = (state.arrays[name] for name in ("points", "labels", "reach"))
        except (KeyError, TypeError) as error:
            raise CoveyError(f"The SNN model is not whole: {error}.") from error
        check_whole("n_columns", n_columns, 1)
        whole = (
            labels.ndim == 1
            and labels.dtype == np.int32
            and points.shape == (len(labels), dimensions(n_columns, params.metric))
            and reach.shape == labels.shape != (0,)
            and NOISE <= labels.min() <= labels.max() < len(labels)
            and (reach >= 0).all()
            and usable(np.array([[points.min(), points.max()]]), "euclidean").all()
        )
        if not whole:
            raise CoveyError("The SNN model is not whole: its arrays do not fit together.")
        tree = tree_of_ordered(for_kernel(points, storage_type(points)), np.arange(len(points)))
        return cls(params, settings, n_columns, tree, labels, for_kernel(reach, np.float64))


def _block_size(rows: Rows) -> int:
    """Return blocks as large as is cheap, since a search is faster the closer its queries lie."""
    most = min((1 << 22) // int(rows.shape[1]), 1 << 18)
    return max(min(most, -(-len(rows) // thread_count())), 256)
