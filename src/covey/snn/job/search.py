"""Exact neighbours across cells.

Most points have all their neighbours in their own cell, and are searched only when it is linked.
The others are its boundary. These rounds find their lists, and hand each cell what it must know of
the foreign points that they name. A point's id is its cell's number above its place in that cell.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import (
    Floats,
    Indices,
    Labels,
    Mask,
    Points,
    Rows,
    concatenated,
    distinct_values,
    is_among,
)
from covey.core.metrics import embed
from covey.core.params import Metric
from covey.engines.job import DRIVER, Inbox, Outbox, by_address
from covey.engines.rows import usable_blocks
from covey.hierarchy.density import Neighborhoods, survey_lists
from covey.hierarchy.field import FieldSample
from covey.neighbors.candidates import Found
from covey.neighbors.distinct import Distinct, first_copies
from covey.neighbors.hashes import hashes_of, sorted_by_hash
from covey.neighbors.search import search, search_own
from covey.neighbors.shared import count_shared
from covey.neighbors.tree import INDEX_BITS, LEAF, Tree, build_tree, tree_of_ordered
from covey.snn.job.cells import Cells
from covey.snn.params import Chosen, Density
from covey.snn.steps import Links, core_points

ROUTED_VALUES = 1 << 22
PLACE_BITS = 32


class Piles(NamedTuple):
    """Distinct points, and how many rows each stands for."""

    points: Points
    copies: NDArray[Any]


class Cell(NamedTuple):
    """All the points of a cell, in the order of their tree."""

    points: Points
    copies: NDArray[Any]

    def tree(self) -> Tree:
        return tree_of_ordered(self.points, np.arange(len(self.points)))


class Counted(NamedTuple):
    points: int
    boundary: int


class Query(NamedTuple):
    """Boundary points that reach the receiving cell."""

    home: int
    points: Points
    reach: Floats


class Candidates(NamedTuple):
    """Points that are on a boundary, or may be in its lists."""

    ids: Indices
    points: Points
    copies: NDArray[Any]


class Boundary(NamedTuple):
    ids: Indices  # rising


class InnerLists(NamedTuple):
    """The lists of a cell's points that are off its boundary, but in the boundary's lists."""

    ids: Indices
    neighbors: Indices


class BoundaryLists(NamedTuple):
    """The exact lists of a cell's boundary, with what follows from each."""

    ids: Indices
    neighbors: Indices
    reach: Floats
    around: Neighborhoods


class Halo(NamedTuple):
    """Boundary points of another cell whose lists name points of this one: all that are mutual."""

    ids: Indices
    neighbors: Indices
    points: Points
    copies: Floats
    around: Neighborhoods


class CoreFlags(NamedTuple):
    """Which of the `Halo` from the same cell are core."""

    core: Mask


def route(cells: Cells, metric: Metric, columns: int, _: int, batches: Iterable[Rows]) -> Outbox:
    """Send each point to its cell, once for all its copies in a block."""
    for rows in usable_blocks(batches, metric, ROUTED_VALUES, columns):
        points = embed(rows, metric)
        copies = np.bincount(first_copies(points))
        for cell, chosen in cells.sort(points, np.flatnonzero(copies)):
            yield cell, Piles(points.take(chosen, axis=0), _narrow(copies[chosen]))


def gather(inbox: Inbox) -> Distinct:
    """Return the distinct points of all the piles that a cell received.

    Their order is their own, not that of their arrival, so that a task which runs again after a
    failure gives each point the id that other tasks already know it by.
    """
    points, copies = concatenated(inbox.all(Piles))
    copies = np.bincount(first_copies(points), copies, len(points)).astype(np.int64)
    rows = np.flatnonzero(copies)
    keys = sorted_by_hash(hashes_of(points)[rows] << 32 | rows)
    hashes, rows = keys >> 32 & INDEX_BITS, keys & INDEX_BITS
    repeats = np.flatnonzero(hashes[1:] == hashes[:-1])
    tied = distinct_values(repeats, repeats + 1)
    rows[tied] = rows[tied][np.lexsort((*points[rows[tied]].T, hashes[tied]))]
    tree = build_tree(points.take(rows, axis=0) + 0.0)  # adding zero turns -0.0 into 0.0
    return Distinct(tree, copies[rows[tree.order]], np.empty(0, np.int32))


def find_boundary(cells: Cells, k: int, sampled: int, cell: int, inbox: Inbox) -> Outbox:
    """Find the points whose k-th distance within the cell reaches other cells, and query those.

    Of the other points, those with a hash up to `sampled` are surveyed for the driver.
    """
    tree, copies, _ = gather(inbox)
    yield cell, Cell(tree.points, _narrow(copies))
    near = _reaching(cells, cell, tree.points, _most_reach(tree.points, k))
    found = search_own(tree, k, positions=near)
    reach = found.squared_radius if len(copies) > k else np.full(len(near), np.inf)
    points, on_boundary = tree.points[near], np.zeros(len(near), np.bool_)
    for other, rows in cells.reached(cell, points, reach):
        on_boundary[rows] = True
        yield other, Query(cell, points[rows], reach[rows])
    boundary, base = near[on_boundary], cell << PLACE_BITS
    yield DRIVER, Counted(len(copies), len(boundary))
    if sampled >= 0:
        some = np.setdiff1d(np.flatnonzero(hashes_of(tree.points) <= sampled), boundary, True)
        around = _survey(search_own(tree, k, with_squares=True, positions=some), some, copies)
        yield DRIVER, FieldSample(tree.points[some], copies[some].astype(float), around)
    if len(boundary):
        is_inner = np.zeros(len(copies), np.bool_)
        is_inner[found.indices[on_boundary]] = True
        is_inner[boundary] = False
        inner = np.flatnonzero(is_inner)
        lists = search_own(tree, k, positions=inner).indices
        listed = np.concatenate([boundary, inner])
        yield cell, Boundary(base + boundary)
        yield cell, Candidates(base + listed, tree.points[listed], copies[listed])
        if len(inner):
            yield cell, InnerLists(base + inner, base + lists.astype(np.int64))


