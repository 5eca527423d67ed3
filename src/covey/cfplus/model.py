"""A fitted CFPlus: labelled microclusters, and the stream they came from."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from covey.cfplus.density import Grouping
from covey.cfplus.label.cache import Labeller
from covey.cfplus.label.cells import own_cell_labeller
from covey.cfplus.label.nearest import Labellers
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.grid import MAX_DIMENSIONS, Grid
from covey.cfplus.summary.stream import Stream
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Labels, Points, Rows
from covey.core.errors import CoveyError
from covey.core.labels import NOISE, relabel, relabelled
from covey.core.metrics import from_chord, map_blocks, to_chord, unembed
from covey.core.model import State, check_columns
from covey.core.params import Auto
from covey.core.table import NO_WEIGHTS, Totals, block_rows, total_points
from covey.hierarchy.constants import usual_neighbors
from covey.hierarchy.density import survey
from covey.hierarchy.grow import coordinate_order
from covey.hierarchy.model import Nodes, TreeModel, tree_from_state, tree_state
from covey.neighbors import tree as kd
from covey.neighbors.search import search_own


class Microclusters(NamedTuple):
    """The leaf entries of the CF+ tree, in the user's units."""

    centers: Floats
    radii: Floats  # root mean square distance of the rows to the centre
    weights: Floats
    labels: Labels


