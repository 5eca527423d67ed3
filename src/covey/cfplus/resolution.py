"""The automatic threshold: the scale that says the most about the rows, and can be believed.

A cluster is believed as far as its peak stands out from counting noise and it keeps its rows at
finer scales, where a chance fragment would go on crumbling. A believed cluster earns the
information that it gives about its rows, and a doubtful one costs as much. So one cluster scores
nothing, and splits must pay their way. On a small sample, a second opinion weighs more than that.
"""

import math
from collections.abc import Sequence

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.scales import Ladder, Rung
from covey.cfplus.summary.grid import MAX_DIMENSIONS
from covey.cfplus.summary.summary import NO_ROWS
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats
from covey.core.errors import CoveyError

_EVEN_ODDS = 1.15  # significance times octaves of life, at which belief equals doubt
_NOISE_COST = 1.0  # for each share of the rows left as noise
_SPLIT_COST = 0.1  # for having several clusters, so that chance does not chip pieces off one
_AGREEMENT = 8.0  # earned for giving the second opinion exactly
_MOST_NOISE = 0.3  # past this the data is falling apart, and finer scales are not tried
_LITTLE_NOISE = 0.005
_ENOUGH_DETAIL = 400  # microclusters, with fewer of which a steady count can be a mere pause


def choose_threshold(sample: Entries, n_rows: int, params: CFPlusParams) -> float:
    """Return a threshold, in the user's units, for `n_rows` rows of which this is a sample."""
    if not sample.size:
        raise CoveyError(NO_ROWS)
    ladder = Ladder(sample, params)
    scales = _climb_down(ladder, n_rows, params)
    lives = _lifetimes(scales, ladder)
    scores = np.array([_score(scale, life) for scale, life in zip(scales, lives, strict=True)])
    if not ladder.is_large:
        from covey.cfplus.opinion import agreements  # loads SNN, which other fits do without

        scores += _AGREEMENT * agreements(ladder, scales)
    if wanted := params.n_clusters:
        best = min(range(len(scales)), key=lambda i: (_shortfall(scales[i], wanted), -scores[i]))
    else:
        best = int(np.argmax(scores))
        best += _last_splits(scales[best : best + 2 * ladder.per_octave + 1])
    nearby = scales[max(best - ladder.per_octave, 0) : best + 1]
    return _with_fringes(nearby, lives[best], ladder.probes.weights).threshold


def _lifetimes(scales: Sequence[Rung], ladder: Ladder) -> list[Floats]:
    """Return for how much of the next octave down each cluster keeps its probes."""
    steps, weights = ladder.per_octave, ladder.probes.weights
    least = 1 / 8 if ladder.dimensions <= MAX_DIMENSIONS else 1 / 3  # distances in many vary little
    lives, cut_short = [], scales[-1].noise < _MOST_NOISE
    for place, scale in enumerate(scales):
        finer = scales[place + 1 : place + 1 + steps]
        kept = [scale.recurrence(each, weights) for each in finer]
        if cut_short:  # the scales that were not tried are taken to be like the last
            kept += kept[-1:] * (steps - len(finer))
        lives.append(sum(kept, np.zeros(len(scale.counts))) / steps + least)
    return lives


def _last_splits(scales: Sequence[Rung]) -> int:
    """Return how many scales further down the last few pairs among many clusters come apart.

    A few splits add too little information to pay for a finer scale, but leave no one in doubt.
    """
    best, first = 0, scales[0].effective_clusters
    for place, scale in enumerate(scales):
        if scale.noise > _LITTLE_NOISE or scale.effective_clusters > 1.1 * first:
            break
        if scale.sizeable(first) > scales[best].sizeable(first):
            best = place
    return best


def _with_fringes(scales: Sequence[Rung], life: Floats, weights: Floats) -> Rung:
    """Return the last scale, or a coarser one that keeps its believed clusters with less noise."""
    best = chosen = scales[-1]
    believed = best.large & (best.significance * life > _EVEN_ODDS)
    for scale in reversed(scales[:-1]):
        if chosen.noise <= _LITTLE_NOISE:
            break
        lost = believed & (best.recurrence(scale, weights) < 0.3)
        if best.shares[lost].sum() <= _LITTLE_NOISE:
            chosen = scale
    return chosen


def _climb_down(ladder: Ladder, n_rows: int, params: CFPlusParams) -> list[Rung]:
    """Return the scales from one cluster down to where finer ones are not worth their cost."""
    scales: list[Rung] = []
    limit = params.microcluster_limit(ladder.dimensions)
    enough = min(0.7 * ladder.distinct.size, max(8 * math.sqrt(n_rows), 12_000))
    for scale in ladder.scales():
        if scales and scale.microclusters > limit:
            break
        scales.append(scale)
        if scale.microclusters == ladder.distinct.size:
            break
        if scale.microclusters >= 4 * (params.n_clusters or 0) and (
            scale.noise > _MOST_NOISE
            or scale.microclusters > enough
            or (ladder.is_large and _has_settled(scales))
        ):
            break
    return scales


def _has_settled(scales: list[Rung]) -> bool:
    """Whether the clusters have stopped multiplying, at a scale that shows some detail."""
    counts = [scale.effective_clusters for scale in scales[-3:]]
    detailed = len(scales) > 2 and scales[-1].detail > _ENOUGH_DETAIL
    return detailed and max(counts) < 1.03 * min(counts) and min(counts) > 1


def _score(scale: Rung, life: Floats) -> float:
    evidence = scale.significance * life
    belief = (evidence - _EVEN_ODDS) / (evidence + _EVEN_ODDS)
    earned = (-scale.shares * np.log(scale.shares) * belief)[scale.large]
    return float(earned.sum() - _NOISE_COST * scale.noise - _SPLIT_COST * (len(earned) > 1))


def _shortfall(scale: Rung, wanted: int) -> int:
    """Rank a scale by whether it can give `wanted` clusters of some size: 0 is best."""
    if scale.sizeable(wanted) >= wanted and scale.noise < 0.05:
        return 0
    return 1 + max(4 * wanted - scale.microclusters, 0)
