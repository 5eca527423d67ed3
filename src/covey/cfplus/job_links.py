"""Group microclusters that lie in many regions, exactly as one tree of them all would.

A region's tree holds the links within it. The others join border microclusters, and are found in a
refining tree that absorbs nothing. Two departures from the paper: the border is widened by the
largest radius, as the microcluster on the far side may straddle it; and local clusters merge by
union-find, as one may cross borders many times.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.cfplus.condense import Condenser
from covey.cfplus.entries import Entries
from covey.cfplus.erc import AllLinks, Links, link_components
from covey.cfplus.group import group_terrain, needs_terrain
from covey.cfplus.guard import (
    Terrain,
    basins_of,
    densities,
    neighbor_counts,
    saddles_between,
    steepest_neighbors,
)
from covey.cfplus.tree import Tree, build_tree
from covey.core.arrays import Floats, Indices
from covey.core.peaks import Saddles, highest_saddles
from covey.core.unionfind import components_of
from covey.engines.base import Mail
from covey.engines.job import DRIVER, Inbox, Job, Outbox, PartTask, of

_SLACK = 1 + 1e-9


class RegionTree(NamedTuple):
    region: int
    tree: Tree


class Report(NamedTuple):
    """A region's microclusters, and what the links within it say about them."""

    region: int
    entries: Entries
    margins: Floats  # distances to the nearest border
    local: NDArray[Any]  # densities for the guard, or without it connected components


def describe(region: int, tree: Tree, margins: Floats, condenser: Condenser) -> Report:
    entries, threshold = tree.microclusters, condenser.threshold
    if needs_terrain(condenser.params):
        density = densities(entries.weights, AllLinks(tree, threshold), threshold)
        return Report(region, entries, margins, density)
    return Report(region, entries, margins, link_components(tree, threshold))


class Territory:
    """The microclusters of all regions end to end, while their trees stay with the tasks."""

    def __init__(self, job: Job, reduced: Mail, n_tasks: int, condenser: Condenser) -> None:
        self._job, self._n_tasks, self._condenser = job, n_tasks, condenser
        self._trees = of(reduced, RegionTree)
        self._reports = job.fetch(reduced, Report)
        self.entries = Entries.join([report.entries for report in self._reports])
        self._spans, start = {}, 0
        for report in self._reports:
            self._spans[report.region] = slice(start, start + report.entries.size)
            start += report.entries.size

    def group(self) -> Indices:
        """Return what `group_microclusters` would for one tree of all the microclusters."""
        params, threshold = self._condenser.params, self._condenser.threshold
        border = self._border()
        refining = build_tree(self.entries.take(border), 0.0, params) if len(border) else None
        places = border[refining.sources] if refining else border
        if needs_terrain(params):
            sizes = [report.entries.size for report in self._reports]
            regions = np.repeat(np.arange(len(sizes)), sizes)
            found = AllLinks(refining, threshold) if refining else ()
            terrain = self._survey(_Crossings(found, places, regions))
            return group_terrain(terrain, self.entries, threshold, 1.0, params)
        local = [each.local + self._spans[each.region].start for each in self._reports]
        pairs = [(np.arange(self.entries.size), np.concatenate(local))]
        if refining:
            pairs.append((places, places[link_components(refining, threshold)]))
        return components_of(self.entries.size, pairs)

    def _border(self) -> Indices:
        radii = self.entries.radii
        margins = np.concatenate([report.margins for report in self._reports])
        return np.flatnonzero(margins < (self._condenser.threshold + radii + radii.max()) * _SLACK)

    def _survey(self, crossings: Iterable[Links]) -> Terrain:
        """Follow `guard.survey`. Each reading of the links is a round, and then the crossings."""
        counts, threshold = self.entries.weights, self._condenser.threshold
        density = np.concatenate([report.local for report in self._reports])
        density += neighbor_counts(counts, crossings, threshold)
        climb = partial(_climb, self._spans, density, threshold)
        steps = self._ask("climb", climb, Links).all(Links)
        basins, is_peak = basins_of(steepest_neighbors(density, chain(steps, crossings)))
        find = partial(_find_saddles, self._spans, density, basins, threshold)
        saddles = self._ask("saddles", find, Saddles).all(Saddles)
        saddles.append(saddles_between(basins, density, crossings))
        return Terrain(basins, density[is_peak], highest_saddles(saddles))

    def _ask(self, name: str, task: PartTask, kind: type) -> Inbox:
        answers = self._job.exchange(task, self._n_tasks, self._trees)
        return self._job.collect(name, answers, kind, hold=False)


_NO_LINKS = Links(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


class _Crossings(Iterable[Links]):
    """The links of the refining tree that join two regions, between places in the territory."""

    def __init__(self, links: Iterable[Links], places: Indices, regions: Indices) -> None:
        self._links, self._places, self._regions = links, places, regions

    def __iter__(self) -> Iterator[Links]:
        yield _NO_LINKS  # there is always a block
        for first, second, squares in self._links:
            first, second = self._places[first], self._places[second]
            crossing = self._regions[first] != self._regions[second]
            yield Links(first[crossing], second[crossing], squares[crossing])


def _climb(
    spans: dict[int, slice], density: Floats, threshold: float, _: int, inbox: Inbox
) -> Outbox:
    """Report each microcluster's steepest link within its region."""
    for region, tree in inbox.all(RegionTree):
        span, means = spans[region], tree.microclusters.means
        uphill = steepest_neighbors(density[span], AllLinks(tree, threshold))
        low = np.flatnonzero(uphill != np.arange(len(uphill)))
        squares = np.square(means[low] - means[uphill[low]]).sum(axis=1)
        yield DRIVER, Links(low + span.start, uphill[low] + span.start, squares)


def _find_saddles(
    spans: dict[int, slice],
    density: Floats,
    basins: Indices,
    threshold: float,
    _: int,
    inbox: Inbox,
) -> Outbox:
    for region, tree in inbox.all(RegionTree):
        span = spans[region]
        yield DRIVER, saddles_between(basins[span], density[span], AllLinks(tree, threshold))
