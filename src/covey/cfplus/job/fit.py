"""CF+ERC on MapReduce (Ryu and Jung 2020, section III).

Map tasks summarise their splits, reduce tasks build a tree for each region of space, and the driver
links what lies along the borders, or grows the cluster tree. It holds microclusters and bounded
samples, never rows.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from covey.cfplus.density import group_components
from covey.cfplus.erc import link_components
from covey.cfplus.fit import model_of
from covey.cfplus.hotspots.job import find_hotspots
from covey.cfplus.job.links import Report, link_regions
from covey.cfplus.job.regions import Regions, choose_regions
from covey.cfplus.job.start import begin
from covey.cfplus.model import CFPlusModel
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.stream import Stream
from covey.cfplus.summary.summariser import Summariser, chunk_rows
from covey.cfplus.summary.summary import Summary, TooManyMicroclusters, WeightTotals
from covey.cfplus.tree.entries import Entries
from covey.cfplus.wide.job import wide_draft
from covey.core.arrays import Floats, Indices, Rows
from covey.core.table import Totals
from covey.engines.base import Mail, Splits
from covey.engines.job import DRIVER, Inbox, Job, Outbox, RoundCost, by_address, of
from covey.engines.plan import Plan, task_count
from covey.engines.rows import usable_blocks

# Of the values in the splits' summaries: a reduce task is not worth starting for fewer than the
# least, so below twice that the driver reduces them itself.
LEAST_TASK_VALUES, MOST_TASK_VALUES = 1 << 19, 1 << 24
REGIONS_PER_TASK = 8
SAMPLE_PER_REGION = 128
_MOST_SAMPLED_VALUES = 1 << 13  # from one split, unless a sample size is given
_LABELLED_VALUES = 1 << 22


class JobFit(NamedTuple):
    model: CFPlusModel
    totals: Totals  # of the rows of each cluster
    costs: list[RoundCost]


class Digest(NamedTuple):
    """What the driver learns of one split's summary."""

    weight_totals: WeightTotals
    halvings: int
    size: int
    sample: Entries  # those with the smallest of random keys, as in reservoir sampling
    keys: Floats


class Shipment(NamedTuple):
    region: int
    entries: Entries


class Subtotals(NamedTuple):
    """The totals of the leaves that have rows in one split."""

    leaves: Indices
    totals: Totals


def cluster(splits: Splits, params: CFPlusParams, plan: Plan) -> JobFit:
    """Return the model of the usable rows, its clusters numbered by their rows."""
    with Job(splits.engine) as job:
        if params.max_radius is not None:
            spots = find_hotspots(job, splits, params)
            return JobFit(spots, spots.totals(), job.costs)
        draft: CFPlusModel | None = wide_draft(job, splits, params)
        totals = None
        if draft is None:
            empty, columns = begin(job, splits, params)
            draft, totals = empty.growing(partial(_draft, job, splits, columns, plan))
        model, _, totals = draft.counted(totals or _total(job, splits, draft))
    return JobFit(model, totals, job.costs)


def for_sharing(model: CFPlusModel) -> CFPlusModel:
    """Return the model without what only `partial_fit` needs, to send to tasks."""
    return replace(model, stream=Stream(model.params, model.n_columns))


def _draft(
    job: Job, splits: Splits, columns: int, plan: Plan, empty: Summary
) -> tuple[CFPlusModel, Totals | None]:
    """Return the grouped microclusters at the threshold of `empty`, and their totals if known."""
    mapped = job.scan(splits, partial(_summarise, empty, columns, plan))
    reports = job.collect("map", mapped, Digest, TooManyMicroclusters)
    for refusal in reports.all(TooManyMicroclusters):
        raise refusal
    digests = reports.all(Digest)
    weight_totals = reduce(
        WeightTotals.plus, (digest.weight_totals for digest in digests), WeightTotals()
    )
    halvings = min((digest.halvings for digest in digests), default=0)
    summariser = replace(empty.summariser, halvings=halvings)
    params, regions = summariser.params, _plan_regions(job, digests, plan)
    if regions is None:
        is_whole = all(digest.sample.size == digest.size for digest in digests)
        parts = [digest.sample for digest in digests] if is_whole else job.fetch(mapped, Entries)
    else:
        reduced = _reduce_by_region(job, mapped, regions, summariser)
        if params.follows_paper:
            entries, components = link_regions(job.fetch(reduced, Report), summariser)
            stream = Stream(params, columns, Summary(summariser, (entries,), weight_totals))
            found = group_components(entries, components, 1.0, params.min_cluster_size)
            return CFPlusModel.of(stream, entries, found), None
        parts = job.fetch(reduced, Entries)
    draft = model_of(Summary(summariser, tuple(parts), weight_totals), columns)
    _check_size(job, draft.entries.size, summariser)
    return draft, draft.settled_totals()


