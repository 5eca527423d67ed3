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

from covey.cfplus.density import (
    Terrain,
    basins_of,
    densities,
    kernel_width,
    neighbor_counts,
    paths,
    saddles_between,
    steepest_neighbors,
)
from covey.cfplus.erc import Links, link_components
from covey.cfplus.group import group_terrain, needs_terrain
from covey.cfplus.peaks import Saddles, highest_saddles
from covey.cfplus.summary.summariser import Summariser
from covey.cfplus.tree.build import CFTree, build_tree
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Indices
from covey.core.unionfind import components_of
from covey.engines.job import DRIVER, Block, Job, Outbox, ScanTask

_SLACK = 1 + 1e-9


class Report(NamedTuple):
    """A region's microclusters, and what the links within it say about them."""

    task: int
    entries: Entries
    margins: Floats  # distances to the nearest border
    local: NDArray[Any]  # densities for the guard, or without it connected components


def describe(task: int, tree: CFTree, margins: Floats, summariser: Summariser) -> Report:
    entries, threshold = tree.microclusters, summariser.threshold
    if needs_terrain(summariser.params):
        density = densities(
            entries.weights, paths(tree, threshold), kernel_width(threshold, entries)
        )
        return Report(task, entries, margins, density)
    return Report(task, entries, margins, link_components(tree, threshold))


class Territory:
    """The microclusters of all regions, end to end."""

    def __init__(self, reports: list[Report], summariser: Summariser) -> None:
        sizes = [report.entries.size for report in reports]
        self.summariser = summariser
        self.entries = Entries.join([report.entries for report in reports])
        self.regions = np.repeat(np.arange(len(reports), dtype=np.int32), sizes)
        self.tasks = np.array([report.task for report in reports])

    def border(self, reports: list[Report]) -> Indices:
        """Return the microclusters that may be linked to one in another region."""
        radii = self.entries.radii
        margins = np.concatenate([report.margins for report in reports])
        return np.flatnonzero(margins < (self.summariser.threshold + radii + radii.max()) * _SLACK)

    def tree(self, places: Indices) -> tuple[CFTree, Indices]:
        """Return a tree of some microclusters, absorbing none, and their places in its order."""
        tree = build_tree(self.entries.take(places), 0.0, self.summariser.params)
        return tree, places[tree.sources]


class _LinksAmong(Iterable[Links]):
    """The links among some microclusters that cross between regions, or those that do not."""

    def __init__(self, territory: Territory, places: Indices, crossing: bool) -> None:
        self._regions, self._crossing = territory.regions, crossing
        self._links: Iterable[Links] = [Links(places, places, np.empty(0))]
        self._places = places
        if len(places):
            tree, self._places = territory.tree(places)
            self._links = paths(tree, territory.summariser.threshold)

    def __iter__(self) -> Iterator[Links]:
        for first, second, squares in self._links:
            first, second = self._places[first], self._places[second]
            wanted = (self._regions[first] != self._regions[second]) == self._crossing
            yield Links(first[wanted], second[wanted], squares[wanted])


def group_regions(
    job: Job, reports: list[Report], summariser: Summariser
) -> tuple[Entries, Indices]:
    """Return all the microclusters, and what `group_microclusters` would for one tree of them."""
    territory, local = Territory(reports, summariser), np.concatenate([r.local for r in reports])
    entries, border = territory.entries, territory.border(reports)
    if needs_terrain(summariser.params):
        terrain = _survey(job, territory, local, _LinksAmong(territory, border, crossing=True))
        return entries, group_terrain(
            terrain, entries, summariser.threshold, 1.0, summariser.params
        )
    starts = np.searchsorted(territory.regions, territory.regions)
    pairs = [(np.arange(entries.size), starts + local)]
    if len(border):
        refining, places = territory.tree(border)
        pairs.append((places, places[link_components(refining, summariser.threshold)]))
    return entries, components_of(entries.size, pairs)


def _survey(job: Job, territory: Territory, local: Floats, crossings: Iterable[Links]) -> Terrain:
    """Follow `guard.survey`. Each reading of the links is a round, and then the crossings.

    Tasks take their microclusters from the driver: a reduce task that ran again, on rows in
    another order, might not find the same ones.
    """
    tasks = job.engine.read([tuple] * (territory.tasks.max() + 1))

    def ask(name: str, task: ScanTask, kind: type[Block]) -> list[Block]:
        return job.collect(name, job.scan(tasks, task), kind, hold=False).all(kind)

    width = kernel_width(territory.summariser.threshold, territory.entries)
    density = local + neighbor_counts(territory.entries.weights, crossings, width)
    steps = ask("climb", partial(_climb, territory, density), Links)
    basins, is_peak = basins_of(steepest_neighbors(density, chain(steps, crossings)))
    saddles = ask("saddles", partial(_find_saddles, territory, density, basins), Saddles)
    saddles.append(saddles_between(basins, density, crossings))
    return Terrain(basins, density[is_peak], highest_saddles(saddles))


def _inner_links(territory: Territory, task: int) -> _LinksAmong:
    places = np.flatnonzero(territory.tasks[territory.regions] == task)
    return _LinksAmong(territory, places, crossing=False)


def _climb(territory: Territory, density: Floats, task: int, _: object) -> Outbox:
    """Report each microcluster's steepest link within its region."""
    uphill, means = (
        steepest_neighbors(density, _inner_links(territory, task)),
        territory.entries.means,
    )
    low = np.flatnonzero(uphill != np.arange(len(uphill)))
    yield DRIVER, Links(low, uphill[low], np.square(means[low] - means[uphill[low]]).sum(axis=1))


def _find_saddles(
    territory: Territory, density: Floats, basins: Indices, task: int, _: object
) -> Outbox:
    yield DRIVER, saddles_between(basins, density, _inner_links(territory, task))
