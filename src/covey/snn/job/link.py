"""Group the points of each cell by the steps of a fit in memory, with its halo appended.

A group is named by the id of one of its points, which may be in the halo. Only names, pairs of them
that mean one group, and the guard's graph of basins reach the driver.
"""

from typing import NamedTuple
from zlib import crc32

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Mask, Points
from covey.core.labels import NOISE, relabel
from covey.engines.job import DRIVER, Inbox, Outbox, by_address
from covey.neighbors.distinct import Distinct
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.shared import count_shared
from covey.snn.density import (
    Terrain,
    add_up_basins,
    basin_of_each,
    climb,
    find_borders,
    survey,
    survey_graph,
)
from covey.snn.job.search import (
    PLACE_BITS,
    BoundaryLists,
    Cell,
    CoreFlags,
    Halo,
    overwrite,
    renumber,
)
from covey.snn.numbering import take_census
from covey.snn.params import Chosen, Density
from covey.snn.peaks import Basins, Borders, combine_borders
from covey.snn.steps import Links, anchors, core_components, density, group_points


class Grouped(NamedTuple):
    """A cell's points, each with its place in the cell's `Groups` or NOISE."""

    points: Points
    copies: Indices
    reach: Floats
    places: Labels

    @property
    def checksum(self) -> int:
        return crc32(self.places.data, crc32(self.points.data))


class Groups(NamedTuple):
    """The groups that have points in one cell."""

    cell: int
    checksum: int  # of its `Grouped`
    names: Indices
    sizes: Indices
    smallest: Points


class BoundaryGroups(NamedTuple):
    """The names that core points of a boundary have at home."""

    ids: Indices  # rising
    names: Indices


class HaloGroups(NamedTuple):
    """The names that core points of the receiving cell have where they are halo."""

    ids: Indices
    names: Indices


class Synonyms(NamedTuple):
    pairs: Indices  # (2, pairs) of names


class Relief(NamedTuple):
    """A cell's basins and their borders. A basin named by a halo point is part of one elsewhere."""

    cell: int
    n_neighbors: int  # fewer than were asked for if there are few points
    names: Indices
    basins: Basins
    borders: Borders


class _Patch(NamedTuple):
    """A cell's points, then its halo. Lists may go on to name points that are neither."""

    ids: Indices
    points: Points
    neighbors: Labels
    heights: Floats
    reach: Floats  # of the cell's own points, as is the terrain
    terrain: Terrain
    boundary: Indices
    n_named: int


def link(chosen: Chosen, kind: Density, cell: int, inbox: Inbox) -> Outbox:
    """Group a cell's points, and report the groups."""
    if not inbox.all(Cell):
        return
    own = inbox.one(Cell)
    copies, patch = own.copies.astype(np.int64), _own_patch(own, cell, chosen)
    for boundary in inbox.all(BoundaryLists):
        patch = _across_cells(patch, boundary, inbox.all(Halo))
    shared = count_shared(patch.neighbors, len(copies), patch.n_named)
    links = Links(patch.neighbors, shared, chosen.min_shared)
    flags = [density(links, kind) >= chosen.min_density]
    flags += [block.core for block in inbox.all(CoreFlags) if len(patch.boundary)]
    core = np.concatenate([*flags, np.zeros(patch.n_named - len(patch.ids), np.bool_)])
    anchor = anchors(links, core)
    if chosen.valley and shared.size:
        components, relief = _climb_to_peaks(patch, links, core, anchor, copies)
        yield DRIVER, relief
    else:
        components = core_components(links, core)
    groups = group_points(anchor, components, copies, chosen.min_density)
    yield from report_groups(cell, Grouped(*own, patch.reach, groups), patch.ids)
    yield from _name_crossings(cell, patch, core, components)


def report_groups(cell: int, grouped: Grouped, names: Indices) -> Outbox:
    """Count the groups, given as `places` in `names`, and keep the cell for a later round."""
    census = take_census(grouped.points, grouped.copies.astype(np.int64), grouped.places)
    places = np.empty(len(names), np.int32)
    places[census.groups] = np.arange(len(census.groups))
    grouped = grouped._replace(places=relabel(grouped.places, places))
    smallest = grouped.points[census.smallest]
    yield DRIVER, Groups(cell, grouped.checksum, names[census.groups], census.sizes, smallest)
    yield cell, grouped


def pair(_: int, inbox: Inbox) -> Outbox:
    """Report the pairs of names that two cells have for one group."""
    boundary = inbox.one(BoundaryGroups)
    for ids, names in inbox.all(HaloGroups):
        pairs = np.stack([boundary.names[np.searchsorted(boundary.ids, ids)], names])
        pairs = pairs[:, np.lexsort(pairs)]
        yield DRIVER, Synonyms(pairs[:, np.diff(pairs, prepend=-1).any(axis=0)])


