"""The clusters of a sample on a ladder of thresholds, from coarse to fine."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, islice

import numpy as np

from covey.cfplus.density import paths, survey
from covey.cfplus.erc import AllLinks
from covey.cfplus.label.nearest import labeller, make_centers
from covey.cfplus.params import CFPlusParams
from covey.cfplus.peaks import merge_peaks
from covey.cfplus.summary.grid import MAX_DIMENSIONS
from covey.cfplus.summary.summariser import Summariser, anchor_of, places_on_a_line
from covey.cfplus.summary.summary import ANCHOR_ROWS, WeightTotals
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Labels, Mask
from covey.core.labels import NOISE
from covey.core.metrics import from_chord, to_chord
from covey.core.stability import entropy
from covey.jit.decorators import kernel
from covey.jit.threads import parallel_map
from covey.neighbors.distinct import hashes_of

_FEW_POINTS = 12_000  # up to here chance decides much, and closely spaced scales are affordable
_LEAST_PROBES = 4096
_LEAST_CELLS = 200  # that the probes of a large sample fill at the first scale worth a look
_CHAIN_DOUBT = 2.5  # how much less the peak of a cluster without width counts


@dataclass(frozen=True)
class Rung:
    """The clusters at one scale of the ladder."""

    threshold: float  # in the user's units
    weights: Floats  # of the microclusters
    counts: Floats  # the rows of each cluster
    significance: Floats  # how far its peak stands above its highest saddle, in counting noise
    probed: Labels  # the cluster of each probe, or -1

    @property
    def microclusters(self) -> int:
        return len(self.weights)

    @property
    def detail(self) -> float:
        """How many microclusters the bulk of the rows lie in; outskirts hardly count."""
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())

    @cached_property
    def shares(self) -> Floats:
        return self.counts / float(self.counts.sum())

    @cached_property
    def large(self) -> Mask:
        """Which clusters are not noise. The user's `min_cluster_size` does not move the choice."""
        return self.counts >= CFPlusParams.min_cluster_size

    @cached_property
    def noise(self) -> float:
        return float(self.shares[~self.large].sum())

    @cached_property
    def effective_clusters(self) -> float:
        """How many clusters of equal size would give as much information; specks hardly count."""
        return round(math.exp(entropy(self.counts)), 1)

    def sizeable(self, among: float) -> int:
        """Count the clusters that are more than specks, if there should be about `among`."""
        return int(np.count_nonzero(self.large & (self.shares * among > 0.1)))

    def recurrence(self, other: "Rung", weights: Floats) -> Floats:
        """Return how well each cluster recurs at another scale, given the probes' weights."""
        return recurrence_of(self.probed, len(self.counts), other, weights)


