"""An SNN model whose points stay in their cells, and the rounds that label rows with it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Rows, concatenated
from covey.core.labels import NOISE
from covey.core.metrics import embed, usable
from covey.core.params import Metric
from covey.engines.base import Mail, Splits
from covey.engines.job import Inbox, Job, Outbox, of
from covey.engines.rows import RowLabels, even_blocks
from covey.hierarchy.tree import ClusterTree
from covey.neighbors.distinct import first_copies
from covey.neighbors.hashes import fingerprints
from covey.neighbors.tree import build_tree
from covey.snn.job.cells import Cells
from covey.snn.job.nearest import Fitted, Matches, Opener, Probe, ask, decide, reply, stored_cell
from covey.snn.job.search import ROUTED_VALUES
from covey.snn.model import SNNModel
from covey.snn.params import Chosen, SNNParams
from covey.snn.wide.model import WideSNNModel
from covey.snn.wide.routes import Routes


class Labelled(NamedTuple):
    """Distinct rows and their labels, for an engine that joins labels to rows by coordinates."""

    rows: Floats
    labels: Labels


class _Asked(NamedTuple):
    split: int
    first: int  # the rows that a split asks about are numbered in the order that it sends them
    rows: Floats


class _Ticket(NamedTuple):
    numbers: Indices  # for each row of a block, that of the row asked about, or -1 if unusable


class _Returns(NamedTuple):
    """Whom a cell's labels go back to."""

    senders: list[tuple[int, int, int]]  # the split, its first number, and how many
    places: Labels  # among the distinct rows


class _Answered(NamedTuple):
    first: int
    labels: Labels


class CellPoints(NamedTuple):
    """The fitted points, where the engine keeps them."""

    mail: Mail
    kind: type = Fitted  # of the block that each cell has in the mail
    open: Opener = stored_cell

    @property
    def blocks(self) -> Mail:
        return of(self.mail, self.kind)


@dataclass(frozen=True)
class CellModel:
    """Gives the labels that `SNNModel.predict` gives."""

    params: SNNParams
    settings: Chosen
    n_columns: int
    hierarchy: ClusterTree
    cells: Cells | Routes
    points: CellPoints

    @property
    def n_clusters(self) -> int:
        return self.hierarchy.n_clusters

    @property
    def sizes(self) -> Indices:
        """The rows in each cluster."""
        return self.hierarchy.cluster_sizes.astype(np.int64)

    @property
    def chosen(self) -> dict[str, Any]:
        return asdict(self.settings)

    def gathered(self) -> SNNModel:
        """Return the model in memory. This brings every fitted point to the driver."""
        packets = sorted(self.points.blocks.fetch(), key=lambda packet: packet.part)
        cells = (self.points.open(packet.part, Inbox([packet])) for packet in packets)
        fitted = concatenated([cell for cell in cells if cell])
        firsts = None
        if isinstance(self.cells, Routes):  # its cells overlap
            firsts = np.unique(fingerprints(fitted.points), return_index=True)[1]
        tree = build_tree(fitted.points, firsts)
        parts = self.params, self.settings, self.n_columns, tree, fitted.reach[tree.order]
        leaves = fitted.leaves[tree.order]
        if isinstance(self.cells, Routes):
            return WideSNNModel(*parts, self.cells.gap, leaves=leaves, hierarchy=self.hierarchy)
        return SNNModel(*parts, leaves=leaves, hierarchy=self.hierarchy)

    def label_distinct(self, job: Job, splits: Splits) -> Mail:
        """Return the round whose `Labelled` blocks hold each distinct usable row once."""
        return self._label(job, splits, by_position=False)[1]

    def label_splits(self, job: Job, splits: Splits, n_splits: int) -> Mail:
        """Return one `RowLabels` addressed to each split that has rows."""
        asked, decided = self._label(job, splits, by_position=True)
        return job.exchange(_return, n_splits, of(asked, _Ticket), of(decided, _Answered))

    def _label(self, job: Job, splits: Splits, by_position: bool) -> tuple[Mail, Mail]:
        # Each round reads only the one before and the model, so a lazy engine need keep nothing.
        cells, metric, fitted = self.cells, self.params.metric, self.points.blocks
        asked = job.scan(splits, partial(_send, cells, metric, self.n_columns, by_position))
        look = partial(_look_up, self.points.open, cells, self.params, by_position)
        looked = job.exchange(look, cells.size, of(asked, _Asked), fitted)
        waiting = (Labelled, _Returns, Matches)
        replied = job.exchange(
            partial(_reply, self.points.open), cells.size, of(looked, Probe, *waiting), fitted
        )
        return asked, job.exchange(partial(_decide, self.params), cells.size, of(replied, *waiting))


