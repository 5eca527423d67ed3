"""A fitted CFPlus whose microclusters are the leaves of a tree of communities."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self, TypeVar

import numpy as np

from covey.cfplus.model import CFPlusModel
from covey.cfplus.summary.sample import MOST_POINTS, Sample
from covey.cfplus.summary.stream import Stream
from covey.cfplus.summary.summary import WeightTotals
from covey.cfplus.tree.entries import Entries
from covey.cfplus.wide.summary import Remnant, WideSummary
from covey.core.arrays import Floats, Indices, Labels, Points, Rows
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.core.metrics import map_blocks
from covey.core.model import State, check_columns
from covey.core.table import NO_WEIGHTS, Totals, total_points
from covey.hierarchy.communities.points import firmness_of
from covey.neighbors.search import nearest
from covey.neighbors.tree import Tree, build_tree

_BLOCK_VALUES = 1 << 20
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False, kw_only=True)
class WideCFPlusModel(CFPlusModel):
    """A row takes the label of the nearest centre, if it is within that one's reach."""

    reach: Floats  # of each microcluster, squared
    counts: Indices  # the sampled points in each
    cutoff: int  # of the sample
    weight_totals: WeightTotals
    scale: float  # the weight of all the rows over that of the sampled ones

    def leaves_of(self, rows: Rows) -> Labels:
        return np.concatenate(
            [self.leaves[:0], *self._map(rows, lambda points, _: self._place(points))]
        )

    def leaves_and_totals(self, rows: Rows, weights: Floats = NO_WEIGHTS) -> tuple[Labels, Totals]:
        leaves = np.empty(len(rows), np.int32)

        def block(points: Points, span: slice) -> Totals:
            leaves[span] = self._place(points)
            return total_points(points, leaves[span], self.hierarchy.n_leaves, weights[span])

        return leaves, reduce(Totals.plus, self._map(rows, block))

    def score_samples(self, rows: Rows) -> Floats:
        """Return, from 0 to 1, how near each row lies to the centre of a microcluster."""
        members = self.entries.take(np.flatnonzero(self.leaves != NOISE))
        # A few strangers lie near their own mean, so measure as if from that of the others.
        others = (1 - 1 / self.counts).clip(1 / 2)

        def score(points: Points, _: slice) -> Floats:
            if self._centers is None:
                return np.zeros(len(points))
            closest, squares = nearest(self._centers, points)
            usual = float(members.spreads.sum() / members.weights.sum())
            return firmness_of(squares / others[closest] ** 2, usual or self.reach.max())

        return np.concatenate([np.empty(0), *self._map(rows, score)])

    def _map(self, rows: Rows, function: Callable[[Points, slice], Result]) -> Iterable[Result]:
        check_columns(self.n_columns, rows)
        size = max(_BLOCK_VALUES // rows.shape[1], 2048)
        return map_blocks(function, rows, self.metric, "Labelling", size)

    def _place(self, points: Points) -> Labels:
        if self._centers is None:
            return np.full(len(points), NOISE, np.int32)
        closest, squares = nearest(self._centers, points)
        is_near = self.params.assign_all | (squares <= self.reach[closest])
        return np.where(is_near, self.leaves[closest], NOISE)

    @cached_property
    def _centers(self) -> Tree | None:
        # The microclusters of a cluster that proved too small stay, so that its rows remain noise.
        searched = np.flatnonzero(
            self.leaves != NOISE if self.params.assign_all else self.reach > 0
        )
        return build_tree(self.entries.means, searched) if len(searched) else None

    def to_state(self) -> State:
        """Return no sample: the microclusters are all that a later `partial_fit` goes on from."""
        values, arrays = CFPlusModel.to_state(
            replace(self, stream=Stream(self.params, self.n_columns))
        )
        wide = {"tally": list(self.weight_totals), "scale": self.scale}
        return State(
            values | wide,
            arrays
            | {
                "reach": self.reach,
                "counts": self.counts,
                "cutoff": np.array([self.cutoff], np.uint64),
            },
        )

    @classmethod
    def of_state(cls, plain: CFPlusModel, state: State) -> Self:
        """Add to a model that was read from a state what else the state holds."""
        (values, arrays), entries = state, plain.entries
        reach, counts = np.array(arrays["reach"], float), np.array(arrays["counts"], np.int64)
        (rows, weight), scale = values["tally"], float(values["scale"])
        cutoff = int(arrays["cutoff"].astype(np.uint64, casting="safe")[0])
        fits = reach.shape == counts.shape == (entries.size,) and (reach >= 0).all()
        if not (
            fits
            and counts.min() > 0
            and counts.sum() <= MOST_POINTS
            and min(rows, weight, scale) > 0
        ):
            raise CoveyError("The microclusters are not consistent.")
        members, totals = np.flatnonzero(reach > 0), WeightTotals(int(rows), float(weight))
        sampled = Entries(entries.means, entries.weights / scale, entries.spreads / scale)
        remnant = Remnant(sampled.take(members), counts[members], cutoff)
        stream = replace(plain.stream, wide=WideSummary(Sample(plain.metric), totals, (remnant,)))
        known: dict[str, Any] = plain.__getstate__() | {
            "stream": stream,
            "reach": reach,
            "counts": counts,
        }
        return cls(**known, cutoff=cutoff, weight_totals=totals, scale=scale)
