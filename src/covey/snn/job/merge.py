"""The driver's part of SNN: merge the cells' groups into clusters, and number those."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Indices, Labels, concatenated, distinct_values
from covey.core.errors import CoveyError
from covey.core.labels import number_clusters, relabel
from covey.core.unionfind import components
from covey.engines.base import Mail
from covey.snn.job.link import Grouped, Groups, Relief, Synonyms
from covey.snn.job.search import PLACE_BITS
from covey.snn.peaks import Basins, Borders, combine_borders, join_basins


class Numbering(NamedTuple):
    """The labels of each cell's groups."""

    labels: dict[int, Labels]
    checksums: dict[int, int]

    def apply(self, cell: int, grouped: Grouped) -> Labels:
        """Return the labels of a cell's points, which an engine may have had to compute again."""
        if grouped.checksum != self.checksums.get(cell):
            raise CoveyError(
                "The input has changed since SNN grouped its points, and the engine no longer "
                "holds them. Fit again, and save a model that must outlast its input."
            )
        return relabel(grouped.places, self.labels[cell])


class Clusters(NamedTuple):
    mail: Mail  # of the round that sent each cell its `Grouped`
    numbering: Numbering
    sizes: Indices  # the rows in each cluster


class Names:
    """The names of groups, with those that mean one group joined."""

    def __init__(self, groups: Sequence[Groups], synonyms: Sequence[Synonyms] = ()) -> None:
        pairs = np.concatenate([np.empty((2, 0), np.int64), *(each.pairs for each in synonyms)], 1)
        self._names = distinct_values(pairs, *(each.names for each in groups))
        self._roots = components(len(self._names), *np.searchsorted(self._names, pairs))

    def roots(self, names: Indices) -> Indices:
        """Return a number for each name, which is the same for names of one group."""
        return self._roots[np.searchsorted(self._names, names)]

    def join_basins(self, reliefs: Sequence[Relief], valley: float) -> None:
        """Where the groups are the guard's basins, join those that no valley separates."""
        roots, basin = np.unique(self._roots, return_inverse=True)
        if not any(len(relief.names) for relief in reliefs):
            return
        numbers = [basin[np.searchsorted(self._names, relief.names)] for relief in reliefs]
        basins, with_peaks = _whole_basins(reliefs, np.concatenate(numbers))
        parts = []
        for relief, own in zip(reliefs, numbers, strict=True):
            first, second = np.searchsorted(with_peaks, own)[np.stack(relief.borders[:2])]
            borders = relief.borders._replace(first=first, second=second)
            parts.append(Borders._make(field[first != second] for field in borders))
        leaders = join_basins(basins, combine_borders(parts), reliefs[0].n_neighbors, valley)
        roots[with_peaks] = roots[with_peaks[leaders]]
        self._roots = roots[basin]


def number_groups(groups: Sequence[Groups], names: Names) -> tuple[Numbering, Indices]:
    """Return the labels of each cell's groups, and the rows in each cluster."""
    roots = names.roots(np.concatenate([each.names for each in groups]))
    smallest = np.concatenate([each.smallest for each in groups])
    order = np.lexsort((*smallest.T[::-1], roots))
    _, firsts, cluster = np.unique(roots[order], return_index=True, return_inverse=True)
    sizes = np.bincount(cluster, np.concatenate([each.sizes for each in groups])[order])
    labels = np.empty(len(roots), np.int32)
    labels[order] = number_clusters(sizes, smallest[order[firsts]])[cluster]
    parts = np.split(labels, np.cumsum([len(each.names) for each in groups])[:-1])
    by_cell = {each.cell: part for each, part in zip(groups, parts, strict=True)}
    checksums = {each.cell: each.checksum for each in groups}
    return Numbering(by_cell, checksums), np.sort(sizes.astype(np.int64))[::-1]


def _whole_basins(reliefs: Sequence[Relief], numbers: Indices) -> tuple[Basins, Indices]:
    """Add up the pieces of each basin. Return the basins and their numbers, which rise."""
    pieces = concatenated([relief.basins for relief in reliefs])
    at_home = np.concatenate([relief.names >> PLACE_BITS == relief.cell for relief in reliefs])
    peaks = np.flatnonzero(at_home)[np.argsort(numbers[at_home])]  # one piece of each has its peak
    sums = (np.bincount(numbers, values)[numbers[peaks]].astype(np.int64) for values in pieces[2:])
    return Basins(pieces.peaks[peaks], pieces.heights[peaks], *sums), numbers[peaks]
