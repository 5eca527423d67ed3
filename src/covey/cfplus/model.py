"""A fitted CFPlus: labelled microclusters, and the stream they came from."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from covey.cfplus.label.cache import CACHED_CENTERS, Labeller, settled_labels
from covey.cfplus.label.nearest import Labellers, labeller, make_centers
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.grid import MAX_DIMENSIONS
from covey.cfplus.summary.stream import Stream
from covey.cfplus.tree.build import CFTree, Index, build_tree
from covey.cfplus.tree.entries import Entries
from covey.cfplus.tree.search import Centers
from covey.core.arrays import Floats, Indices, Labels, Points, Rows
from covey.core.errors import CoveyError
from covey.core.labels import NOISE, number_clusters, relabel
from covey.core.metrics import from_chord, map_blocks, onto_surface, to_chord, unembed
from covey.core.model import State, check_columns
from covey.core.params import Metric
from covey.core.table import NO_WEIGHTS, ClusterTable, Totals, block_rows, total_points


class Microclusters(NamedTuple):
    """The leaf entries of the CF+ tree, in leaf order and in the user's units."""

    centers: Floats
    radii: Floats  # root mean square distance of the rows to the centre
    weights: Floats
    labels: Labels


@dataclass(frozen=True, eq=False)
class CFPlusModel:
    """Labelled microclusters. A row takes the label of the nearest centre."""

    stream: Stream  # what `partial_fit` goes on from
    threshold: float  # in the user's units
    entries: Entries
    labels: Labels
    tree: CFTree | None = field(default=None, repr=False)  # of `entries`, if one is at hand

    @classmethod
    def of_groups(
        cls,
        stream: Stream,
        threshold: float,
        entries: Entries,
        groups: Indices,
        tree: CFTree | None = None,
    ) -> "CFPlusModel":
        """Return the model whose clusters are the large enough groups, numbered by weight."""
        labels = groups.astype(np.int32)
        draft = cls(stream, threshold, entries, labels, tree)
        return draft._renumbered(draft.entry_totals(), stream.params.min_cluster_size)[0]

    @property
    def params(self) -> CFPlusParams:
        return self.stream.params

    @property
    def metric(self) -> Metric:
        return self.params.metric

    @property
    def n_columns(self) -> int:
        return self.stream.n_columns

    @cached_property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def chosen(self) -> dict[str, Any]:
        return {"threshold": self.threshold}

    @property
    def microclusters(self) -> Microclusters:
        radii = from_chord(self.entries.radii, self.metric)
        centers = unembed(self.entries.means, self.metric)
        return Microclusters(centers, radii, self.entries.weights, self.labels)

    def predict(self, rows: Rows) -> Labels:
        labels = np.empty(len(rows), np.int32)
        label = self._labeller(rows)
        size = self._block_rows(rows)
        for _ in map_blocks(
            lambda points, span: label(points, labels[span]), rows, self.metric, "Labelling", size
        ):
            pass
        return labels

    def predict_and_total(self, rows: Rows, weights: Floats = NO_WEIGHTS) -> tuple[Labels, Totals]:
        """Label at least one row, and add up each cluster's rows while they are in the cache."""
        labels = np.empty(len(rows), np.int32)
        label = self._labeller(rows)

        def block(points: Points, span: slice) -> Totals:
            label(points, labels[span])
            return total_points(points, labels[span], self.n_clusters, weights[span])

        size = max(self._block_rows(rows), min(2 * self.n_clusters, 1 << 18))
        return labels, reduce(Totals.plus, map_blocks(block, rows, self.metric, "Labelling", size))

    def settled_totals(self) -> Totals | None:
        """Return the totals of the rows without reading them, if no cell of theirs is in doubt.

        The summary must be that of `Summary.finished`.
        """
        summary = self.stream.summary
        if summary is None or not summary.summariser.has_grid:
            return None
        (cells,) = summary.parts
        labels = settled_labels(*self._search, summary.summariser.grid, cells.means)
        if labels is None:
            return None
        return total_points(cells.means, labels, self.n_clusters, cells.weights)

    def entry_totals(self) -> Totals:
        return total_points(self.entries.means, self.labels, self.n_clusters, self.entries.weights)

    def renumbered(self, totals: Totals) -> tuple["CFPlusModel", Labels, Totals]:
        """Number the clusters by the sizes in `totals`, making noise of those too small.

        Returns the new model, the new number of each old label, and the totals in the new order.
        """
        # With `assign_all`, the rows of a cluster dropped now would have to be labelled again.
        return self._renumbered(
            totals, 1 if self.params.assign_all else self.params.min_cluster_size
        )

    def _renumbered(self, totals: Totals, least: int) -> tuple["CFPlusModel", Labels, Totals]:
        counts = np.round(totals.sizes / self.stream.unit, 6)  # so that equal shares tie
        kept = totals.sizes > 0 if least == 1 or self.params.n_clusters else counts >= least
        numbers = number_clusters(np.where(kept, counts + 1, 0), totals.means())
        order = np.argsort(numbers)[np.count_nonzero(numbers == NOISE) :]
        model = replace(self, labels=relabel(self.labels.copy(), numbers))
        return model, numbers, Totals(totals.sizes[order], totals.sums[order])

    def estimated_table(self) -> ClusterTable:
        """Return the table that the microclusters imply, for when the rows are gone."""
        totals, members = self.entry_totals(), np.flatnonzero(self.labels != NOISE)
        entries, labels = self.entries.take(members), self.labels[members]
        centers = onto_surface(totals.means(), self.metric)
        offsets = np.linalg.norm(entries.means - centers[labels], axis=1)
        reach = np.zeros(self.n_clusters)
        np.maximum.at(reach, labels, offsets + entries.radii)
        spreads = np.bincount(labels, entries.weights * offsets**2 + entries.spreads, len(reach))
        return ClusterTable(
            totals.sizes,
            unembed(centers, self.metric),
            from_chord(reach, self.metric),
            from_chord(np.sqrt(spreads / totals.sizes), self.metric),
            np.full(self.n_clusters, -1),
        )

    def to_state(self) -> State:
        stream = self.stream.to_state()
        arrays = {**stream.arrays, **self.entries.to_arrays("microcluster"), "labels": self.labels}
        return State({**stream.values, "threshold": self.threshold}, arrays)

    @classmethod
    def from_state(cls, state: State) -> "CFPlusModel":
        stream = Stream.from_state(state)
        entries = Entries.from_arrays(state.arrays, "microcluster", stream.dimensions)
        labels = np.array(state.arrays["labels"], np.int32)
        threshold = replace(stream.params, threshold=float(state.values["threshold"])).threshold
        fits = labels.shape == (entries.size,) and entries.size > 0
        if not (fits and labels.min() >= NOISE and labels.max() < entries.size):
            raise CoveyError("The labels do not match the microclusters.")
        return cls(stream, float(threshold), entries, labels)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the tree, which is large and quick to build again."""
        kept = ("stream", "threshold", "entries", "labels")
        return {"tree": None, **{name: getattr(self, name) for name in kept}}

    def _block_rows(self, rows: Rows) -> int:
        # With many microclusters a row can cost a search, and Ctrl-C waits for a block.
        most = block_rows(rows, 0)
        if rows.shape[1] <= MAX_DIMENSIONS:
            return most if self.entries.size <= CACHED_CENTERS else 1 << 20
        return max(min(most, (1 << 25) // self.entries.size), 64)

    def _labeller(self, rows: Rows) -> Labeller:
        check_columns(self, rows)
        return self._labellers.for_rows(len(rows))

    @cached_property
    def _labellers(self) -> Labellers:
        summary, threshold = self.stream.summary, to_chord(self.threshold, self.metric)
        known = summary.parts[0].means if summary and summary.parts else None
        return Labellers(partial(labeller, *self._search, threshold, known=known))

    @cached_property
    def _search(self) -> tuple[Index, Centers]:
        tree, ranks = self.tree, np.arange(self.entries.size)
        reach = 2 * to_chord(self.threshold, self.metric)
        if self.params.assign_all and self.n_clusters:
            ranks, reach = np.flatnonzero(self.labels != NOISE), np.inf
        if tree is None or len(ranks) < self.entries.size:
            tree = build_tree(self.entries.take(ranks), 0.0, self.params)
            ranks = ranks[tree.sources]
        return tree.search, make_centers(tree, self.labels[ranks], ranks, reach)
