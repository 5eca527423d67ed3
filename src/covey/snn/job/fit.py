"""Distributed SNN (Pokhrel and Wang 2020, section 3.5), made exact.

The paper's k-d partitioning stays. It then clusters each cell alone and merges by one random core
point for each cluster; here neighbours, links and clusters cross cells as they would in memory.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Labels, concatenated
from covey.core.errors import CoveyError
from covey.core.labels import relabel
from covey.core.metrics import dimensions
from covey.engines.base import Mail, Splits
from covey.engines.job import Inbox, Job, RoundCost, of
from covey.engines.plan import Plan, task_count
from covey.engines.rows import Count, columns_of
from covey.hierarchy.field import Field, FieldSample, read_field
from covey.hierarchy.grow import grow_tree
from covey.neighbors.dimension import FEW_DIMENSIONS, SAMPLE, extent_of
from covey.snn.density import needs_basins, tree_rules
from covey.snn.job import link, search
from covey.snn.job.adopt import adopt
from covey.snn.job.cells import Cells, Sample, cut_cells, estimate_points, take_sample
from covey.snn.job.link import BoundaryGroups, CellBasins, Grouped, Groups, HaloGroups, Synonyms
from covey.snn.job.merge import (
    Clusters,
    Names,
    Numbering,
    numbering_of,
    tree_of_components,
    whole_basins,
)
from covey.snn.job.model import CellModel, CellPoints
from covey.snn.job.nearest import Fitted
from covey.snn.job.search import (
    Boundary,
    BoundaryLists,
    Candidates,
    Cell,
    CoreFlags,
    Counted,
    Halo,
    InnerLists,
    Piles,
    Query,
)
from covey.snn.params import Chosen, SNNParams
from covey.snn.resolution import choose, shortened
from covey.snn.wide.job import cluster_wide

# Of a cell's coordinates and neighbour lists, counted in four-byte words.
LEAST_CELL_WORDS, MOST_CELL_WORDS = 1 << 21, 40 << 20
LONGEST_LISTS = 1000  # with longer lists, the boundaries of the cells no longer fit in a task


class CellFit(NamedTuple):
    model: CellModel  # release its `points.mail` to free the engine's storage
    costs: list[RoundCost]


class _Searched(NamedTuple):
    inputs: list[Mail]  # each cell with its boundary's lists, its halo and their core flags
    n_points: int
    field: Field | None


def cluster(splits: Splits, params: SNNParams, plan: Plan) -> CellFit:
    """Return the model of the usable rows."""
    with Job(splits.engine) as job:
        scanned = job.scan(splits, partial(take_sample, params.metric))
        reports = job.collect("sample", scanned, Count, Sample, hold=False)
        columns, samples = columns_of(reports.all(Count)), reports.all(Sample)
        shape = sum(count.rows for count in reports.all(Count)), columns
        if columns > FEW_DIMENSIONS and not params.is_plain(shape[0]):
            extent = extent_of(np.concatenate([sample.points[:SAMPLE] for sample in samples]))
            if extent.is_wide:
                del reports, samples
                return CellFit(cluster_wide(job, splits, shape, extent, params, plan), job.costs)
        chosen, cells, sampled = _prepare(job, samples, columns, params, plan)
        routed = job.scan(splits, partial(search.route, cells, params.metric, columns))
        searched = _search(job, of(routed, Piles), cells, chosen, params, sampled)
        while shorter := shortened(params, chosen, searched.field):
            chosen = shorter
            searched = _search(job, of(routed, Piles), cells, chosen, params, sampled)
        clusters = _link(job, searched, cells, chosen, params)
        if params.assign_all:
            clusters = adopt(job, cells, clusters)
        tree = clusters.hierarchy
        open_cell = partial(_label_cell, clusters.numbering, tree.labels)
        points = CellPoints(job.keep(clusters.mail), Grouped, open_cell)
    return CellFit(CellModel(params, chosen, columns, tree, cells, points), job.costs)


def _prepare(
    job: Job, samples: list[Sample], columns: int, params: SNNParams, plan: Plan
) -> tuple[Chosen, Cells, int]:
    """Return the settings, the cells, and the highest hash to survey."""
    (n_points, highest), width = estimate_points(samples), dimensions(columns, params.metric)
    chosen = choose(params, (n_points, width))
    k = min(chosen.n_neighbors, n_points - 1)
    words, size = n_points * (k + 4 * width), plan.partitions or 1
    if k > LONGEST_LISTS and words > MOST_CELL_WORDS:
        raise CoveyError(
            f"n_neighbors={chosen.n_neighbors} is too many for so many points. "
            f"Outside memory the limit is {LONGEST_LISTS:,}."
        )
    if plan.partitions is None and words >= 2 * LEAST_CELL_WORDS:
        size = task_count(words, LEAST_CELL_WORDS, MOST_CELL_WORDS, job.engine.workers)
    return chosen, cut_cells(samples, size), highest if needs_basins(params) else -1


def _search(
    job: Job, piles: Mail, cells: Cells, chosen: Chosen, params: SNNParams, sampled: int
) -> _Searched:
    k, size = chosen.n_neighbors, cells.size
    found = job.exchange(partial(search.find_boundary, cells, k, sampled), size, piles)
    reports = job.collect("search", found, Counted, FieldSample)
    n_points, on_boundary = map(sum, zip(*reports.all(Counted), strict=True))
    inputs, samples = [of(found, Cell)], reports.all(FieldSample)
    if on_boundary:
        answered = job.exchange(partial(search.answer, k), size, of(found, Cell, Query))
        job.pass_on("answer", answered)
        near = of(found, Boundary, Candidates), of(answered, Candidates)
        settled = job.exchange(partial(search.settle, k, sampled), size, *near)
        if sampled < 0:
            job.pass_on("settle", settled)
        else:
            samples += job.collect("settle", settled, FieldSample).all(FieldSample)
        flag = partial(search.flag, chosen, params.density)
        flagged = job.exchange(flag, size, of(settled, BoundaryLists, Halo), of(found, InnerLists))
        job.pass_on("flag", flagged)
        inputs.append(of(flagged, BoundaryLists, Halo, CoreFlags))
    if sampled < 0:
        return _Searched(inputs, n_points, None)
    points, weights, around = zip(*samples, strict=True)
    sample = FieldSample(np.concatenate(points), np.concatenate(weights), concatenated(around))
    field = read_field(sample, min(k, n_points - 1), params.metric, chosen.valley > 0)
    return _Searched(inputs, n_points, field)


def _link(
    job: Job,
    searched: _Searched,
    cells: Cells,
    chosen: Chosen,
    params: SNNParams,
    climbs: bool = True,
) -> Clusters:
    """Follow `hierarchy.grow.tree_of_nodes`, or the paper's rule, with the groups found by cell."""
    inputs, n_points, field = searched
    task = partial(link.link, chosen, params.density, field, climbs)
    linked = job.exchange(task, cells.size, *inputs)
    reports, synonyms = job.collect("link", linked, Groups, CellBasins), []
    if len(inputs) > 1:
        paired = job.exchange(link.pair, cells.size, of(linked, BoundaryGroups, HaloGroups))
        synonyms = job.collect("pair", paired, Synonyms, hold=False).all(Synonyms)
    groups = reports.all(Groups)
    names = Names(groups, synonyms)
    if field is None:
        leaves, tree = tree_of_components(groups, names, chosen.min_cluster_size)
    else:
        basins, borders = whole_basins(reports.all(CellBasins), names)
        del reports
        if climbs and len(basins.peaks) < (params.n_clusters or 0):
            return _link(job, searched, cells, chosen, params, climbs=False)
        rules = tree_rules(params, chosen, min(chosen.n_neighbors, n_points - 1))
        leaves, tree = grow_tree(basins, borders, field, rules, n_points)
    return Clusters(linked, numbering_of(groups, lambda own: leaves[names.numbers(own)]), tree)


def _label_cell(numbering: Numbering, labels: Labels, cell: int, inbox: Inbox) -> Fitted | None:
    for grouped in inbox.all(Grouped):
        leaves = numbering.apply(cell, grouped)
        return Fitted(grouped.points, relabel(leaves.copy(), labels), grouped.reach, leaves)
    return None
