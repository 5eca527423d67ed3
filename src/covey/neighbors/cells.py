"""Approximate nearest neighbours, by overlapping cells.

Centres come from a sample by hash. A point is a member of the cells of its few nearest centres (an
inverted file with multiple assignment; Jégou et al. 2011), and a query is searched exactly among
the members of its nearest centre's cell. So no result depends on the order of the points or on how
they are split, and a task needs only the members of its own cells. Many centres are themselves
searched by cells.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Indices, Labels, distinct_values
from covey.jit.threads import parallel_map, spans
from covey.neighbors.candidates import Found, new_found
from covey.neighbors.distinct import fingerprints, lowest_hashes
from covey.neighbors.search import search, search_own
from covey.neighbors.tree import Stored, tree_of_ordered

CELL = 256  # points for each centre; small cells with much overlap find the most for their cost
OVERLAP = 6  # cells that a point is a member of
SAMPLED = 16  # sample points for each centre
MOST_CELLS = 1 << 14  # so that one machine can hold the sample
_CENTER_CELL = 48  # centres for each centre of centres
_QUERIES = 2000  # in one task


class Cells(NamedTuple):
    """An index of some of `points`. With no `centers`, they are all one cell."""

    points: Stored
    indexed: Labels  # rising
    homes: Labels  # the nearest centre of each indexed point
    centers: "Cells | None"
    starts: Indices  # cell i has the members from starts[i] to starts[i + 1]
    members: Labels  # rising within a cell


def count_cells(n_points: int, k: int, size: int = CELL) -> int:
    """Return how many cells suit a search for k neighbours: 1 if more would save little."""
    count = min(n_points // max(size, 4 * k), MOST_CELLS)
    return count if count > 2 * OVERLAP else 1


def choose_centers(sample: Stored, count: int) -> Cells:
    """Return the first points of a sample in order of hash, after one step of k-means."""
    from scipy.sparse import csr_array

    owners = search_cells(_index_centers(sample[:count]), sample, 1).indices[:, 0]
    shares = 1 / np.bincount(owners)[owners]
    averaging = csr_array((shares, (owners, np.arange(len(sample)))))
    means = np.hstack([averaging @ sample[:, span] for span in spans(sample.shape[1], 32)])
    return _index_centers(means[np.bincount(owners) > 0])


def _index_centers(centers: Stored) -> Cells:
    return build_cells(centers, OVERLAP, size=_CENTER_CELL)


def memberships(centers: Cells, points: Stored) -> Labels:
    """Return the cells that each point is a member of, nearest first."""
    return search_cells(centers, points, OVERLAP).indices


def build_cells(points: Stored, k: int, among: Labels | None = None, size: int = CELL) -> Cells:
    """Index distinct points, or those `among` them, uncopied, for lists of up to k neighbours."""
    among = np.arange(len(points), dtype=np.int32) if among is None else among
    count = count_cells(len(among), k, size)
    if count == 1:
        return Cells(points, among, np.zeros_like(among), None, np.array([0, len(among)]), among)
    sample = among[lowest_hashes(fingerprints(points)[among], max(SAMPLED * count, k + 1))]
    centers = choose_centers(points[sample[: SAMPLED * count]], count)
    return fill_cells(points, among, memberships(centers, points)[among], centers, sample[: k + 1])


def fill_cells(points: Stored, among: Labels, own: Labels, centers: Cells, spare: Labels) -> Cells:
    """Index points by their `own` cells. A cell with fewer members also gets the `spare` ones."""
    n_cells = len(centers.points)
    short = np.flatnonzero(np.bincount(own.ravel(), minlength=n_cells) < len(spare))
    members = distinct_values(
        own.astype(np.int64) << 32 | among[:, None], short[:, None] << 32 | spare
    )
    starts = np.searchsorted(members, np.arange(n_cells + 1) << 32)
    return Cells(points, among, own[:, 0].copy(), centers, starts, members.astype(np.int32))


def search_cells(
    cells: Cells, queries: NDArray[Any] | None, k: int, squares: bool = False
) -> Found:
    """Return k near points of each query or, given None, k near others of each indexed point."""
    if queries is None:
        homes = cells.homes
    elif cells.centers is None:
        homes = np.zeros(len(queries), np.int32)
    else:
        homes = search_cells(cells.centers, queries, 1).indices[:, 0]
    k = min(k, int(np.diff(cells.starts).max()) - (queries is None))
    found = new_found(len(homes), k, squares)

    def search_cell(asking: Indices) -> None:
        home = homes[asking[0]]
        members = cells.members[cells.starts[home] : cells.starts[home + 1]]
        tree = tree_of_ordered(cells.points.take(members, axis=0), members.astype(np.int64))
        if queries is None:
            part = search_own(tree, k, squares, np.searchsorted(members, cells.indexed[asking]))
        else:
            part = search(tree, queries.take(asking, axis=0), k, squares, ordered=True)
        found.put(asking, part._replace(indices=members[part.indices]))

    order = np.argsort(homes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(homes[order])) + 1)
    tasks = [group[span] for group in groups for span in spans(len(group), _QUERIES)]
    parallel_map(search_cell, tasks, "neighbours" if queries is None else None)
    return found