@dataclass(frozen=True, eq=False)
class CFPlusModel(TreeModel):
    """Labelled microclusters. A row takes the label of its own cell, or of the nearest centre."""

    stream: Stream  # what `partial_fit` goes on from
    threshold: float  # in the user's units
    min_samples: int | Auto
    entries: Entries
    grid: Grid | None = field(default=None, kw_only=True)  # if `entries` are its cells

    @classmethod
    def of(
        cls, stream: Stream, entries: Entries, found: Grouping, grid: Grid | None = None
    ) -> "CFPlusModel":
        """Unless they are cells, the entries are put in the order in which they win ties."""
        assert stream.summary is not None
        leaves = found.leaves
        if grid is None:
            order = coordinate_order(entries.means)
            entries, leaves = entries.take(order), leaves[order]
        parts = stream, stream.summary.summariser.distance, found.min_samples, entries
        return cls(*parts, grid=grid, leaves=leaves, hierarchy=found.hierarchy)

    @property
    def params(self) -> CFPlusParams:
        return self.stream.params

    @property
    def n_columns(self) -> int:
        return self.stream.n_columns

    @property
    def nodes(self) -> Nodes:
        return Nodes(*self.entries)

    @property
    def chosen(self) -> dict[str, Any]:
        return {"threshold": self.threshold, "min_samples": self.min_samples}

    @property
    def microclusters(self) -> Microclusters:
        radii = from_chord(self.entries.radii, self.metric)
        centers = unembed(self.entries.means, self.metric)
        return Microclusters(centers, radii, self.entries.weights, self.labels)

    def neighborhoods(self) -> tuple[Floats, Floats]:
        tree, (radii, spacings) = (
            kd.build_tree(self.entries.means),
            np.empty((2, self.entries.size)),
        )
        lists = search_own(tree, usual_neighbors(len(radii))).indices
        around = survey(tree.points, self.entries.weights[tree.order], lists)
        radii[tree.order] = np.exp(around.near_radii)
        spacings[tree.order] = np.exp(around.near_radii - around.near_masses / 2)
        return np.maximum(radii, to_chord(self.threshold, self.metric)), spacings

    def predict(self, rows: Rows) -> Labels:
        return relabel(self.leaves_of(rows), self.hierarchy.labels)

    def leaves_of(self, rows: Rows) -> Labels:
        leaves = np.empty(len(rows), np.int32)
        label = self._labeller(rows)
        size = block_rows(rows, 0)
        for _ in map_blocks(
            lambda points, span: label(points, leaves[span]), rows, self.metric, "Labelling", size
        ):
            pass
        return leaves

    def leaves_and_totals(self, rows: Rows, weights: Floats = NO_WEIGHTS) -> tuple[Labels, Totals]:
        """Place at least one row, and add up each leaf's rows while they are in the cache."""
        leaves, n_leaves = np.empty(len(rows), np.int32), self.hierarchy.n_leaves
        label = self._labeller(rows)

        def block(points: Points, span: slice) -> Totals:
            label(points, leaves[span])
            return total_points(points, leaves[span], n_leaves, weights[span])

        size = max(block_rows(rows, 0), min(2 * n_leaves, 1 << 18))
        return leaves, reduce(Totals.plus, map_blocks(block, rows, self.metric, "Labelling", size))

    def settled_totals(self) -> Totals | None:
        """Return the totals of the leaves without reading the rows, if each stays in its cell."""
        return self.leaf_totals() if self.grid and not self.params.assign_all else None

    def leaf_totals(self) -> Totals:
        """Return the totals of the leaves that the microclusters imply."""
        means, weights, _ = self.entries
        return total_points(means, self.leaves, self.hierarchy.n_leaves, weights)

    def counted(self, totals: Totals) -> tuple["CFPlusModel", Labels, Totals]:
        """Give the leaves the sizes in `totals`, and make noise of the clusters that are too small.

        Returns the new model, the new number of each leaf, and the totals of the clusters.
        """
        params, tree = self.params, replace(self.hierarchy, sizes=totals.sizes)
        # With `assign_all`, the rows of a cluster dropped now would have to be labelled again.
        least = max(params.min_cluster_size, params.fewest_rows)
        least = 0 if params.assign_all or params.n_clusters else least
        counts = np.round(tree.cluster_sizes / self.stream.unit, 6)
        tree, numbers = tree.keeping((tree.cluster_sizes > 0) & (counts >= least * (least > 1)))
        sums = np.zeros((tree.n_clusters, totals.sums.shape[1]))
        np.add.at(sums, tree.labels, totals.sums[numbers != NOISE])
        model = replace(self, leaves=relabelled(self.leaves, numbers), hierarchy=tree)
        return model, numbers, Totals(tree.cluster_sizes, sums)

    def to_state(self) -> State:
        stream, tree = self.stream.to_state(), tree_state(self.leaves, self.hierarchy)
        arrays = stream.arrays | tree.arrays | self.entries.to_arrays("microcluster")
        grid = {"grid": [self.grid.side, *self.grid.offset]} if self.grid else {}
        return State(stream.values | tree.values | self.chosen | grid, arrays)

    @classmethod
    def from_state(cls, state: State) -> "CFPlusModel":
        if state.values["params"].get("max_radius") is not None:
            from covey.cfplus.hotspots.model import HotspotModel

            return HotspotModel.from_state(state)
        stream = Stream.from_state(state)
        entries = Entries.from_arrays(state.arrays, "microcluster", stream.dimensions)
        threshold, least = float(state.values["threshold"]), state.values.get("min_samples", 1)
        replace(stream.params, threshold=threshold, min_samples=least)  # checks them
        model = cls(stream, threshold, least, entries, **tree_from_state(state, entries.weights))
        if "grid" in state.values:
            side, x, y, z = map(float, state.values["grid"])
            if (
                not (side > 0 and np.isfinite(side + x + y + z))
                or stream.dimensions > MAX_DIMENSIONS
            ):
                raise CoveyError("The grid does not match the microclusters.")
            return replace(model, grid=Grid(side, (x, y, z)))
        if "reach" not in state.arrays:
            return model
        from covey.cfplus.wide.model import WideCFPlusModel

        return WideCFPlusModel.of_state(model, state)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the labellers, which are large and quick to build again."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def _labeller(self, rows: Rows) -> Labeller:
        check_columns(self.n_columns, rows)
        return self._own_cells if self.grid else self._labellers.for_rows(len(rows))

    @cached_property
    def _own_cells(self) -> Labeller:
        assert self.grid is not None
        means, leaves = self._hosts
        return own_cell_labeller(
            self.grid, means, leaves, lambda n_rows: self._labellers.for_rows(n_rows)
        )

    @cached_property
    def _labellers(self) -> Labellers:
        threshold = to_chord(self.threshold, self.metric)
        return Labellers(*self._hosts, threshold, self.params)

    @property
    def _hosts(self) -> tuple[Points, Labels]:
        """The centres that a row can take its leaf from, and their leaves."""
        kept = self.leaves != NOISE if self.params.assign_all else slice(None)
        return self.entries.means[kept], self.leaves[kept]