def _plan_regions(job: Job, digests: list[Digest], plan: Plan) -> Regions | None:
    """Return the regions, or None if the summaries are small enough for the driver to join."""
    values = sum(digest.size * digest.sample.means.shape[1] for digest in digests)
    if not values or not (plan.partitions or plan.regions or values >= 2 * LEAST_TASK_VALUES):
        return None
    n_tasks = plan.partitions or task_count(
        values, LEAST_TASK_VALUES, MOST_TASK_VALUES, job.engine.workers
    )
    n_regions = plan.regions or (REGIONS_PER_TASK * n_tasks if n_tasks > 1 else 1)
    n_tasks = plan.partitions or (n_regions if plan.regions else n_tasks)
    order = np.argsort(np.concatenate([digest.keys for digest in digests]))
    sample = np.concatenate([digest.sample.means for digest in digests])
    size = plan.sample_size or SAMPLE_PER_REGION * max(n_regions, 32)
    return choose_regions(sample[order[:size]], n_regions, n_tasks, plan.seed)


def _reduce_by_region(job: Job, mapped: Mail, regions: Regions, summariser: Summariser) -> Mail:
    n_splits = max(task.part for task in job.costs[-1].tasks) + 1
    routed = job.exchange(partial(_route, regions), n_splits, of(mapped, Entries))
    n_tasks = int(regions.tasks.max()) + 1
    reduced = job.exchange(partial(_reduce, regions, summariser), n_tasks, of(routed, Shipment))
    sizes = job.collect("reduce", reduced, int).all(int)
    if not summariser.halvings:
        _check_size(job, sum(sizes), summariser)
    return reduced


def _total(job: Job, splits: Splits, model: CFPlusModel) -> Totals:
    counted = job.scan(splits, partial(_add_up, for_sharing(model)))
    totals = Totals(*(np.zeros_like(part) for part in model.leaf_totals()))
    for leaves, part in job.collect("total", counted, Subtotals, hold=False).all(Subtotals):
        totals.sizes[leaves] += part.sizes
        totals.sums[leaves] += part.sums
    return totals


def _check_size(job: Job, microclusters: int, summariser: Summariser) -> None:
    """Refuse a model that is too large, before it comes to the driver."""
    dimensions = len(summariser.anchor)
    allowed = summariser.params.microcluster_limit(dimensions)
    shareable = job.engine.largest_shared / (8 * dimensions + 36)
    if microclusters > min(allowed, shareable):
        limit = (
            f"max_microclusters={allowed:,}. Raise either one"
            if allowed < shareable
            else f"the {shareable:,.0f} that this engine can send to its tasks. Raise threshold"
        )
        raise TooManyMicroclusters(
            f"threshold={summariser.distance:g} needs {microclusters:,} microclusters, more than "
            f'{limit}, or use threshold="auto".'
        )


def _summarise(
    empty: Summary, columns: int, plan: Plan, split: int, batches: Iterable[Rows]
) -> Outbox:
    dimensions = len(empty.summariser.anchor)
    metric, values = empty.summariser.params.metric, 2 * chunk_rows(dimensions) * columns
    try:
        summary = reduce(Summary.plus, usable_blocks(batches, metric, values, columns), empty)
        if not summary.parts:
            return
        summary = summary.compacted() if len(summary.parts) > 1 else summary
        (entries,) = summary.parts
    except TooManyMicroclusters as refusal:
        yield DRIVER, refusal  # an engine would retry a task that raised it
        return
    keys = np.random.default_rng([plan.seed, split]).random(entries.size)
    most = plan.sample_size or max(_MOST_SAMPLED_VALUES // dimensions, 256)
    kept = np.sort(np.argsort(keys)[:most])
    yield (
        DRIVER,
        Digest(
            summary.weight_totals,
            summary.summariser.halvings,
            entries.size,
            entries.take(kept),
            keys[kept],
        ),
    )
    yield split, entries


def _route(regions: Regions, _: int, inbox: Inbox) -> Outbox:
    entries = inbox.one(Entries)
    for region, members in by_address(regions.locate(entries.means)):
        yield regions.tasks[region], Shipment(region, entries.take(members))


def _reduce(regions: Regions, summariser: Summariser, _: int, inbox: Inbox) -> Outbox:
    # A region is convex, so with a tree of its own its microclusters stay inside it.
    shipments = inbox.all(Shipment)
    for region in sorted({shipment.region for shipment in shipments}):
        parts = [entries for to, entries in shipments if to == region]
        if not summariser.params.follows_paper:
            entries = summariser.condense(Entries.join(parts))
            yield from ((DRIVER, entries.size), (DRIVER, entries))
            continue
        tree = summariser.tree(summariser.gather(Entries.join(parts)))
        margins = regions.margins(tree.microclusters.means, region)
        yield DRIVER, tree.microclusters.size
        yield (
            DRIVER,
            Report(tree.microclusters, margins, link_components(tree, summariser.threshold)),
        )


def _add_up(model: CFPlusModel, _: int, batches: Iterable[Rows]) -> Outbox:
    blocks = usable_blocks(batches, model.metric, _LABELLED_VALUES, model.n_columns)
    totals = Totals(np.zeros(n_leaves := model.hierarchy.n_leaves), np.zeros((n_leaves, 1)))
    for rows in blocks:
        totals = totals.plus(model.leaves_and_totals(rows)[1])
    present = np.flatnonzero(totals.sizes)
    yield DRIVER, Subtotals(present, Totals(totals.sizes[present], totals.sums[present]))
