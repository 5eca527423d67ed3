"""--by: cluster each group of rows on its own, and number the clusters of all groups together."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from covey.cli.features import Block
from covey.cli.keys import group_keys
from covey.cli.methods import Fit, Params, fit_rows
from covey.cli.pipeline import Clustering, Groups, Pipeline, held_labels
from covey.core.arrays import Floats, Indices, Labels, concatenated
from covey.core.errors import CoveyError, TooFewClusters
from covey.core.labels import NOISE, number_clusters, relabel
from covey.core.table import ClusterTable
from covey.core.words import counted
from covey.io.groups import read_groups
from covey.jit.progress import track
from covey.jit.threads import parallel_map, thread_count

_SMALL_GROUP = 20_000  # smaller groups run side by side, and larger ones use all threads each
_TINY_VALUES = 5000  # a fit of fewer is mostly Python, which threads only slow down
_EACH_PROCESS = 1000  # so many tiny groups repay the start of a process


class _Group(NamedTuple):
    name: str
    members: Indices  # positions among the usable rows


class _Task(NamedTuple):
    group: _Group
    rows: Floats
    weights: Floats
    params: Params
    is_scored: bool


class _Found(NamedTuple):
    labels: Labels
    table: ClusterTable
    chosen: dict[str, Any]
    scores: Floats | None


def cluster_groups(job: Pipeline, whole: Block) -> Clustering:
    codes, names = read_groups(job.source, group_keys(job.source, job.options.by))
    codes = codes[whole.fine]
    groups = _split(codes, names.to_pylist())
    counting = [g for g in groups if not len(whole.weights) or whole.weights[g.members].any()]
    found = _fit_each(job, whole, counting)
    labels, table = _combine(counting, found, len(whole.rows))
    barren = len(groups) - sum(len(each.table.sizes) > 0 for each in found)
    notes = [f"No cluster was found in {counted(barren, 'group')}; those rows are noise."]
    of_clusters = names.take(pa.array(codes[table.representatives]))
    return Clustering(
        held_labels(labels),
        len(table.sizes),
        _agreed([each.chosen for each in found]),
        table=table,
        groups=Groups(len(groups), of_clusters, notes if barren else []),
        scores=_scores(counting, found, len(whole.rows)) if job.options.scores else None,
    )


def _scores(groups: list[_Group], found: list[_Found], n_rows: int) -> Floats:
    scores = np.zeros(n_rows)
    for group, each in zip(groups, found, strict=True):
        scores[group.members] = each.scores
    return scores


def _split(codes: Indices, names: list[str]) -> list[_Group]:
    order = np.argsort(codes.astype(np.min_scalar_type(len(names))), kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    return [_Group(names[codes[members[0]]], members) for members in runs]


def _fit_each(job: Pipeline, whole: Block, groups: list[_Group]) -> list[_Found]:
    def task(group: _Group) -> _Task:
        rows = job.features.scaled(whole.rows.take(group.members, axis=0))
        weights = whole.weights[group.members] if len(whole.weights) else whole.weights
        return _Task(group, rows, weights, job.params, bool(job.options.scores))

    are_tiny = whole.rows.size < _TINY_VALUES * len(groups)
    if not are_tiny and all(len(group.members) < _SMALL_GROUP for group in groups):
        return parallel_map(lambda group: _fit(task(group)), groups, "Groups")
    tasks, processes = map(task, groups), min(len(groups) // _EACH_PROCESS, thread_count())
    found = _in_processes(tasks, processes) if are_tiny and processes > 1 else map(_fit, tasks)
    return list(track(found, "Groups", len(groups)))


def _in_processes(tasks: Iterator[_Task], count: int) -> Iterator[_Found]:
    from joblib import Parallel, delayed

    yield _fit(next(tasks))  # so that kernels are compiled once
    yield from Parallel(count, return_as="generator", batch_size=100)(map(delayed(_fit), tasks))


def _fit(task: _Task) -> _Found:
    try:
        model, labels, table, _ = _fit_group(task.rows, task.params, task.weights)
    except CoveyError as error:
        raise CoveyError(f'In the group "{task.group.name}": {error}') from error
    scores = model.score_samples(task.rows) if task.is_scored else None
    return _Found(labels, table.among(task.group.members), model.chosen, scores)


def _fit_group(rows: Floats, params: Params, weights: Floats) -> Fit:
    """A group with too few rows for --n-clusters gets the clusters that it has."""
    try:
        return fit_rows(rows, params, weights)
    except TooFewClusters:
        return fit_rows(rows, replace(params, n_clusters=None), weights)


def _combine(groups: list[_Group], found: list[_Found], n_rows: int) -> tuple[Labels, ClusterTable]:
    """Return the labels of all rows and one table, with the clusters numbered by falling size."""
    labels, count = np.full(n_rows, NOISE, np.int32), 0
    for group, (own, table, *_) in zip(groups, found, strict=True):
        labels[group.members] = np.where(own == NOISE, NOISE, own + count)
        count += len(table.sizes)
    table = concatenated([each.table for each in found])
    numbers = number_clusters(table.sizes, table.centers)
    return relabel(labels, numbers), table.take(np.argsort(numbers))


def _agreed(chosen: list[dict[str, Any]]) -> dict[str, Any]:
    """Return each value on which all groups agree, and "auto" for the others."""
    return {
        name: value if all(other[name] == value for other in chosen) else "auto"
        for name, value in chosen[0].items()
    }
