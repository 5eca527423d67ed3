"""Distributed SNN (Pokhrel and Wang 2020, section 3.5), made exact.

The paper's k-d partitioning stays. It then clusters each cell alone and merges by one random core
point for each cluster; here neighbours, links and clusters cross cells as they would in memory.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from covey.core.errors import CoveyError
from covey.core.metrics import dimensions
from covey.engines.base import Mail, Splits
from covey.engines.job import DRIVER, Inbox, Job, Outbox, RoundCost, of
from covey.engines.plan import Plan, task_count
from covey.engines.rows import Count, columns_of
from covey.snn import resolution
from covey.snn.fit import choose, widest_graph
from covey.snn.job import link, search
from covey.snn.job.adopt import adopt
from covey.snn.job.cells import Cells, Sample, cut_cells, estimate_points, take_sample
from covey.snn.job.link import BoundaryGroups, Grouped, Groups, HaloGroups, Relief, Synonyms
from covey.snn.job.merge import Clusters, Names, Numbering, number_groups
from covey.snn.job.model import CellModel, CellPoints
from covey.snn.job.nearest import Fitted
from covey.snn.job.search import (
    Boundary,
    BoundaryLists,
    Candidates,
    Cell,
    CoreFlags,
    Halo,
    InnerLists,
    Piles,
    Query,
)
from covey.snn.params import Chosen, SNNParams
from covey.snn.unassigned import adopts_strays, is_settled

# Of a cell's coordinates and neighbour lists, counted in four-byte words.
LEAST_CELL_WORDS, MOST_CELL_WORDS = 1 << 21, 40 << 20
MOST_NEIGHBORS = 1000  # with longer lists, the boundaries of the cells no longer fit in a task


class Fit(NamedTuple):
    model: CellModel  # release its `points.mail` to free the engine's storage
    costs: list[RoundCost]


def cluster(splits: Splits, params: SNNParams, plan: Plan) -> Fit:
    """Return the model of the usable rows."""
    with Job(splits.engine) as job:
        columns, chosen, cells = _prepare(job, splits, params, plan)
        routed = job.scan(splits, partial(search.route, cells, params.metric, columns))
        inputs = _search(job, of(routed, Piles), cells, chosen, params)
        clusters, k = _link(job, inputs, cells, chosen, params)
        if k and adopts_strays(chosen, dimensions(columns, params.metric)):
            clusters = adopt(job, cells, clusters, is_settled(clusters.sizes, k), only_near=True)
        if params.assign_all:
            clusters = adopt(job, cells, clusters, clusters.sizes > 0, only_near=False)
        open_cell = partial(_label_cell, clusters.numbering, params.assign_all)
        points = CellPoints(job.keep(clusters.mail), Grouped, open_cell)
    model = CellModel(params, chosen, columns, clusters.sizes, cells, points)
    return Fit(model, job.costs)


def _prepare(job: Job, splits: Splits, params: SNNParams, plan: Plan) -> tuple[int, Chosen, Cells]:
    """Return the number of columns, the settings and the cells."""
    sampled = job.scan(splits, partial(take_sample, params.metric))
    reports = job.collect("sample", sampled, Count, Sample, hold=False)
    columns, samples = columns_of(reports.all(Count)), reports.all(Sample)
    n_points, width = estimate_points(samples), dimensions(columns, params.metric)
    if n_points <= resolution.MOST_SEARCHED and params.n_neighbors == "auto":
        routed = job.scan(splits, partial(search.route, Cells(0, 1), params.metric, columns))
        tried = job.exchange(partial(_choose, params), 1, of(routed, Piles))
        chosen = job.collect("choose", tried, Chosen, hold=False).one(Chosen)
    else:
        (chosen,) = resolution.candidates(params, n_points, width)
    k = min(chosen.n_neighbors, n_points - 1)
    words, size = n_points * (k + 4 * width), plan.partitions or 1
    if k > MOST_NEIGHBORS and words > MOST_CELL_WORDS:
        raise CoveyError(
            f"n_neighbors={chosen.n_neighbors} is too many for so many points. "
            f"Outside memory the limit is {MOST_NEIGHBORS:,}."
        )
    if plan.partitions is None and words >= 2 * LEAST_CELL_WORDS:
        size = task_count(words, LEAST_CELL_WORDS, MOST_CELL_WORDS, job.engine.workers)
    return columns, chosen, cut_cells(samples, size)


def _search(job: Job, piles: Mail, cells: Cells, chosen: Chosen, params: SNNParams) -> list[Mail]:
    """Return each cell with its boundary's lists, its halo and their core flags."""
    k, size = chosen.n_neighbors, cells.size
    found = job.exchange(partial(search.find_boundary, cells, k), size, piles)
    if not any(job.collect("search", found, int).all(int)):
        return [of(found, Cell)]
    answered = job.exchange(partial(search.answer, k), size, of(found, Cell, Query))
    job.pass_on("answer", answered)
    near = of(found, Boundary, Candidates), of(answered, Candidates)
    settled = job.exchange(partial(search.settle, k), size, *near)
    job.pass_on("settle", settled)
    flag = partial(search.flag, chosen, params.density)
    flagged = job.exchange(flag, size, of(settled, BoundaryLists, Halo), of(found, InnerLists))
    job.pass_on("flag", flagged)
    return [of(found, Cell), of(flagged, BoundaryLists, Halo, CoreFlags)]


def _link(
    job: Job, inputs: list[Mail], cells: Cells, chosen: Chosen, params: SNNParams
) -> tuple[Clusters, int]:
    """Return the clusters, and the length of the lists if the guard ran."""
    linked = job.exchange(partial(link.link, chosen, params.density), cells.size, *inputs)
    reports = job.collect("link", linked, Groups, Relief)
    synonyms = []
    if len(inputs) > 1:
        paired = job.exchange(link.pair, cells.size, of(linked, BoundaryGroups, HaloGroups))
        synonyms = job.collect("pair", paired, Synonyms, hold=False).all(Synonyms)
    groups, reliefs = reports.all(Groups), reports.all(Relief)
    names = Names(groups, synonyms)
    names.join_basins(reliefs, chosen.valley)
    clusters = Clusters(linked, *number_groups(groups, names))
    return clusters, reliefs[0].n_neighbors if reliefs else 0


def _choose(params: SNNParams, _: int, inbox: Inbox) -> Outbox:
    yield DRIVER, choose(widest_graph(search.gather(inbox), params), params)


def _label_cell(numbering: Numbering, assign_all: bool, cell: int, inbox: Inbox) -> Fitted | None:
    for grouped in inbox.all(Grouped):
        reach = np.full(len(grouped.reach), np.inf) if assign_all else grouped.reach
        return Fitted(grouped.points, numbering.apply(cell, grouped), reach)
    return None
