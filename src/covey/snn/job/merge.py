"""The driver's part of SNN: join the cells' groups, and make them the leaves of the tree."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Indices, Labels, concatenated, distinct_values
from covey.core.errors import CoveyError
from covey.core.labels import relabel
from covey.core.unionfind import components
from covey.engines.base import Mail
from covey.hierarchy.basins import Basins
from covey.hierarchy.borders import Borders
from covey.hierarchy.grow import flat_tree
from covey.hierarchy.tree import ClusterTree
from covey.snn.job.link import CellBasins, Grouped, Groups, Synonyms
from covey.snn.job.search import PLACE_BITS


class Numbering(NamedTuple):
    """The leaves of each cell's groups."""

    leaves: dict[int, Labels]
    checksums: dict[int, int]

    def apply(self, cell: int, grouped: Grouped) -> Labels:
        """Return the leaves of a cell's points, which an engine may have had to compute again."""
        if grouped.checksum != self.checksums.get(cell):
            raise CoveyError(
                "The input has changed since SNN grouped its points, and the engine no longer "
                "holds them. Fit again, and save a model that must outlast its input."
            )
        return relabel(grouped.places, self.leaves[cell])


class Clusters(NamedTuple):
    mail: Mail  # of the round that sent each cell its `Grouped`
    numbering: Numbering
    hierarchy: ClusterTree


class Names:
    """The names of groups, numbered so that those which mean one group have one number."""

    def __init__(self, groups: Sequence[Groups], synonyms: Sequence[Synonyms]) -> None:
        pairs = np.concatenate([np.empty((2, 0), np.int64), *(each.pairs for each in synonyms)], 1)
        self._names = distinct_values(pairs, *(each.names for each in groups))
        roots = components(len(self._names), *np.searchsorted(self._names, pairs))
        self._numbers: Indices = (np.cumsum(roots == np.arange(len(roots))) - 1)[roots]

    def numbers(self, names: Indices) -> Indices:
        return self._numbers[np.searchsorted(self._names, names)]


def numbering_of(groups: Sequence[Groups], leaves: Callable[[Indices], Labels]) -> Numbering:
    """Return the numbering that gives each cell's groups the `leaves` of their names."""
    by_cell = {each.cell: leaves(each.names) for each in groups}
    return Numbering(by_cell, {each.cell: each.checksum for each in groups})


def tree_of_components(
    groups: Sequence[Groups], names: Names, least: int
) -> tuple[Labels, ClusterTree]:
    """Return the leaf of each number or NOISE, and the tree in which each leaf is a cluster."""
    numbers = names.numbers(np.concatenate([each.names for each in groups]))
    smallest = np.concatenate([each.smallest for each in groups])
    order = np.lexsort((*smallest.T[::-1], numbers))
    sizes = np.bincount(numbers, np.concatenate([each.sizes for each in groups]))
    return flat_tree(sizes, smallest[order[np.diff(numbers[order], prepend=-1) > 0]], least)


def whole_basins(parts: Sequence[CellBasins], names: Names) -> tuple[Basins, Borders]:
    """Add up the pieces of each basin, whose place is its number. Borders stay in pieces."""
    numbers = [names.numbers(part.names) for part in parts]
    pieces, joined = concatenated([part.basins for part in parts]), np.concatenate(numbers)
    at_home = np.concatenate([part.names >> PLACE_BITS == part.cell for part in parts])
    peaks = np.flatnonzero(at_home)[np.argsort(joined[at_home])]  # one piece of each has its peak
    sums = np.zeros((len(peaks), pieces.sums.shape[1]))
    np.add.at(sums, joined, pieces.sums)
    borders = [
        Borders(own[first], own[second], heights.astype(float), across.astype(float))
        for (*_, (first, second, heights, across)), own in zip(parts, numbers, strict=True)
    ]
    return Basins(pieces.peaks[peaks], pieces.heights[peaks], sums), concatenated(borders)
