"""All that a stream in many dimensions remembers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.sample import Sample
from covey.cfplus.summary.summary import WeightTotals
from covey.cfplus.tree.entries import Entries
from covey.cfplus.wide.microclusters import stand_ins
from covey.core.arrays import Floats, Indices, Rows
from covey.core.metrics import to_chord
from covey.core.params import Metric
from covey.core.table import NO_WEIGHTS
from covey.hierarchy.communities.find import JUDGES
from covey.neighbors.dimension import FEW_DIMENSIONS, SAMPLE, Extent, extent_of
from covey.neighbors.search import search
from covey.neighbors.tree import build_tree


class Remnant(NamedTuple):
    """What a saved model keeps of its sample."""

    entries: Entries  # in the sample's weights
    counts: Indices
    cutoff: int


@dataclass(frozen=True)
class WideSummary:
    """Operations return a new summary."""

    sample: Sample
    weight_totals: WeightTotals
    remnants: tuple[Remnant, ...] = ()

    @classmethod
    def empty(cls, metric: Metric) -> "WideSummary":
        return cls(Sample(metric), WeightTotals())

    def plus(self, rows: Rows, weights: Floats = NO_WEIGHTS) -> "WideSummary":
        totals = self.weight_totals.plus(WeightTotals.of(len(rows), weights))
        return replace(self, sample=self.sample.plus(rows, weights), weight_totals=totals)

    def joined(self, other: "WideSummary") -> "WideSummary":
        totals = self.weight_totals.plus(other.weight_totals)
        return WideSummary(self.sample.merged(other.sample), totals, self.remnants + other.remnants)

    @cached_property
    def whole_sample(self) -> Sample:
        """The sample as one part, with stand-ins for the points of saved models."""
        sample, metric = self.sample, self.sample.metric
        for remnant in self.remnants:
            drawn = (stand_ins(*remnant, metric),) if len(remnant.counts) else ()
            sample = sample.merged(Sample(metric, drawn, remnant.cutoff))
        return sample.compact()

    @cached_property
    def extent(self) -> Extent:
        return extent_of(self.whole_sample.points[:SAMPLE])

    def suits(self, params: CFPlusParams) -> bool:
        """Whether communities serve these rows better than a CF+ tree.

        Under a threshold that most points have no neighbour within, no mean can drift, and the tree
        finds the few rows that are so near, which a sample would miss.
        """
        if not (self.weight_totals.rows and self.extent.is_wide):
            return False
        if params.threshold == "auto":
            return True
        points = self.whole_sample.points[:JUDGES]
        nearest = search(build_tree(points), points[: SAMPLE // 4], 2).squared_radius
        return bool(np.median(nearest) <= longest_square(params))


def longest_square(params: CFPlusParams) -> float:
    """Return the squared length of a link between two rows a threshold from their centre."""
    return (
        np.inf if params.threshold == "auto" else 2 * to_chord(params.threshold, params.metric) ** 2
    )


def may_be_wide(params: CFPlusParams, n_columns: int) -> bool:
    """Whether it is worth looking at the rows. Densities and times need the CF+ tree."""
    is_free = params.valley > 0 and params.min_samples in ("auto", 1) and params.window is None
    return is_free and params.metric != "geo" and n_columns > FEW_DIMENSIONS


def wide_summary(
    batches: Iterable[Rows], params: CFPlusParams, weights: Floats
) -> WideSummary | None:
    """Return the summary of the rows, if it suits them. With weights they are one batch."""
    summary = WideSummary.empty(params.metric)
    for rows in batches:
        summary = summary.plus(rows, weights)
    return summary if summary.suits(params) else None