def _own_patch(own: Cell, cell: int, chosen: Chosen) -> _Patch:
    """Search the cell alone, which is right for all but its boundary."""
    size, tree = len(own.points), own.tree()
    distinct = Distinct(tree, own.copies.astype(np.int64), np.empty(0, np.int32))
    graph = NeighborGraph.search(distinct, chosen.n_neighbors, "euclidean")
    guarded = chosen.valley and graph.n_neighbors
    terrain = survey_graph(graph) if guarded else survey(np.ones((size, 1)), 1, 1)
    ids, boundary = (cell << PLACE_BITS) + np.arange(size), np.empty(0, np.int64)
    return _Patch(
        ids,
        own.points,
        graph.neighbors,
        terrain.heights,
        graph.squared_radius,
        terrain,
        boundary,
        size,
    )


def _across_cells(own: _Patch, boundary: BoundaryLists, halo: list[Halo]) -> _Patch:
    """Put in the boundary's true lists, and append the halo."""
    size, places = len(own.ids), boundary.ids - own.ids[0]
    overwrite((own.reach, *own.terrain), places, (boundary.reach, *boundary.terrain))
    ids = np.concatenate([own.ids, *(each.ids for each in halo)])
    lists, n_named = renumber(ids, np.vstack([boundary.neighbors, *(g.neighbors for g in halo)]))
    neighbors = np.empty((len(ids), lists.shape[1]), np.int32)
    neighbors[:size, : own.neighbors.shape[1]] = own.neighbors  # shorter in a cell of few points
    neighbors[np.concatenate([places, np.arange(size, len(ids))])] = lists
    unknown = n_named - len(ids)
    points = [own.points, *(each.points for each in halo)]
    heights = np.concatenate([own.heights, *(each.heights for each in halo), np.zeros(unknown)])
    return _Patch(
        ids, np.concatenate(points), neighbors, heights, own.reach, own.terrain, places, n_named
    )


def _climb_to_peaks(
    patch: _Patch, links: Links, core: Mask, anchor: Labels, copies: Indices
) -> tuple[Labels, Relief]:
    """Return each point's peak, where a climb also ends at a halo point, and the cell's basins."""
    size = len(copies)
    halo = np.where(core[size:], np.arange(size, len(core), dtype=np.int32), NOISE)
    uphill = np.concatenate([climb(links, core, anchor, patch.heights, patch.points), halo])
    peaks = np.flatnonzero(uphill == np.arange(len(uphill), dtype=np.int32))
    basin, names = basin_of_each(uphill, peaks), patch.ids[peaks]
    sums = add_up_basins(basin[:size], len(peaks), copies, patch.terrain, links)
    core_basin = np.where(core, basin, NOISE)
    crossing = _crossing_borders(patch, links, core_basin)
    core_basin[size:] = NOISE
    borders = combine_borders([find_borders(links, core_basin, patch.heights), crossing])
    basins = Basins(patch.points[peaks], patch.heights[peaks], *sums)
    relief = Relief(int(patch.ids[0] >> PLACE_BITS), links.shared.shape[1], names, basins, borders)
    return relabel(basin, peaks.astype(np.int32)), relief


def _crossing_borders(patch: _Patch, links: Links, core_basin: Labels) -> Borders:
    """Return the strong links to core halo of later cells, so that each counts in one cell."""
    boundary = patch.boundary[core_basin[patch.boundary] != NOISE]
    lists, shared = links.neighbors[boundary], links.shared[boundary]
    later = np.zeros(patch.n_named, np.bool_)
    later[: len(patch.ids)] = patch.ids >> PLACE_BITS > patch.ids[0] >> PLACE_BITS
    rows, places = np.nonzero((later & (core_basin != NOISE))[lists] & (shared >= links.min_shared))
    ends = np.stack([boundary[rows], lists[rows, places]])
    first, second = core_basin[ends].astype(np.int64)
    heights, similarities = patch.heights[ends].min(axis=0), shared[rows, places].astype(np.int64)
    return Borders(first, second, heights, np.ones(len(rows), np.int64), similarities)


def _name_crossings(cell: int, patch: _Patch, core: Mask, components: Labels) -> Outbox:
    """Send the name of each core point's group to the point's home, for those that cells share."""
    boundary = np.sort(patch.boundary[core[patch.boundary]])
    yield cell, BoundaryGroups(patch.ids[boundary], patch.ids[components[boundary]])
    size = len(patch.reach)
    halo = size + np.flatnonzero(core[size:])
    for home, at in by_address(patch.ids[halo] >> PLACE_BITS):
        yield home, HaloGroups(patch.ids[halo[at]], patch.ids[components[halo[at]]])
