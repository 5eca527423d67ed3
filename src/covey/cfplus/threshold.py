"""The automatic threshold: the scale that says the most about the rows, and can be believed.

A cluster is believed as far as its peak stands out from counting noise and it keeps its rows at
nearby scales. A believed cluster earns the information that it gives about its rows, and a doubtful
one costs as much. So one cluster scores nothing, and splits must pay their way.
"""

from collections.abc import Sequence

import numpy as np

from covey.cfplus.entries import Entries
from covey.cfplus.params import CFPlusParams
from covey.cfplus.scales import Ladder, Scale
from covey.cfplus.summary import NO_ROWS
from covey.core.arrays import Floats, Labels
from covey.core.errors import CoveyError
from covey.core.kernel import kernel

_EVEN_ODDS = 1.35  # significance times octaves of life, at which belief equals doubt
_NOISE_COST = 2.0  # for each share of the rows left as noise
_SPLIT_COST = 0.1  # for having several clusters, so that chance does not chip pieces off one
_MOST_NOISE = 0.3  # past this the data is falling apart, and finer scales are not tried
_LITTLE_NOISE = 0.005
_MOST_MICROCLUSTERS = 30_000
_FEW_POINTS = 12_000  # up to here chance decides much, and closely spaced scales are affordable


def choose_threshold(sample: Entries, n_rows: int, params: CFPlusParams) -> float:
    """Return a threshold, in the user's units, for `n_rows` rows of which this is a sample."""
    if not sample.size:
        raise CoveyError(NO_ROWS)
    ladder = Ladder(sample, params)
    per_octave = 8 if ladder.distinct.size <= _FEW_POINTS and n_rows < 1 << 18 else 3
    scales = _climb_down(ladder, per_octave, params)
    lives = lifetimes(scales, ladder.probes.weights, per_octave)
    scores = [_score(scale, life) for scale, life in zip(scales, lives, strict=True)]
    shortfalls = [_shortfall(scale, params.n_clusters or 0) for scale in scales]
    best = int(np.lexsort(np.array([np.negative(scores), shortfalls]))[0])
    nearby = scales[max(best - per_octave, 0) : best + 1]
    return _with_fringes(nearby, lives[best], ladder.probes.weights).threshold


def lifetimes(scales: Sequence[Scale], weights: Floats, per_octave: int) -> list[Floats]:
    """Return for how many octaves each cluster keeps its probes, within one octave either way."""
    lives = [np.ones(len(scale.counts)) for scale in scales]
    for fine, scale in enumerate(scales):
        for coarse in range(max(fine - per_octave, 0), fine):
            _credit(scale, scales[coarse], weights, lives[fine], lives[coarse])
    return [life / per_octave for life in lives]


def _with_fringes(scales: Sequence[Scale], life: Floats, weights: Floats) -> Scale:
    """Return the last scale, or a coarser one that keeps its believed clusters with less noise."""
    best = chosen = scales[-1]
    believed = best.large & (best.significance * life > _EVEN_ODDS)
    for scale in reversed(scales[:-1]):
        if chosen.noise <= _LITTLE_NOISE:
            break
        credits = np.zeros(len(life))
        _credit(best, scale, weights, credits, np.zeros(len(scale.counts)))
        if best.shares[believed & (credits < 0.3)].sum() <= _LITTLE_NOISE:
            chosen = scale
    return chosen


def _climb_down(ladder: Ladder, per_octave: int, params: CFPlusParams) -> list[Scale]:
    """Return the scales from one cluster down to where finer ones are not worth their cost."""
    scales: list[Scale] = []
    limit = params.microcluster_limit(ladder.distinct.means.shape[1])
    for chord in ladder.chords(per_octave):
        scale = ladder.scale(chord)
        if scales and scale.microclusters > limit:
            break
        scales.append(scale)
        if scale.microclusters == ladder.distinct.size:
            break
        if scale.microclusters >= 4 * (params.n_clusters or 0) and (
            scale.noise > _MOST_NOISE
            or scale.microclusters > min(0.7 * ladder.distinct.size, _MOST_MICROCLUSTERS)
            or (ladder.distinct.size > _FEW_POINTS and _has_settled(scales))
        ):
            break
    return scales


def _has_settled(scales: list[Scale]) -> bool:
    """Whether the clusters have stopped multiplying, at a scale that shows some detail."""
    detailed = len(scales) > 2 and scales[-1].microclusters > 1000
    return detailed and 1 < scales[-1].effective_clusters < 1.05 * scales[-3].effective_clusters


def _score(scale: Scale, life: Floats) -> float:
    evidence = scale.significance * life
    belief = (evidence - _EVEN_ODDS) / (evidence + _EVEN_ODDS)
    earned = (-scale.shares * np.log(scale.shares) * belief)[scale.large]
    return float(earned.sum() - _NOISE_COST * scale.noise - _SPLIT_COST * (len(earned) > 1))


def _shortfall(scale: Scale, wanted: int) -> int:
    """Rank a scale by whether it can give `wanted` clusters of some size: 0 is best."""
    sizeable = np.count_nonzero(scale.large & (scale.shares * wanted > 0.05))
    return 0 if sizeable >= wanted else 1 + max(4 * wanted - scale.microclusters, 0)


def _credit(ours: Scale, theirs: Scale, weights: Floats, *lives: Floats) -> None:
    scratch = np.zeros((5, max(len(ours.counts), len(theirs.counts)) + 1))
    _credit_matches(ours.probed, theirs.probed, weights, lives[0], lives[1], scratch)


@kernel
def _credit_matches(
    ours: Labels,
    theirs: Labels,
    weights: Floats,
    our_lives: Floats,
    their_lives: Floats,
    scratch: Floats,
) -> None:
    """Credit each two clusters that share most of their probes with their Jaccard index⁴."""
    leaders, leads, shared = scratch[0], scratch[1], scratch[2]
    our_sizes, their_sizes = scratch[3], scratch[4]
    for probe in range(len(weights)):  # one round of voting finds a majority, if there is one
        own, other, weight = ours[probe] + 1, theirs[probe] + 1, weights[probe]
        our_sizes[own] += weight
        their_sizes[other] += weight
        leads[own] += weight if leaders[own] == other else -weight
        if leads[own] < 0:
            leaders[own], leads[own] = other, -leads[own]
    for probe in range(len(weights)):
        own = ours[probe] + 1
        shared[own] += weights[probe] * (leaders[own] == theirs[probe] + 1)
    for own in range(1, len(our_lives) + 1):
        other = int(leaders[own])
        if other and 2 * shared[own] > our_sizes[own]:
            credit = (shared[own] / (our_sizes[own] + their_sizes[other] - shared[own])) ** 4
            our_lives[own - 1] += credit
            their_lives[other - 1] += credit
