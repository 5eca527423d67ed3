"""Parquet at a URL, read and written by the workers, so that its rows never pass the driver."""

from argparse import Namespace
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.cfplus.job import fit as cfplus_job
from covey.cfplus.params import CFPlusParams
from covey.cli.distributed.dataset import check_dataset, staged_dataset
from covey.cli.distributed.inputs import cut_features, open_engine, read_features, workers_can_read
from covey.cli.features import Features
from covey.cli.labelling import Labelling, check_labelled_output
from covey.cli.methods import Params, method_of
from covey.cli.pipeline import Labeller, choose, held_labels
from covey.cli.table import largest_clusters
from covey.core.arrays import Floats, Indices, Labels, Rows
from covey.core.metrics import from_chord, to_chord
from covey.core.model import Model
from covey.core.table import ClusterTable, Extents, Totals, total_rows
from covey.engines.base import Mail
from covey.engines.job import DRIVER, Inbox, Job, Outbox, of
from covey.engines.plan import Plan
from covey.engines.rows import RowLabels
from covey.io.locations import locate
from covey.io.models import Saved, write_model
from covey.io.source import Source
from covey.io.staging import Staging
from covey.io.writers import output_format
from covey.report.summary import RunSummary
from covey.snn.job import fit as snn_job

_NEED_EVERY_ROW = ("clusters", "plot", "report", "scale")  # flags that the driver serves
_COUNTS = ("n_rows", "n_usable", "n_noise", "n_unwanted")  # of a `Labelling`


def applies(options: Namespace, source: Source) -> bool:
    output = options.output
    can_write = not output or (locate(output).is_remote and output_format(output) == "parquet")
    needs_rows = any(getattr(options, flag) for flag in _NEED_EVERY_ROW)
    return workers_can_read(options, source) and can_write and not needs_rows


def run(options: Namespace, source: Source) -> RunSummary:
    check_labelled_output(options, source)
    if options.output:
        check_dataset(options.output, source.paths)
    features, params, notes = choose(options, source)
    drafts = staged_dataset(options.output) if options.output else nullcontext(lambda: None)
    with (
        Staging([options.save], source.paths) as staging,
        drafts as next_file,
        open_engine(options, params) as engine,
        Job(engine) as job,
    ):
        pieces = cut_features(features, engine.workers)
        model, tasks, inputs, totals = _fit(job, pieces, params, Plan(options.partitions))
        write = partial(tasks.write, totals, options, [next_file() for _ in pieces])
        reports = job.collect("write", job.exchange(write, len(pieces), *inputs), _Written)
        table = _table(reports.all(_Written), totals, features)
        if options.save:
            whole = model if tasks.model else model.gathered()
            saved = Saved(whole, features.values.titles, table=table, scaling=features.scaling)
            with staging.open(options.save) as file:
                write_model(file, saved)
    labelling = Labelling(features, held_labels(np.empty(0, np.int32)))
    for name in _COUNTS:
        setattr(labelling, name, sum(report.counts[name] for report in reports.all(_Written)))
    summary = labelling.summary(method_of(params), model.chosen, model.n_clusters)
    summary.notes[:0] = notes
    summary.largest = largest_clusters(
        features.scaling.undo_table(table) if features.scaling else table, None
    )
    return summary


def _fit(
    job: Job, pieces: list[Features], params: Params, plan: Plan
) -> tuple[Any, "_Tasks", list[Mail], Totals]:
    """Return the model, the tasks that label the splits, what they receive, and the totals."""
    splits = job.engine.read([partial(read_features, piece) for piece in pieces])
    # A split with no usable row is sent no labels, and must still be written.
    turns = of(job.scan(splits, _take_turn), _Turn)
    if isinstance(params, CFPlusParams):
        model, totals, _ = cfplus_job.cluster(splits, params, plan)
        tasks = _Tasks(pieces, model.n_clusters, cfplus_job.for_sharing(model))
        return model, tasks, [turns], totals
    cells = snn_job.cluster(splits, params, plan).model
    job.collect("predict", labels := cells.label_splits(job, splits, len(pieces)))
    tasks, inputs = _Tasks(pieces, cells.n_clusters, None), [turns, of(labels, RowLabels)]
    added = job.collect("total", job.exchange(tasks.total, len(pieces), *inputs), _Sums)
    return cells, tasks, inputs, _added_up(added.all(_Sums), cells.n_clusters)


class _Turn:
    """Makes a split's task run."""


class _Sums(NamedTuple):
    clusters: Indices  # those that have rows in one split
    totals: Totals


class _Written(NamedTuple):
    counts: dict[str, int]
    clusters: Indices  # those that reach into the split
    radii: Floats
    rms_radii: Floats  # of the split's rows, over the size of the whole cluster


@dataclass(frozen=True)
class _Tasks:
    pieces: list[Features]
    n_clusters: int
    model: Model | None  # without one, each split receives its labels

    def total(self, split: int, inbox: Inbox) -> Outbox:
        features = self.pieces[split]
        totals = Totals(np.zeros(self.n_clusters), np.zeros((self.n_clusters, 1)))
        label, first = self._labeller(inbox), 0
        for rows in read_features(features):
            found = total_rows(rows, label(rows, first), self.n_clusters, features.metric)
            totals, first = totals.plus(found), first + len(rows)
        if first:
            present = np.flatnonzero(totals.sizes)
            yield DRIVER, _Sums(present, Totals(totals.sizes[present], totals.sums[present]))

    def write(
        self, totals: Totals, options: Namespace, outputs: list[Any], split: int, inbox: Inbox
    ) -> Outbox:
        features, output = self.pieces[split], outputs[split]
        labelling = Labelling(features, self._labeller(inbox))
        extents = Extents(totals, features.metric)
        labelling.observers.append(
            lambda block, labels, _: extents.add(features.scaled(block.rows), labels)
        )
        with Staging([output]) as staging:
            labelling.run(staging, Namespace(**vars(options) | {"output": output}))
        table, counts = extents.table(), {name: getattr(labelling, name) for name in _COUNTS}
        present = np.flatnonzero(table.representatives >= 0)
        yield DRIVER, _Written(counts, present, table.radii[present], table.rms_radii[present])

    def _labeller(self, inbox: Inbox) -> Labeller:
        if (model := self.model) is not None:
            return lambda rows, _: model.predict(rows)
        labels: list[Labels] = [found.labels for found in inbox.all(RowLabels)]
        return held_labels(labels[0] if labels else np.empty(0, np.int32))


def _take_turn(split: int, _: Iterable[Rows]) -> Outbox:
    yield split, _Turn()


def _added_up(parts: list[_Sums], n_clusters: int) -> Totals:
    totals = Totals(np.zeros(n_clusters), np.zeros((n_clusters, parts[0].totals.sums.shape[1])))
    for clusters, (sizes, sums) in parts:
        totals.sizes[clusters] += sizes
        totals.sums[clusters] += sums
    return totals


def _table(reports: list[_Written], totals: Totals, features: Features) -> ClusterTable:
    """Return the table of clusters, which has no representatives."""
    table = Extents(totals, features.metric).table()
    radii, squares = np.zeros((2, len(totals.sizes)))
    for _, clusters, own_radii, rms_radii in reports:
        radii[clusters] = np.maximum(radii[clusters], own_radii)
        squares[clusters] += np.square([to_chord(each, features.metric) for each in rms_radii])
    return table._replace(radii=radii, rms_radii=from_chord(np.sqrt(squares), features.metric))