def _send(
    cells: Cells | Routes,
    metric: Metric,
    columns: int,
    by_position: bool,
    split: int,
    batches: Iterable[Rows],
) -> Outbox:
    sent = 0
    for block in even_blocks(batches, ROUTED_VALUES, columns):
        fine = usable(block, metric)
        rows, numbers = block if fine.all() else block[fine], np.full(len(block), -1)
        if len(rows):
            firsts, own = first_copies(rows), np.empty(len(rows), np.int64)
            for cell, chosen in cells.sort(embed(rows, metric), _distinct(firsts)):
                yield cell, _Asked(split, sent, rows.take(chosen, axis=0))
                own[chosen] = np.arange(sent, sent + len(chosen))
                sent += len(chosen)
            numbers[fine] = own[firsts]
        if by_position:
            yield split, _Ticket(numbers)


def _look_up(
    open_cell: Opener,
    cells: Cells | Routes,
    params: SNNParams,
    by_position: bool,
    cell: int,
    inbox: Inbox,
) -> Outbox:
    asked = inbox.all(_Asked)
    if not asked:
        return
    rows = np.concatenate([each.rows for each in asked])
    firsts = first_copies(rows)
    distinct = _distinct(firsts)
    rows = rows.take(distinct, axis=0)
    matches, probes = ask(cells, cell, open_cell(cell, inbox), embed(rows, params.metric))
    yield from probes
    yield cell, Labelled(rows[:0] if by_position else rows, _within_reach(matches, params))
    if by_position:
        places = np.empty_like(firsts)
        places[distinct] = np.arange(len(distinct))
        senders = [(each.split, each.first, len(each.rows)) for each in asked]
        yield cell, _Returns(senders, places[firsts])


def _reply(open_cell: Opener, cell: int, inbox: Inbox) -> Outbox:
    yield from reply(open_cell, cell, inbox)
    for kind in (Labelled, _Returns, Matches):
        yield from ((cell, block) for block in inbox.all(kind))


def _decide(params: SNNParams, cell: int, inbox: Inbox) -> Outbox:
    labelled = inbox.one(Labelled)
    best = decide(inbox)
    labelled.labels[best.rows] = _within_reach(best, params)
    if not inbox.all(_Returns):
        yield cell, labelled
    for senders, places in inbox.all(_Returns):
        for split, first, count in senders:
            yield split, _Answered(first, labelled.labels[places[:count]])
            places = places[count:]


def _return(split: int, inbox: Inbox) -> Outbox:
    answers = sorted(inbox.all(_Answered), key=lambda answer: answer.first)
    table = np.concatenate([*(answer.labels for answer in answers), [NOISE]], dtype=np.int32)
    numbers = np.concatenate([ticket.numbers for ticket in inbox.all(_Ticket)])
    yield split, RowLabels(table[numbers], numbers >= 0)


def _within_reach(matches: Matches, params: SNNParams) -> Labels:
    is_far = (matches.squares > matches.reach) & (not params.assign_all)
    return np.where(is_far, NOISE, matches.labels)


def _distinct(firsts: Labels) -> Indices:
    return np.flatnonzero(firsts == np.arange(len(firsts), dtype=np.int32))