def answer(k: int, cell: int, inbox: Inbox) -> Outbox:
    """Send back the points that may be among the k nearest of a querying point."""
    for own in inbox.all(Cell):
        tree = own.tree()
        for query in inbox.all(Query):
            found = search(tree, query.points, k, with_squares=True)
            wanted = np.zeros(len(own.points), np.bool_)
            wanted[found.indices[found.squares <= query.reach[:, None]]] = True
            near = np.flatnonzero(wanted)
            ids = (cell << PLACE_BITS) + near
            yield query.home, Candidates(ids, own.points[near], own.copies[near])


def settle(k: int, sampled: int, cell: int, inbox: Inbox) -> Outbox:
    """Find the boundary's lists among the candidates, and send each to the cells that it names."""
    candidates = concatenated(inbox.all(Candidates))
    tree = build_tree(candidates.points)
    ids, copies = candidates.ids[tree.order], candidates.copies[tree.order].astype(np.int64)
    boundary = np.flatnonzero(is_among(ids, inbox.one(Boundary).ids))
    found = search_own(tree, k, with_squares=True, positions=boundary)
    around, weights = _survey(found, boundary, copies), copies[boundary].astype(float)
    lists = BoundaryLists(ids[boundary], ids[found.indices], found.squared_radius, around)
    yield cell, lists
    points = tree.points[boundary]
    some = np.flatnonzero(hashes_of(points) <= sampled)
    yield DRIVER, FieldSample(points[some], weights[some], around.take(some))
    for other, named in _named_cells(lists, cell):
        known = points[named], weights[named], around.take(named)
        yield other, Halo(lists.ids[named], lists.neighbors[named], *known)


def flag(chosen: Chosen, kind: Density, cell: int, inbox: Inbox) -> Outbox:
    """Tell the cells that have this boundary's points as halo which of them are core."""
    for boundary in inbox.all(BoundaryLists):
        yield from ((cell, block) for block in (boundary, *inbox.all(Halo)))
        tables: list[BoundaryLists | InnerLists | Halo] = [
            boundary,
            *inbox.all(InnerLists),
            *inbox.all(Halo),
        ]
        listed = np.concatenate([table.ids for table in tables])
        neighbors, count = renumber(listed, np.concatenate([each.neighbors for each in tables]))
        links = Links(
            neighbors, count_shared(neighbors, len(boundary.ids), count), chosen.min_shared
        )
        core = core_points(links, kind, chosen.min_density)
        for other, named in _named_cells(boundary, cell):
            yield other, CoreFlags(core[named])


def renumber(listed: Indices, lists: Indices) -> tuple[Labels, int]:
    """Replace ids by their places in `listed`, and others by later numbers. Count them all."""
    named, places = np.unique(lists, return_inverse=True)
    order = np.argsort(listed, kind="stable")
    is_listed = is_among(named, listed[order])
    numbers = np.cumsum(~is_listed, dtype=np.int32) + (len(listed) - 1)
    numbers[is_listed] = order[np.searchsorted(listed[order], named[is_listed])]
    return numbers[places].reshape(lists.shape), len(listed) + int(np.count_nonzero(~is_listed))


def overwrite(table: Iterable[Any], rows: Indices, values: Iterable[Any]) -> None:
    """Replace some rows of each of a table's arrays."""
    for field, new in zip(table, values, strict=True):
        field[rows] = new


def _survey(found: Found, positions: Indices, copies: Indices) -> Neighborhoods:
    weights = copies.astype(np.float64)
    return survey_lists(found.squares, found.indices, weights[positions], weights)


def _named_cells(boundary: BoundaryLists, home: int) -> Iterable[tuple[int, Indices]]:
    """Yield each other cell that the lists name, with the rows that name it."""
    cells = boundary.neighbors >> PLACE_BITS
    rows, places = np.nonzero(cells != home)
    return ((cell, distinct_values(rows[at])) for cell, at in by_address(cells[rows, places]))


def _reaching(cells: Cells, home: int, points: Points, reach: Floats) -> Indices:
    reaches = np.zeros(len(points), np.bool_)
    for _, rows in cells.reached(home, points, reach):
        reaches[rows] = True
    return np.flatnonzero(reaches)


def _most_reach(points: Points, k: int) -> Floats:
    """Bound each point's squared k-th distance by the box around its run of more than k points."""
    run = max(1 << k.bit_length(), LEAF)  # such runs are cells of the tree
    starts = np.arange(0, len(points) - run + 1, run)
    if not len(starts):
        return np.full(len(points), np.inf)
    sides = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
    return np.repeat(np.square(sides).sum(axis=1) * (1 + 1e-9), np.diff(starts, append=len(points)))


def _narrow(counts: Indices) -> NDArray[Any]:
    return counts.astype(np.min_scalar_type(counts.max()))
