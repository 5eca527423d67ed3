"""The nearest fitted point in any cell: ask at home, probe other cells, and take the best."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Points, concatenated, distinct_values
from covey.core.labels import NOISE
from covey.engines.job import Inbox, Outbox
from covey.neighbors.distinct import first_copies
from covey.neighbors.search import search
from covey.neighbors.tree import tree_of_ordered
from covey.snn.job.cells import Cells
from covey.snn.wide.routes import Routes


class Fitted(NamedTuple):
    """The labelled points of one cell, in the order of their tree."""

    points: Points
    labels: Labels
    reach: Floats  # the squared chord to the last neighbour
    leaves: Labels


Opener = Callable[[int, Inbox], Fitted | None]
"""Finds a cell's labelled points, if it has any, among the blocks that it received."""


class Probe(NamedTuple):
    """Points that are as near to the receiving cell as to any fitted point of their own."""

    home: int
    rows: Indices
    points: Points


class Matches(NamedTuple):
    """The nearest point in one cell to each of some rows."""

    rows: Indices
    squares: Floats
    points: Points
    labels: Labels
    reach: Floats

    def take(self, which: Indices | slice) -> "Matches":
        return Matches._make(field[which] for field in self)


def ask(
    cells: Cells | Routes, cell: int, own: Fitted | None, points: Points
) -> tuple[Matches, Outbox]:
    """Return the matches at home, and the blocks that `reply` and `decide` need to better them."""
    if isinstance(cells, Routes):
        assert own is not None  # every task has the points that top up small cells
        closest, squares, _ = cells.nearest(own.points, points)
        labels, reach = own.labels[closest[:, 0]], cells.gap * own.reach[closest[:, 0]]
        matches = Matches(np.arange(len(points)), squares, points, labels, reach)
        return matches, iter([(cell, matches.take(slice(0)))])
    matches = _match(own, np.arange(len(points)), points)
    reached = list(cells.reached(cell, points, matches.squares))
    outbox: list[tuple[int, object]] = [
        (other, Probe(cell, rows, points[rows])) for other, rows in reached
    ]
    doubtful = distinct_values(matches.rows[:0], *(rows for _, rows in reached))
    return matches, iter([*outbox, (cell, matches.take(doubtful))])


def stored_cell(_: int, inbox: Inbox) -> Fitted | None:
    return inbox.get(Fitted)


def reply(open_cell: Opener, cell: int, inbox: Inbox) -> Outbox:
    """Answer the probes that a cell received."""
    probes = inbox.all(Probe)
    if probes:
        rows = np.concatenate([probe.rows for probe in probes])
        points = np.concatenate([probe.points for probe in probes])
        matches = _match(open_cell(cell, inbox), rows, points)
        for probe in probes:
            yield probe.home, matches.take(slice(len(probe.rows)))
            matches = matches.take(slice(len(probe.rows), None))


def decide(inbox: Inbox) -> Matches:
    """Return the best match of each row that was in doubt. Ties go to the smaller coordinates."""
    matches = concatenated(inbox.all(Matches))
    order = np.lexsort((*matches.points.T[::-1], matches.squares, matches.rows))
    return matches.take(order[np.diff(matches.rows[order], prepend=-1) > 0])


def _match(own: Fitted | None, rows: Indices, points: Points) -> Matches:
    if own is None:
        far, noise = np.full(len(rows), np.inf), np.full(len(rows), NOISE, np.int32)
        return Matches(rows, far, points, noise, np.zeros(len(rows)))
    # Most often the points are the fitted ones, and a copy is found faster than a neighbour.
    size, squares = len(own.points), np.zeros(len(points))
    closest = first_copies(np.concatenate([own.points, points]))[size:]
    new = np.flatnonzero(closest >= size)
    if len(new):
        found = search(tree_of_ordered(own.points, np.arange(size)), points.take(new, axis=0), 1)
        closest[new], squares[new] = found.indices[:, 0], found.squared_radius
    near = own.points.take(closest, axis=0)
    return Matches(rows, squares, near, own.labels.take(closest), own.reach.take(closest))
