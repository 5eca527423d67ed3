"""Group the points of each cell by the steps of a fit in memory, with its halo appended.

A group is named by the id of one of its points, which may be in the halo. Only names, pairs of them
that mean one group, and the graph of basins reach the driver.
"""

from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Labels, Mask, Points, concatenated
from covey.core.labels import NOISE, relabel
from covey.engines.job import DRIVER, Inbox, Outbox, by_address
from covey.hierarchy.basins import Basins, find_basins
from covey.hierarchy.borders import Borders
from covey.hierarchy.density import Neighborhoods, survey
from covey.hierarchy.field import Field
from covey.neighbors.choice import own_lists
from covey.neighbors.shared import count_shared
from covey.snn.census import take_census
from covey.snn.density import node_graph
from covey.snn.job.search import (
    PLACE_BITS,
    BoundaryLists,
    Cell,
    CoreFlags,
    Halo,
    overwrite,
    renumber,
)
from covey.snn.params import Chosen, Density
from covey.snn.steps import Links, core_points, paper_groups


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


class CellBasins(NamedTuple):
    """A cell's basins and their borders. A basin named by a halo point is part of one elsewhere."""

    cell: int
    names: Indices
    basins: Basins
    borders: Borders  # in four bytes a value, where that loses nothing


class _Patch(NamedTuple):
    """A cell's points, then its halo. Lists may go on to name points that are neither."""

    ids: Indices
    points: Points
    copies: Floats
    around: Neighborhoods | None  # only for basins
    neighbors: Labels
    reach: Floats  # of the cell's own points
    boundary: Indices
    n_named: int


def link(
    chosen: Chosen, kind: Density, field: Field | None, climbs: bool, cell: int, inbox: Inbox
) -> Outbox:
    """Group a cell's points into basins, or without a `field` into components, and report them."""
    if not inbox.all(Cell):
        return
    own = inbox.one(Cell)
    size, patch = len(own.points), _own_patch(own, cell, chosen, field is not None)
    for boundary in inbox.all(BoundaryLists):
        patch = _across_cells(patch, boundary, inbox.all(Halo))
    shared = count_shared(patch.neighbors, size, patch.n_named)
    links = Links(patch.neighbors, shared, chosen.min_shared)
    flags = [core_points(links, kind, chosen.min_density)]
    flags += [block.core for block in inbox.all(CoreFlags) if len(patch.boundary)]
    core = _padded(np.concatenate(flags), patch.n_named)
    if field is None or patch.around is None:
        groups, components = paper_groups(
            links, core, own.copies.astype(np.int64), chosen.min_density
        )
    else:
        points, copies, *around = (
            _padded(part, len(core)) for part in (*patch[1:3], *patch.around)
        )
        graph = node_graph(points, copies, Neighborhoods(*around), links, core, chosen)
        basin, peaks, basins, borders = find_basins(graph, field, climbs)
        yield DRIVER, CellBasins(cell, patch.ids[peaks], basins, Borders(*map(_halved, borders)))
        components = relabel(basin, peaks.astype(np.int32))
        groups, core = components[:size].copy(), components != NOISE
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


def _own_patch(own: Cell, cell: int, chosen: Chosen, surveyed: bool) -> _Patch:
    """Search the cell alone, which is right for all but its boundary."""
    size, copies = len(own.points), own.copies.astype(np.float64)
    found = own_lists(own.tree(), chosen.n_neighbors, approximate=False)
    around = survey(own.points, copies, found.indices) if surveyed else None
    ids, boundary = (cell << PLACE_BITS) + np.arange(size), np.empty(0, np.int64)
    return _Patch(
        ids, own.points, copies, around, found.indices, found.squared_radius, boundary, size
    )


def _across_cells(own: _Patch, boundary: BoundaryLists, halo: list[Halo]) -> _Patch:
    """Put in the boundary's true lists, and append the halo."""
    size, places = len(own.ids), boundary.ids - own.ids[0]
    own.reach[places], around = boundary.reach, None
    if own.around:
        overwrite(own.around, places, boundary.around)
        around = concatenated([own.around, *(each.around for each in halo)])
    parts: list[_Patch | Halo] = [own, *halo]
    ids = np.concatenate([each.ids for each in parts])
    lists, n_named = renumber(ids, np.vstack([boundary.neighbors, *(h.neighbors for h in halo)]))
    # They grow in place, as a copy would double the task's memory. If the cell's lists were
    # shorter, it has so few points that all are on the boundary.
    neighbors = own.neighbors
    neighbors.resize((len(ids), lists.shape[1]), refcheck=False)
    neighbors[np.concatenate([places, np.arange(size, len(ids))])] = lists
    points, copies = (
        np.concatenate([e.points for e in parts]),
        np.concatenate([e.copies for e in parts]),
    )
    return _Patch(ids, points, copies, around, neighbors, own.reach, places, n_named)


def _halved(values: NDArray[Any]) -> NDArray[Any]:
    narrow = values.astype(f"{values.dtype.kind}4")
    return narrow if np.array_equal(narrow, values) else values


def _padded(values: NDArray[Any], size: int) -> NDArray[Any]:
    """Add zeros for the points that are only named, and so are nobody's mutual neighbour."""
    return np.concatenate([values, np.zeros((size - len(values), *values.shape[1:]), values.dtype)])


def _name_crossings(cell: int, patch: _Patch, core: Mask, components: Labels) -> Outbox:
    """Send the name of each core point's group to the point's home, for those that cells share."""
    boundary = np.sort(patch.boundary[core[patch.boundary]])
    yield cell, BoundaryGroups(patch.ids[boundary], patch.ids[components[boundary]])
    size = len(patch.reach)
    halo = size + np.flatnonzero(core[size:])
    for home, at in by_address(patch.ids[halo] >> PLACE_BITS):
        yield home, HaloGroups(patch.ids[halo[at]], patch.ids[components[halo[at]]])