class Ladder:
    """Works out scales for a sample. It sees copies as weights, and not the order of the rows."""

    def __init__(self, sample: Entries, params: CFPlusParams) -> None:
        places = places_on_a_line(sample.means)
        order = np.argsort(places)
        starts = np.flatnonzero(np.diff(places[order], prepend=np.nan))
        unit = WeightTotals.of(sample.size, sample.weights).unit
        counts = np.add.reduceat(sample.weights[order], starts) / unit
        self.distinct = Entries.of_points(
            sample.means.take(order[starts], axis=0), counts.round(6) + 1e-9
        )
        self._stride = -(-len(starts) // max(_LEAST_PROBES, len(starts) // 24))
        # On a sphere a point's own value picks it, so other rows change nothing. Elsewhere its rank
        # does, so that neither scale nor shift does.
        by_rank = params.metric == "euclidean"
        numbers = np.arange(len(starts)) if by_rank else hashes_of(self.distinct.means)
        self._probed = np.flatnonzero(numbers % self._stride == 0)
        self.probes = self.distinct.take(self._probed)
        # The grid of the fit itself, if the sample is all the rows.
        self._anchor = anchor_of(sample.means[:ANCHOR_ROWS], params.metric)
        self._params = params
        self.is_large = self.distinct.size > _FEW_POINTS
        self.dimensions = sample.means.shape[1]
        self.per_octave = 3 if self.is_large or self.dimensions > MAX_DIMENSIONS else 8

    def at_probes(self, values: Labels) -> Labels:
        """Return, of a value for each distinct point, those of the probes."""
        return values[self._probed]

    def scales(self) -> Iterator[Rung]:
        """Yield scales from coarse to fine, for as long as the caller asks."""
        chords, above = self._chords(), None
        if self.is_large and self.dimensions <= MAX_DIMENSIONS:
            yield self._scale(next(chords))
            chords = dropwhile(self._is_blurred, chords)
        # Two at a time, as a large sample keeps two threads busy and little is wasted at the end.
        together = 2 if self.is_large else 1
        while some := list(islice(chords, together)):
            for scale in parallel_map(self._scale, some):
                yield from self._between(above or scale, scale)
                yield (above := scale)

    def _is_blurred(self, chord: float) -> bool:
        """Whether a scale is so coarse that a large sample would show more at a finer one."""
        return self._summariser(chord).gather(self.probes).size < _LEAST_CELLS

    def _summariser(self, chord: float) -> Summariser:
        return Summariser(float(from_chord(chord, self._params.metric)), self._anchor, self._params)

    def _between(self, coarse: Rung, fine: Rung) -> Iterator[Rung]:
        """Fill in a leap: in many dimensions, a few percent can lead from one cluster to dust."""
        high, low = (to_chord(scale.threshold, self._params.metric) for scale in (coarse, fine))
        if fine.microclusters > 3 * coarse.microclusters + 8 and high > 1.02 * low:
            middle = self._scale(math.sqrt(high * low))
            yield from self._between(coarse, middle)
            yield middle
            yield from self._between(middle, fine)

    def _chords(self) -> Iterator[float]:
        """Yield falling thresholds, from one at which the bulk of the points are one cluster."""
        points, per_octave = self.probes.means, self.per_octave
        offsets = points - np.median(points, axis=0)
        distances = np.sort(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))
        middle, outer = distances[[len(points) // 2, int(0.99 * (len(points) - 1) + 0.5)]]
        if middle == 0:
            yield 1e-6 * max(float(np.abs(points).max()), 1e-100)
            return
        # In many dimensions, points lie farther from each other than from their middle.
        top = min(outer, 1e12 * middle) * (0.7 if self.dimensions <= MAX_DIMENSIONS else 1.2)
        unit = middle if self._params.metric == "euclidean" else 1.0
        first = int(np.ceil(per_octave * np.log2(top / unit)))
        for step in range(first, first - 60 * per_octave, -1):
            yield float(np.clip(unit * 2 ** (step / per_octave), 1e-70, 1e150))

    def _scale(self, chord: float) -> Rung:
        params, summariser = self._params, self._summariser(chord)
        threshold = summariser.threshold
        tree = summariser.tree(summariser.gather(self.distinct))
        weights = tree.microclusters.weights
        if len(weights) > max(0.7 * self.distinct.size, 500):  # dust, and costly to link
            nowhere = np.full(self.probes.size, NOISE, np.int32)
            return Rung(summariser.distance, weights, weights, 0 * weights, nowhere)
        links = paths(tree, threshold)
        basins, peaks, saddles = survey(tree.microclusters, links, threshold)
        tops, cluster_of = np.unique(
            merge_peaks(peaks, saddles, params.valley), return_inverse=True
        )
        first, second = cluster_of[saddles.first], cluster_of[saddles.second]
        dips, apart = np.zeros(len(tops)), first != second
        for side in (first, second):
            np.maximum.at(dips, side[apart], saddles.heights[apart])

        clusters = cluster_of[basins].astype(np.int32)
        probed = np.empty(self.probes.size, np.int32)
        centers = make_centers(tree, clusters, np.arange(len(clusters)), 2 * threshold)
        labeller(tree.search, centers, threshold, len(probed))(self.probes.means, probed)
        # Copies make a pile look like a sharp peak, so only distinct points count as witnesses.
        witnesses = self._stride * np.bincount(probed + 1, minlength=len(tops) + 1)[1:]
        significance = np.minimum(
            (peaks[tops] - dips) / np.sqrt(peaks[tops] + dips), witnesses**0.5
        )
        significance[_are_chains(clusters, links) | (self.dimensions == 1)] /= _CHAIN_DOUBT
        counts = np.bincount(clusters, weights).astype(float)
        return Rung(summariser.distance, weights, counts, significance, probed)


def _are_chains(clusters: Labels, links: AllLinks) -> Mask:
    """Return which clusters are rows of microclusters, where no path leads around a chance gap."""
    members = np.bincount(clusters)
    joins = sum(np.bincount(clusters[block.first], minlength=len(members)) for block in links)
    chains: Mask = (members >= 3) & (joins < 1.25 * members - 1)
    return chains


def recurrence_of(probed: Labels, n_clusters: int, other: Rung, weights: Floats) -> Floats:
    """Return from 0 to 1 how well each of some clusters of the probes recurs at a scale.

    It is the fourth power of the Jaccard index with the cluster that holds most of its probes.
    """
    scratch = np.zeros((6, max(n_clusters, len(other.counts)) + 1))
    _match(probed, other.probed, weights, scratch)
    overlaps: Floats = scratch[0, 1 : n_clusters + 1]
    return overlaps


@kernel
def _match(ours: Labels, theirs: Labels, weights: Floats, scratch: Floats) -> None:
    overlaps, leaders, leads = scratch[0], scratch[1], scratch[2]
    shared, our_sizes, their_sizes = scratch[3], scratch[4], scratch[5]
    for probe in range(len(weights)):  # one round of voting finds a majority, if there is one
        own, other, weight = np.uint32(ours[probe] + 1), theirs[probe] + 1, weights[probe]
        our_sizes[own] += weight
        their_sizes[other] += weight
        leads[own] += weight if leaders[own] == other else -weight
        if leads[own] < 0:
            leaders[own], leads[own] = other, -leads[own]
    for probe in range(len(weights)):
        own = np.uint32(ours[probe] + 1)
        shared[own] += weights[probe] * (leaders[own] == theirs[probe] + 1)
    for cluster in range(1, len(overlaps)):
        match, both = int(leaders[cluster]), shared[cluster]
        if match and 2 * both > our_sizes[cluster]:
            overlaps[cluster] = (both / (our_sizes[cluster] + their_sizes[match] - both)) ** 4
