"""The nearest fitted point in any cell: ask at home, probe other cells, and take the best."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Points, concatenated
from covey.core.labels import NOISE
from covey.engines.job import Inbox, Outbox
from covey.neighbors.search import search
from covey.neighbors.tree import tree_of_ordered
from covey.snn.job.cells import Cells


class Fitted(NamedTuple):
    """The labelled points of one cell, in the order of their tree."""

    points: Points
    labels: Labels
    reach: Floats  # the squared chord to the last neighbour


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


def ask(cells: Cells, cell: int, own: Fitted | None, points: Points) -> tuple[Matches, Outbox]:
    """Return the matches at home, and the blocks that `reply` and `decide` need to better them."""
    matches = _match(own, np.arange(len(points)), points)
    reached = list(cells.reached(cell, points, matches.squares))
    outbox: list[tuple[int, object]] = [
        (other, Probe(cell, rows, points[rows])) for other, rows in reached
    ]
    doubtful = np.unique(np.concatenate([matches.rows[:0], *(rows for _, rows in reached)]))
    return matches, iter([*outbox, (cell, matches.take(doubtful))])


def reply(_: int, inbox: Inbox) -> Outbox:
    """Answer the probes that a cell received, from the `Fitted` that it received."""
    probes = inbox.all(Probe)
    if probes:
        rows = np.concatenate([probe.rows for probe in probes])
        matches = _match(inbox.get(Fitted), rows, np.concatenate([each.points for each in probes]))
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
    found = search(tree_of_ordered(own.points, np.arange(len(own.points))), points, 1)
    closest = found.indices[:, 0]
    near = own.points.take(closest, axis=0)
    return Matches(rows, found.reach, near, own.labels[closest], own.reach[closest])
