"""The graph of density peaks, and the rule that keeps two peaks apart across a valley."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, concatenated
from covey.core.unionfind import find
from covey.jit.decorators import kernel


class Saddles(NamedTuple):
    """Paths between the basins of peaks, each with the density at its lowest point."""

    first: Indices
    second: Indices
    heights: Floats


def highest_saddles(parts: Sequence[Saddles]) -> Saddles:
    """Keep the best path between each two peaks, by falling height and then by peak."""
    first, second, heights = concatenated(parts)
    if not len(heights):
        return parts[0]
    pairs = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    pairs, pair_of = np.unique(pairs, return_inverse=True)
    best = np.full(len(pairs), -np.inf)
    np.maximum.at(best, pair_of, heights)
    order = np.argsort(-best, kind="stable")
    return Saddles(pairs[order] >> 32, pairs[order] & 0xFFFFFFFF, best[order])


def merge_peaks(peaks: Floats, saddles: Saddles, valley: float) -> Indices:
    """Return, for each peak, the highest peak of its group; of equal ones, the first.

    Densities are counts. Taking the saddles as `highest_saddles` orders them, two groups stay apart
    if the saddle is below `valley` times the lower peak, by twice the counting noise.
    """
    parents = np.arange(len(peaks))
    _merge(peaks, *saddles, float(valley), parents)
    return parents


@kernel
def _merge(
    peaks: Floats,
    first: Indices,
    second: Indices,
    heights: Floats,
    valley: float,
    parents: Indices,
) -> None:
    for saddle in range(len(heights)):
        low, high = find(parents, first[saddle]), find(parents, second[saddle])
        if (peaks[low], high) > (peaks[high], low):
            low, high = high, low
        peak, height = peaks[low], heights[saddle]
        if height >= valley * peak or peak - height < 2 * np.sqrt(peak + height):
            parents[low] = high
    for peak in range(len(parents)):
        parents[peak] = find(parents, peak)
