"""Fitted hotspots: discs in the order in which they were taken."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from covey.cfplus.hotspots.cells import CellStream, snapped
from covey.cfplus.hotspots.discs import (
    CENTER,
    FENCE,
    Ground,
    first_discs,
    fullest_discs,
    usable_radius,
)
from covey.cfplus.model import CFPlusModel
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Labels, Rows
from covey.core.errors import CoveyError, TooFewClusters
from covey.core.labels import NOISE, number_clusters, relabel
from covey.core.metrics import from_chord, map_blocks, onto_surface, spatial, sphere_of, unembed
from covey.core.model import State, check_columns
from covey.core.params import check_whole
from covey.core.table import ClusterTable, total_points
from covey.hierarchy.model import saved_tree
from covey.hierarchy.tree import ClusterTree
from covey.neighbors.search import nearest
from covey.neighbors.tree import Tree, build_tree

# A radius over the most that a row is from the middle of its seed's cell. At 2 the top 20 hold
# 0.4% fewer rows, and at 8 no more (`python -m benchmarks.hotspots`).
SEEDS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class HotspotModel(CFPlusModel):
    """A row belongs to the first disc that holds it. Each disc's rows are one microcluster.

    Each hotspot is a leaf, with its label for a number. Discs too small to count are noise.
    """

    pairs: Floats  # (discs, fence or centre, dimensions)
    extents: Floats  # from the mean of each disc's rows to the farthest of its cells' means
    side: float

    @property
    def radius(self) -> float:
        most = CellStream(self.params, self.n_columns).radius
        return usable_radius(most, self.side, self.pairs.shape[2])

    @property
    def chosen(self) -> dict[str, Any]:
        given = {} if self.params.threshold == "auto" else {"threshold": self.threshold}
        return {"max_radius": self.params.max_radius} | (given if self.params.window else {})

    def leaves_of(self, rows: Rows) -> Labels:
        check_columns(self.n_columns, rows)
        if not (self.n_clusters and len(rows)):
            return np.full(len(rows), NOISE, np.int32)
        tree, fences, radius = self._discs, self.pairs[:, FENCE].copy(), self.radius
        discs = map_blocks(
            lambda points, _: first_discs(tree, fences, snapped(points, self.side), radius),
            rows,
            self.metric,
            "Labelling",
        )
        return relabel(np.concatenate(list(discs)), self.leaves)

    def labels_of(self, leaves: Labels) -> Labels:
        return np.where(leaves < self.n_clusters, leaves, np.int32(NOISE))

    def cut(self, n_clusters: int) -> Self:
        """Return the model of the fullest so many hotspots. The others become noise."""
        check_whole("n_clusters", n_clusters, 1)
        if n_clusters > self.n_clusters:
            raise TooFewClusters(
                f"n_clusters={n_clusters} is more than the {self.n_clusters} hotspots of this "
                "model. Ask for fewer, or fit again with this n_clusters."
            )
        model = replace(self, hierarchy=ClusterTree.flat(self.hierarchy.sizes[:n_clusters]))
        return replace(model, leaves=model.labels_of(self.leaves))

    def score_samples(self, rows: Rows) -> Floats:
        """Return 1 at the centre of a hotspot, a half at its rim, and less beyond."""
        check_columns(self.n_columns, rows)
        if not (self.n_clusters and len(rows)):
            return np.zeros(len(rows))
        tree = build_tree(self.pairs[:, CENTER], np.flatnonzero(self.leaves != NOISE))
        squares = map_blocks(lambda points, _: nearest(tree, points)[1], rows, self.metric)
        return np.asarray(1 / (1 + np.sqrt(np.concatenate(list(squares))) / self.radius))

    def estimated_table(self) -> ClusterTable:
        discs = np.argsort(self.leaves)[len(self.leaves) - self.n_clusters :]
        entries = self.entries.take(discs)
        return ClusterTable(
            entries.weights,
            unembed(entries.means, self.metric),
            from_chord(self.extents[discs], self.metric),
            from_chord(entries.radii, self.metric),
            np.full(self.n_clusters, -1),
        )

    def to_state(self) -> State:
        values, arrays = super().to_state()
        discs = {"disc_pairs": self.pairs, "disc_extents": self.extents}
        return State(values | {"disc_side": self.side}, arrays | discs)

    @classmethod
    def from_state(cls, state: State) -> Self:
        (values, arrays), stream, tree = state, CellStream.from_state(state), saved_tree(state)
        entries = Entries.from_arrays(arrays, "microcluster", stream.dimensions)
        leaves = arrays["leaves"].astype(np.int32, casting="safe")
        pairs, extents = (np.array(arrays[f"disc_{name}"], float) for name in ("pairs", "extents"))
        if not (
            pairs.shape == (entries.size, 2, stream.dimensions)
            and np.isfinite(pairs).all()
            and extents.shape == leaves.shape == entries.weights.shape
            and np.array_equal(np.sort(leaves[leaves != NOISE]), tree.labels)
            and not len(tree.joins)
        ):
            raise CoveyError("The discs are not consistent.")
        side = replace(stream, least_side=0).checked_side(values["disc_side"])
        return cls._of(stream, entries, leaves, tree.sizes, pairs, extents, side)

    @classmethod
    def find(cls, stream: CellStream) -> Self:
        """Return the hotspots of the rows in a stream."""
        stream = stream.finished()
        (cells,), params, side = stream.parts, stream.params, stream.side
        radius = usable_radius(stream.radius, side, stream.dimensions)
        seeds, tree = cells.added_up(stream.side_at(SEEDS)), build_tree(cells.middles)
        starts = onto_surface(seeds.means[np.lexsort(seeds.middles.T)], params.metric)
        weights, offsets = cells.weights[tree.order], cells.offsets[tree.order]
        ground = Ground(tree, weights, offsets, radius, *sphere_of(params.metric, starts.shape[1]))
        least = (params.min_cluster_size - 1e-6) * stream.unit
        least = least if params.min_cluster_size > 1 else weights.min()
        pairs, sizes = fullest_discs(ground, starts, least, params.n_clusters)
        leaves = number_clusters(sizes, np.arange(len(sizes))[:, None].astype(float))
        leaves[leaves >= (params.n_clusters or len(leaves))] = NOISE
        needed = slice(np.flatnonzero(leaves != NOISE).max(initial=-1) + 1)
        pairs, sizes, leaves = pairs[needed], sizes[needed], leaves[needed]
        centers = pairs[:, CENTER]
        discs = np.full(len(weights), NOISE, np.int32)
        if len(centers):
            discs = first_discs(build_tree(centers), pairs[:, FENCE].copy(), cells.middles, radius)
        inside = np.flatnonzero(discs != NOISE)
        discs, means, weights = discs[inside], cells.means[inside], cells.weights[inside]
        middles = centers + total_points(means - centers[discs], discs, len(sizes), weights).means()
        reach = spatial(means - onto_surface(middles, params.metric)[discs], params.metric)
        squares, extents = np.square(reach).sum(axis=1), np.zeros(len(sizes))
        np.maximum.at(extents, discs, np.sqrt(squares))
        spreads = np.bincount(discs, weights * squares, len(sizes)).astype(float)
        ranked = np.sort(sizes[leaves != NOISE])[::-1].copy()
        entries = Entries(middles, sizes, spreads)
        return cls._of(stream, entries, leaves, ranked, pairs, extents, side)

    @classmethod
    def _of(
        cls,
        stream: CellStream,
        entries: Entries,
        leaves: Labels,
        sizes: Floats,
        pairs: Floats,
        extents: Floats,
        side: float,
    ) -> Self:
        tree, threshold = ClusterTree.flat(sizes), stream.params.scale
        assert threshold is not None
        discs = {"leaves": leaves, "pairs": pairs, "extents": extents}
        return cls(stream, threshold, 1, entries, hierarchy=tree, side=side, **discs)  # type: ignore[arg-type]

    @cached_property
    def _discs(self) -> Tree:
        return build_tree(self.pairs[:, CENTER])
