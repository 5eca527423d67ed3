"""The valley guard: split linked microclusters where the density between two peaks dips."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from covey.cfplus.erc import Links
from covey.core.arrays import Floats, Indices, Mask
from covey.core.kernel import kernel
from covey.core.peaks import Saddles, highest_saddles
from covey.core.unionfind import components

# A microcluster's own rows are not at its centre either. At full weight, one that happens to be
# wide would pass for a peak.
_OWN_SHARE = 0.7


class Terrain(NamedTuple):
    """The basins of the density, and the saddles between them."""

    basins: Indices  # for each microcluster, its peak's number
    peaks: Floats  # the density at each peak
    saddles: Saddles


def survey(counts: Floats, links: Iterable[Links], threshold: float) -> Terrain:
    """Map the density over microclusters that hold `counts` rows. Reads the links three times."""
    density = densities(counts, links, threshold)
    basins, is_peak = basins_of(steepest_neighbors(density, links))
    return Terrain(basins, density[is_peak], saddles_between(basins, density, links))


def basins_of(uphill: Indices) -> tuple[Indices, Mask]:
    """Return the number of the peak that each microcluster climbs to, and which are peaks."""
    positions = np.arange(len(uphill))
    is_peak = uphill == positions
    roots = components(len(uphill), positions, uphill)
    numbers = np.empty(len(uphill), np.int64)
    numbers[roots[is_peak]] = np.arange(np.count_nonzero(is_peak))
    return numbers[roots], is_peak


def densities(counts: Floats, links: Iterable[Links], threshold: float) -> Floats:
    """Return the counts around each microcluster, under a Gaussian as wide as the threshold."""
    return _OWN_SHARE * counts + neighbor_counts(counts, links, threshold)


def neighbor_counts(counts: Floats, links: Iterable[Links], threshold: float) -> Floats:
    """Return the part of each density that comes over these links."""
    density = np.zeros(len(counts))
    for block in links:
        _add_neighbors(counts, *block, -0.5 / threshold**2, density)
    return density


def steepest_neighbors(density: Floats, links: Iterable[Links]) -> Indices:
    """Return the linked neighbour toward which the density rises fastest; a peak gets itself."""
    uphill, slopes = np.arange(len(density)), np.zeros(len(density))
    for block in links:
        _climb(density, *block, uphill, slopes)
    return uphill


def saddles_between(basins: Indices, density: Floats, links: Iterable[Links]) -> Saddles:
    """Return the highest link between each two basins. A link is as high as its lower end."""
    parts, held = [], 0
    for first, second, _ in links:
        crossing = np.flatnonzero(basins[first] != basins[second])
        first, second = first[crossing], second[crossing]
        heights = np.minimum(density[first], density[second])
        parts.append(Saddles(basins[first], basins[second], heights))
        held += len(heights)
        if held > len(parts[0].heights) + (1 << 20):
            parts, held = [highest_saddles(parts)], 0
    return highest_saddles(parts)


@kernel
def _add_neighbors(
    counts: Floats, first: Indices, second: Indices, squares: Floats, rate: float, density: Floats
) -> None:
    for link in range(len(squares)):
        share = np.exp(rate * squares[link])
        density[first[link]] += share * counts[second[link]]
        density[second[link]] += share * counts[first[link]]


@kernel
def _climb(
    density: Floats,
    first: Indices,
    second: Indices,
    squares: Floats,
    uphill: Indices,
    slopes: Floats,
) -> None:
    for link in range(len(squares)):
        rise = density[second[link]] - density[first[link]]
        low, high = (first[link], second[link]) if rise > 0 else (second[link], first[link])
        slope = abs(rise) / np.sqrt(squares[link])
        if slope > slopes[low]:
            slopes[low], uphill[low] = slope, high
