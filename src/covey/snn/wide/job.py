"""SNN on an engine, for rows that fill many dimensions. The labels are those of a fit in memory."""

from functools import partial, reduce

import numpy as np

from covey.core.arrays import Floats, Labels
from covey.core.labels import relabel
from covey.core.table import Totals
from covey.engines.base import Mail, Splits
from covey.engines.job import DRIVER, Inbox, Job, Outbox, of
from covey.engines.plan import Plan, task_count
from covey.hierarchy.communities.find import JUDGES
from covey.hierarchy.communities.points import (
    Vertices,
    cut_by_centers,
    exact_lists,
    leaf_totals,
)
from covey.neighbors.cells import OVERLAP, SAMPLED, count_cells
from covey.neighbors.dimension import Extent
from covey.neighbors.limits import check_lists
from covey.snn.job.model import CellModel, CellPoints
from covey.snn.job.nearest import Fitted
from covey.snn.params import SNNParams
from covey.snn.wide import rounds
from covey.snn.wide.lists import choose_wide, cluster_lists, takes_communities
from covey.snn.wide.routes import Routes

_LEAST_TASK_VALUES, _MOST_TASK_VALUES = 1 << 22, 1 << 24


def cluster_wide(
    job: Job, splits: Splits, shape: tuple[int, int], extent: Extent, params: SNNParams, plan: Plan
) -> CellModel:
    """Return the model of so many usable rows and columns, which fill this extent."""

    def tasks(values: int) -> int:
        least, most = _LEAST_TASK_VALUES, _MOST_TASK_VALUES
        return plan.partitions or task_count(values, least, most, job.engine.workers)

    is_rough = params.is_approximate(shape[0])
    radius = extent.distance * takes_communities(params, extent.dimension)
    parts = tasks(shape[0] * shape[1])
    placed = params.assign_all or not takes_communities(params, extent.dimension)
    spread = rounds.spread_points(job, splits, params.metric, is_rough, parts, radius, placed)
    size = len(spread.masses)
    chosen = choose_wide(params, size, extent.dimension, is_rough)
    k = chosen.n_neighbors
    check_lists(size, k)
    count = count_cells(size, k) if is_rough else 1
    sample = rounds.lowest_points(job, spread, max(SAMPLED * count, JUDGES))
    n_tasks = min(tasks(size * shape[1] * OVERLAP // 2), count)
    routes = Routes.of_sample(sample, count, n_tasks, k, is_rough and params.metric == "cosine")
    judges = sample[:JUDGES].copy()
    del sample
    searched, held = rounds.search(job, spread, routes)
    vertices = Vertices(
        spread.masses,
        spread.sketches,
        np.arange(size),
        extent.dimension,
        lambda _, k: exact_lists(judges, k),
    )
    found = cluster_lists(held, vertices, params, chosen)[0]
    mail, tree = of(searched, rounds.Searched), found.tree
    if params.n_clusters:
        centers = partial(_leaf_centers, job, mail, routes.size, found.leaves, tree.n_leaves)
        tree = cut_by_centers(tree, centers, params.n_clusters)
    label = partial(_label, found.leaves, tree.labels, found.scales)
    labelled = job.exchange(label, routes.size, mail)
    job.collect("label", labelled)
    routes = routes._replace(gap=found.gap)
    return CellModel(params, chosen, shape[1], tree, routes, CellPoints(job.keep(labelled)))


def _leaf_centers(job: Job, searched: Mail, size: int, leaves: Labels, n_leaves: int) -> Floats:
    added = job.exchange(partial(_add_up, leaves, n_leaves), size, searched)
    return reduce(
        Totals.plus, job.collect("centres", added, Totals, hold=False).all(Totals)
    ).means()


def _add_up(leaves: Labels, n_leaves: int, _: int, inbox: Inbox) -> Outbox:
    numbers, points, is_home = inbox.one(rounds.Searched)
    yield DRIVER, leaf_totals(points, is_home, leaves[numbers], n_leaves)


def _label(leaves: Labels, labels: Labels, scales: Floats, task: int, inbox: Inbox) -> Outbox:
    numbers, points, _ = inbox.one(rounds.Searched)
    yield task, Fitted(points, relabel(leaves[numbers], labels), scales[numbers], leaves[numbers])
