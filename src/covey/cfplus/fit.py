"""CFPlus from rows to labels: in memory, over batches that can be read again, and over a stream."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from covey.cfplus.density import group_components, group_entries
from covey.cfplus.erc import link_components
from covey.cfplus.hotspots.cells import CellStream
from covey.cfplus.hotspots.model import HotspotModel
from covey.cfplus.model import CFPlusModel
from covey.cfplus.params import CFPlusParams
from covey.cfplus.resolution import choose_threshold
from covey.cfplus.summary.compact import compacted
from covey.cfplus.summary.sample import Sample
from covey.cfplus.summary.stream import Stream
from covey.cfplus.summary.summariser import chunk_rows
from covey.cfplus.summary.summary import ANCHOR_ROWS, NO_ROWS, Summary
from covey.cfplus.wide.fit import wide_model
from covey.cfplus.wide.summary import may_be_wide, wide_summary
from covey.core.arrays import Floats, Labels, Rows, regrouped
from covey.core.errors import CoveyError
from covey.core.labels import relabel, relabelled
from covey.core.table import NO_WEIGHTS, ClusterTable, Totals, measure_clusters
from covey.jit.threads import thread_count
from covey.neighbors.tree import Stored

Read = Callable[[], Iterable[Rows]]


class CFPlusFit(NamedTuple):
    """The model, and what it says about the rows that it was fitted on."""

    model: CFPlusModel
    labels: Labels
    table: ClusterTable
    leaves: Labels


def cluster(rows: Rows, params: CFPlusParams, weights: Floats = NO_WEIGHTS) -> CFPlusFit:
    """Summarise the rows, group the summaries, and label each row by the nearest microcluster."""
    if params.max_radius is not None:
        return _hotspots(rows, params, weights)
    head = _head(lambda: [rows])
    draft = _wide_draft(lambda: [rows], head, params, weights) or _begin(
        lambda: [rows], head, params, weights
    ).growing(lambda empty: model_of(empty.plus(rows, weights), rows.shape[1]))
    if totals := draft.settled_totals():
        leaves = draft.leaves_of(rows)
    else:
        leaves, totals = draft.leaves_and_totals(rows, weights)
    model, numbers, totals = draft.counted(totals)
    if model.hierarchy.n_leaves < len(numbers):
        relabel(leaves, numbers)
    labels = model.labels_of(leaves)
    table = measure_clusters(rows, labels, totals, params.metric, weights)
    return CFPlusFit(model, labels, table, leaves)


def cluster_batches(read: Read, params: CFPlusParams) -> tuple[CFPlusModel, Totals]:
    """Return the model that `cluster` gives, in bounded memory, and the totals of its clusters.

    Each call of `read` yields the same rows, in batches of any size.
    """
    head = _head(read)
    if params.max_radius is not None:
        spots = HotspotModel.find(
            reduce(CellStream.plus, read(), CellStream(params, head.shape[1]))
        )
        return spots, spots.totals()
    draft = _wide_draft(read, head, params, NO_WEIGHTS)
    if draft is None:
        summary = _begin(read, head, params, NO_WEIGHTS)
        size = chunk_rows(len(summary.summariser.anchor)) * min(thread_count(), 4)
        draft = summary.growing(
            lambda empty: model_of(
                reduce(Summary.plus, regrouped(read(), size), empty), head.shape[1]
            )
        )
    totals = draft.settled_totals() or reduce(
        Totals.plus, (draft.leaves_and_totals(rows)[1] for rows in read() if len(rows))
    )
    model, _, totals = draft.counted(totals)
    return model, totals


def empty_stream(params: CFPlusParams, n_columns: int) -> Stream:
    return (Stream if params.max_radius is None else CellStream)(params, n_columns)


def cluster_stream(stream: Stream) -> tuple[CFPlusModel, ClusterTable]:
    """Return the model of the rows so far, from which the stream can go on unchanged."""
    if isinstance(stream, CellStream):
        spots = HotspotModel.find(stream)
        return spots, spots.estimated_table()
    if stream.summary is None and stream.wide is None:  # every row is still at hand
        rows, weights = stream.waiting_rows()
        model, _, table, _ = cluster(rows, stream.params, weights)
        return replace(model, stream=stream), table
    draft: CFPlusModel
    if stream.wide and (wide := stream.flushed().wide):
        draft = wide_model(wide, stream.params, stream.n_columns)
    else:
        draft = stream.whole_summary().growing(lambda summary: model_of(summary, stream.n_columns))
    model = replace(draft.counted(draft.leaf_totals())[0], stream=stream)
    return model, model.estimated_table()


def model_of(summary: Summary, n_columns: int) -> CFPlusModel:
    """Return the microclusters of a summary, each in its leaf. The rows are yet to be counted."""
    summary, tree = summary.finished()
    summariser, (entries,), unit = summary.summariser, summary.parts, summary.weight_totals.unit
    params, threshold = summariser.params, summariser.threshold
    stream = Stream(params, n_columns, summary)
    if tree is not None:
        entries, components = tree.microclusters, link_components(tree, threshold)
        found = group_components(entries, components, unit, params.min_cluster_size)
        return CFPlusModel.of(stream, entries, found)
    found = group_entries(entries, threshold, unit, params)
    if summary.shows_rows or (summariser.halvings and not summariser.has_grid):
        labels = relabelled(found.leaves, found.hierarchy.labels)
        centers = replace(summariser, halvings=0).condense(entries).means
        entries, leaves = compacted(entries, found.leaves, labels, centers)
        return CFPlusModel.of(stream, entries, found._replace(leaves=leaves))
    return CFPlusModel.of(stream, entries, found, summariser.grid if summariser.has_grid else None)


def _wide_draft(
    read: Read, head: Rows, params: CFPlusParams, weights: Floats
) -> CFPlusModel | None:
    """Return the microclusters of rows that fill many dimensions, and else None."""
    summary = wide_summary(read(), params, weights) if may_be_wide(params, head.shape[1]) else None
    return wide_model(summary, params, head.shape[1]) if summary else None


def _hotspots(rows: Rows, params: CFPlusParams, weights: Floats) -> CFPlusFit:
    model = HotspotModel.find(CellStream(params, rows.shape[1]).plus(rows, weights))
    labels = model.predict(rows)
    table = measure_clusters(rows, labels, model.totals(), params.metric, weights)
    return CFPlusFit(model, labels, table, labels.copy())


def _head(read: Read) -> Rows:
    head = next(regrouped(read(), ANCHOR_ROWS), None)
    if head is None:
        raise CoveyError(NO_ROWS)
    return head


def _begin(read: Read, head: Rows, params: CFPlusParams, weights: Floats) -> Summary:
    """Return an empty summary with its threshold and grid settled."""

    def draw(size: int) -> Stored:
        empty = Sample(params.metric, size=size)
        return reduce(lambda sample, rows: sample.plus(rows, weights), read(), empty).points

    threshold = choose_threshold(draw, params) if params.threshold == "auto" else params.threshold
    return Summary.start(head, float(threshold), params, weights)
