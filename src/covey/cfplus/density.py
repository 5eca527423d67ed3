"""The valley guard: split linked microclusters where the density between two peaks dips."""

from collections.abc import Iterable
from math import sqrt
from typing import NamedTuple

import numpy as np

from covey.cfplus.erc import AllLinks, Links
from covey.cfplus.peaks import Saddles, highest_saddles
from covey.cfplus.summary.grid import MAX_DIMENSIONS
from covey.cfplus.tree.build import CFTree
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Indices, Mask
from covey.core.unionfind import components
from covey.jit.decorators import kernel

# A microcluster's own rows are not at its centre either. At full weight, one that happens to be
# wide would pass for a peak.
_OWN_SHARE = 0.7
_LONGEST_PATH = 1.75  # in thresholds


class Terrain(NamedTuple):
    """The basins of the density, and the saddles between them."""

    basins: Indices  # for each microcluster, its peak's number
    peaks: Floats  # the density at each peak
    saddles: Saddles


def survey(entries: Entries, links: AllLinks, threshold: float, unit: float = 1.0) -> Terrain:
    """Map the density over microclusters and their `paths`. The weight `unit` counts as one row."""
    density = densities(entries.weights / unit, links, kernel_width(threshold, entries))
    basins, is_peak = basins_of(steepest_neighbors(density, links))
    return Terrain(basins, density[is_peak], saddles_between(basins, density, links))


def paths(tree: CFTree, threshold: float) -> AllLinks:
    """Return the links that can carry density from one microcluster to the next.

    In many dimensions a microcluster can be a whole cluster, wide enough to be linked to the next
    over empty space: had there been rows in the middle, they would have begun a microcluster.
    """
    few = tree.microclusters.means.shape[1] <= MAX_DIMENSIONS
    return AllLinks(tree, threshold, np.inf if few else _LONGEST_PATH * threshold)


def kernel_width(threshold: float, entries: Entries) -> float:
    """Return the Gaussian's width: the threshold, or less where that spans many dimensions."""
    dimensions = entries.means.shape[1]
    return threshold * (1 if dimensions <= MAX_DIMENSIONS else max(sqrt(2.5 / dimensions), 0.45))


def basins_of(uphill: Indices) -> tuple[Indices, Mask]:
    """Return the number of the peak that each microcluster climbs to, and which are peaks."""
    positions = np.arange(len(uphill))
    is_peak = uphill == positions
    roots = components(len(uphill), positions, uphill)
    numbers = np.empty(len(uphill), np.int64)
    numbers[roots[is_peak]] = np.arange(np.count_nonzero(is_peak))
    return numbers[roots], is_peak


def densities(counts: Floats, links: Iterable[Links], width: float) -> Floats:
    """Return the counts around each microcluster, under a Gaussian of that width."""
    return _OWN_SHARE * counts + neighbor_counts(counts, links, width)


def neighbor_counts(counts: Floats, links: Iterable[Links], width: float) -> Floats:
    """Return the part of each density that comes over these links."""
    density = np.zeros(len(counts))
    for block in links:
        _add_neighbors(counts, *block, -0.5 / width**2, density)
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
