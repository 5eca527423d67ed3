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

from covey.core.arrays import Indices, Labels, distinct_values, for_kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.candidates import NOBODY, Found, new_found
from covey.neighbors.flat import TILE, pack_panels, search_panels
from covey.neighbors.hashes import fingerprints, lowest_hashes
from covey.neighbors.tree import Stored

CELL = 256  # points for each centre; small cells with much overlap find the most for their cost
OVERLAP = 6  # cells that a point is a member of
SAMPLED = 16  # sample points for each centre
MOST_CELLS = 1 << 14  # so that one machine can hold the sample
_CENTER_CELL = 48  # centres for each centre of centres
_QUERIES = 32 * TILE  # in one task


class Cells(NamedTuple):
    """An index of points of 8 columns or more. With no `centers` it is one cell."""

    points: Stored
    residents: Labels  # the points whose lists it can give: in a job, only some
    homes: Labels  # the nearest centre of each of those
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

    owners = search_cells(index_centers(sample[:count]), sample, 1).indices[:, 0]
    shares = 1 / np.bincount(owners)[owners]
    averaging = csr_array((shares, (owners, np.arange(len(sample)))))
    means = np.hstack([averaging @ sample[:, span] for span in spans(sample.shape[1], 32)])
    return index_centers(means[np.bincount(owners) > 0])


def index_centers(centers: Stored) -> Cells:
    return build_cells(centers, OVERLAP, size=_CENTER_CELL)


def memberships(centers: Cells, points: Stored) -> Labels:
    """Return the cells that each point is a member of, nearest first."""
    return search_cells(centers, points, OVERLAP).indices


def build_cells(points: Stored, k: int, size: int = CELL) -> Cells:
    """Index distinct points, without copying them, for lists of up to k neighbours."""
    count = count_cells(len(points), k, size)
    if count == 1:
        return fill_cells(points, np.zeros((len(points), 1), np.int32), None, np.arange(0))
    sample = lowest_hashes(fingerprints(points), max(SAMPLED * count, k + 1))
    centers = choose_centers(points[sample[: SAMPLED * count]], count)
    return fill_cells(points, memberships(centers, points), centers, sample[: k + 1])


def fill_cells(points: Stored, own: Labels, centers: Cells | None, spare: Indices) -> Cells:
    """Index points by their `own` cells. A cell with fewer members also gets the `spare` ones."""
    n_cells, everyone = len(centers.points) if centers else 1, np.arange(len(own), dtype=np.int32)
    short = np.flatnonzero(np.bincount(own.ravel(), minlength=n_cells) < len(spare))
    pairs = own.astype(np.int64) << 32 | everyone[:, None], short[:, None] << 32 | spare
    members = distinct_values(*pairs)
    starts = np.searchsorted(members, np.arange(n_cells + 1) << 32)
    return Cells(points, everyone, own[:, 0].copy(), centers, starts, members.astype(np.int32))


def search_cells(
    cells: Cells, queries: NDArray[Any] | None, k: int, squares: bool = False
) -> Found:
    """Return k near points of each query or, given None, k near others of each resident."""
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
        if queries is None:
            skipped = cells.residents[asking]
            asked = for_kernel(cells.points.take(skipped, axis=0), np.float64)
        else:
            skipped = np.full(len(asking), NOBODY, np.int32)
            asked = for_kernel(queries.take(asking, axis=0), np.float64)
        part, panels = found.blank(len(asking)), pack_panels(cells.points, members, asked)
        search_panels(panels, k + (queries is None), asked, skipped, part)
        found.put(asking, part)

    order = np.argsort(homes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(homes[order])) + 1)
    tasks = [group[span] for group in groups for span in spans(len(group), _QUERIES)]
    parallel_map(search_cell, tasks if k else [], "neighbours" if queries is None else None)
    return found
