"""CFPlus from rows to labels: in memory, over batches that can be read again, and over a stream."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from covey.cfplus.group import group_microclusters
from covey.cfplus.model import CFPlusModel
from covey.cfplus.params import CFPlusParams
from covey.cfplus.resolution import choose_threshold
from covey.cfplus.summary.sample import empty_sample
from covey.cfplus.summary.stream import Stream
from covey.cfplus.summary.summariser import chunk_rows
from covey.cfplus.summary.summary import ANCHOR_ROWS, NO_ROWS, Summary
from covey.core.arrays import Floats, Labels, Rows, regrouped
from covey.core.errors import CoveyError
from covey.core.labels import relabel
from covey.core.table import NO_WEIGHTS, ClusterTable, Totals, measure_clusters
from covey.jit.threads import thread_count


class Fit(NamedTuple):
    model: CFPlusModel
    labels: Labels
    table: ClusterTable


def cluster(rows: Rows, params: CFPlusParams, weights: Floats = NO_WEIGHTS) -> Fit:
    """Summarise the rows as microclusters, group those, and label each row by the nearest."""
    stream = _begin(lambda: [rows], params, weights)
    draft = _model(stream, lambda summary: summary.plus(rows, weights))
    labels, totals = draft.predict_and_total(rows, weights)
    model, numbers, totals = draft.renumbered(totals)
    relabel(labels, numbers)
    return Fit(model, labels, measure_clusters(rows, labels, totals, params.metric, weights))


def cluster_batches(
    read: Callable[[], Iterable[Rows]], params: CFPlusParams
) -> tuple[CFPlusModel, Totals]:
    """Return the model that `cluster` gives, in bounded memory, and the totals of its clusters.

    Each call of `read` yields the same rows, in batches of any size.
    """
    stream = _begin(read, params, NO_WEIGHTS)
    size = chunk_rows(stream.dimensions) * min(thread_count(), 4)
    draft = _model(stream, lambda summary: reduce(Summary.plus, regrouped(read(), size), summary))
    totals = draft.settled_totals() or reduce(
        Totals.plus, (draft.predict_and_total(rows)[1] for rows in read() if len(rows))
    )
    model, _, totals = draft.renumbered(totals)
    return model, totals


def cluster_stream(stream: Stream) -> tuple[CFPlusModel, ClusterTable]:
    """Return the model of the rows so far, from which the stream can go on unchanged."""
    if stream.summary is None:  # every row is still at hand
        rows, weights = stream.waiting_rows()
        model, _, table = cluster(rows, stream.params, weights)
        return replace(model, stream=stream), table
    whole = stream.flushed()
    if whole.summary and whole.sample:
        chosen = choose_threshold(whole.sample.entries, whole.sample.seen, stream.params)
        whole = replace(
            whole, summary=whole.summary.at(max(chosen, whole.summary.summariser.distance))
        )
    model = replace(_model(whole, lambda summary: summary), stream=stream)
    return model, model.estimated_table()


def _begin(read: Callable[[], Iterable[Rows]], params: CFPlusParams, weights: Floats) -> Stream:
    """Return a stream with its threshold and grid settled, and nothing summarised yet."""
    head = next(regrouped(read(), ANCHOR_ROWS), None)
    if head is None:
        raise CoveyError(NO_ROWS)
    sample = None
    if params.threshold == "auto":
        sample = empty_sample(head.shape[1], params.metric)
        for rows in read():
            sample = sample.plus(rows, weights)
    return Stream.settled(head, sample, params, weights)


def _model(stream: Stream, fill: Callable[[Summary], Summary]) -> CFPlusModel:
    """Fill the stream's summary, and return its microclusters grouped and numbered by weight."""
    assert stream.summary is not None
    summary, tree = stream.summary.growing(lambda summary: fill(summary).finished())
    summariser = summary.summariser
    groups = group_microclusters(
        tree, summariser.threshold, summary.weight_totals.unit, stream.params
    )
    return CFPlusModel.of_groups(
        replace(stream, summary=summary), summariser.distance, tree.microclusters, groups, tree
    )
