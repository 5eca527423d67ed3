"""The approximate search as a job, whose lists are those of a search in memory.

Points are first spread by ranges of hash, which numbers them. Each then goes to the tasks that have
one of its cells. The driver holds sketches and lists, and of the points only the centres' sample.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Labels, Mask, Rows, concatenated
from covey.core.metrics import embed
from covey.core.params import Metric
from covey.engines.base import Mail, Splits
from covey.engines.job import DRIVER, Inbox, Job, Outbox, by_address, of
from covey.engines.rows import usable_blocks
from covey.neighbors import cells as index
from covey.neighbors.candidates import Found, new_found
from covey.neighbors.copies import originals, sketch
from covey.neighbors.distinct import point_type
from covey.neighbors.hashes import fingerprints
from covey.neighbors.tree import Stored, storage_type, take_rows
from covey.snn.wide.routes import Routes

_BLOCK_VALUES = 1 << 22


class Hashed(NamedTuple):
    """Distinct points in order of hash."""

    points: Stored
    hashes: NDArray[np.uint64]
    copies: Indices


class _Counted(NamedTuple):
    part: int
    copies: Indices


class _Rows(NamedTuple):
    """A stretch of a table that the driver puts together."""

    values: Stored


class _Member(NamedTuple):
    numbers: Labels
    points: Stored
    own: Labels  # the cells of each


class _Lists(NamedTuple):
    numbers: Labels
    found: Found


class Searched(NamedTuple):
    """The members of one task's cells."""

    numbers: Labels
    points: Stored
    is_home: Mask  # whether the task has a point's nearest centre


class Spread(NamedTuple):
    """The points where the engine holds them. Near copies share a number."""

    mail: Mail
    size: int  # of the round
    numbers: dict[int, Labels]  # for each part's points, or -1 at a near copy
    masses: Floats  # the rows of each number
    sketches: Floats  # with no columns, unless asked for


def spread_points(
    job: Job, splits: Splits, metric: Metric, rough: bool, size: int, radius: float, placed: bool
) -> Spread:
    """Combine identical rows and near copies. `radius` is the rows' `Extent.distance`."""
    scanned = job.scan(splits, partial(_by_hash, metric, rough, size))
    mail = job.exchange(_combine, size, of(scanned, Hashed))
    parts, by_part = zip(*job.collect("spread", mail, _Counted).all(_Counted), strict=True)
    copies, ends = np.concatenate(by_part), np.cumsum([len(each) for each in by_part])
    sketches = _stacked(job.stream(mail, _Rows, size), len(copies))
    among, original = originals(sketches, np.arange(len(copies)), radius)
    numbers = np.full(len(copies), -1, np.int32)
    numbers[among] = np.arange(len(among))
    numbered = dict(zip(parts, np.split(numbers, ends[:-1]), strict=True))
    masses = np.bincount(original, copies).astype(np.float64)
    return Spread(
        of(mail, Hashed), size, numbered, masses, sketches[among, : None if placed else 0]
    )


def lowest_points(job: Job, spread: Spread, count: int) -> Stored:
    """Bring the first points to the driver."""
    wanted = {part: (own >= 0) & (own < count) for part, own in spread.numbers.items()}
    parts = 1 + max(part for part, which in wanted.items() if which.any())
    mail = job.exchange(partial(_lowest, wanted), parts, spread.mail)
    job.collect("centres", mail)
    return _stacked(job.stream(mail, _Rows, parts), min(count, len(spread.masses)))


def search(job: Job, spread: Spread, routes: Routes) -> tuple[Mail, list[Found]]:
    """Return the round that holds the `Searched` blocks, and the lists for `cluster_lists`."""
    sent = job.exchange(partial(_by_cell, spread.numbers, routes), spread.size, spread.mail)
    job.pass_on("route", sent)
    mail = job.exchange(partial(_search, routes), routes.size, of(sent, _Member))
    job.collect("search", mail)
    size = len(spread.masses)
    found = new_found(size, min(routes.k, size - 1), with_squares=True)
    for numbers, part in job.stream(mail, _Lists, routes.size):
        found.put(numbers.astype(np.int64), part)
    return mail, [found]


def _stacked(stretches: Iterator[_Rows], count: int) -> Stored:
    """Return so many rows as one array, in the widest of their types."""
    table, start = np.empty(0), 0
    for (values,) in stretches:
        if not start:
            table = np.empty((count, values.shape[1]), values.dtype)
        table = table.astype(np.result_type(table, values), copy=False)
        table[start : start + len(values)] = values
        start += len(values)
    return table


def _by_hash(metric: Metric, rough: bool, size: int, _: int, batches: Iterable[Rows]) -> Outbox:
    for rows in usable_blocks(batches, metric, _BLOCK_VALUES):
        points = embed(rows, metric).astype(point_type(rows, metric, rough), copy=False)
        with np.errstate(over="ignore"):  # engines hand over float64, whatever the file holds
            narrow = points.astype(storage_type(np.empty((0, rows.shape[1]), np.float32)))
        points = narrow if np.array_equal(narrow, points) else points
        hashes, firsts, copies = np.unique(fingerprints(points), True, return_counts=True)
        for part, some in by_address((hashes >> 32).astype(np.int64) * size >> 32):
            yield part, Hashed(points[firsts[some]], hashes[some], copies[some])


def _combine(part: int, inbox: Inbox) -> Outbox:
    points, hashes, copies = concatenated(inbox.all(Hashed))
    inbox.all(Hashed).clear()
    hashes, firsts, point = np.unique(hashes, True, True)
    points, copies = take_rows(points, firsts), np.bincount(point, copies).astype(np.int64)
    yield part, Hashed(points, hashes, copies)
    yield part, _Rows(sketch(points))
    yield DRIVER, _Counted(part, copies)


def _lowest(wanted: dict[int, Mask], part: int, inbox: Inbox) -> Outbox:
    yield part, _Rows(inbox.one(Hashed).points[wanted[part]])


def _by_cell(numbers: dict[int, Labels], routes: Routes, part: int, inbox: Inbox) -> Outbox:
    points, own_numbers = inbox.one(Hashed).points, numbers[part]
    own = routes.cells_of(points)
    tasks, is_original = routes.tasks[own], own_numbers >= 0
    for task in range(routes.size):  # the first k + 1 points top up small cells anywhere
        some = np.flatnonzero(
            is_original & ((tasks == task).any(axis=1) | (own_numbers <= routes.k))
        )
        if len(some):
            yield task, _Member(own_numbers[some], points[some], own[some])


def _search(routes: Routes, task: int, inbox: Inbox) -> Outbox:
    numbers, points, own = concatenated(inbox.all(_Member))
    inbox.all(_Member).clear()
    cells = routes.indexed(points, own)
    is_home = routes.tasks[cells.homes] == task
    if is_home.any():
        cells = cells._replace(residents=cells.residents[is_home], homes=cells.homes[is_home])
        found = index.search_cells(cells, None, routes.k, squares=True)
        yield task, _Lists(numbers[is_home], found._replace(indices=numbers[found.indices]))
    yield task, Searched(numbers, points, is_home)
