"""Everything that `covey cluster` writes, from a clustering that any method or engine made."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial, reduce
from pathlib import Path

import numpy as np
import pyarrow as pa

from covey.cli.features import Features
from covey.cli.labelling import Labelling
from covey.cli.methods import method_of
from covey.cli.pipeline import Clustering, Pipeline
from covey.cli.table import ClusterLines, largest_clusters
from covey.core.arrays import Floats, Labels
from covey.core.errors import CoveyError
from covey.core.metrics import embed
from covey.core.table import ClusterTable, Extents, Totals, total_points, total_rows
from covey.io.formats import format_of
from covey.io.models import Saved, write_model
from covey.io.staging import Staging
from covey.io.writers import write_table
from covey.report.canvas import Canvas
from covey.report.page.dots import Dots
from covey.report.page.render import MOST_LINES, render_page
from covey.report.plane import Shapes, named_axes, plane_of
from covey.report.sample import PileCounter
from covey.report.sites import Boxes
from covey.report.style import picture_format
from covey.report.summary import RunSummary
from covey.report.view import View, choose_view

_FLAGS_SHOWN = ("scale", "by", "where", "weight", "engine")


def write_results(job: Pipeline, clustering: Clustering, staging: Staging) -> RunSummary:
    """Write the rows in one pass that also measures and draws them, and then all else."""
    options, features = job.options, job.features
    labelling = Labelling(features, clustering.label, job.scan.whole)
    totals = cache(partial(_totals, job, clustering))
    view = cache(partial(_view, features, job.scan.sample, totals))
    plane = plane_of(features.values.titles, features.metric) if _has_lines(job) else None
    piles = PileCounter(job.scan.sample, geo=features.metric == "geo")
    canvas = Canvas(view()) if options.plot else None
    dots = Dots(view()) if options.report else None
    boxes = plane and Boxes(plane.scaled(features.scaling), clustering.n_clusters)
    labelling.observers.append(lambda block, *_: piles.add(block.rows))
    for watcher in filter(None, [canvas, dots, boxes]):
        _watch(labelling, watcher)

    table = _label_and_measure(job, clustering, totals, labelling, staging)
    if options.save:
        _save(job, clustering, table, staging)
    table = features.scaling.undo_table(table) if features.scaling else table
    summary = _summary(job, clustering, labelling, table, piles)
    if canvas:
        write_plot(staging, options.plot, canvas, summary)
    if _has_lines(job):
        shapes = _outlines(job, clustering, boxes) if boxes else None
        areas = plane.areas(shapes) if plane and shapes is not None else None
        lines = ClusterLines(job, clustering, table, areas)
        if options.clusters:
            _write_clusters(job, staging, lines, shapes)
        if dots:
            _write_report(job, staging, summary, lines.for_page(MOST_LINES), dots, shapes)
    return summary


def write_plot(staging: Staging, output: str, canvas: Canvas, summary: RunSummary) -> None:
    from covey.report.picture import draw, save_picture

    with staging.open(output) as file:
        save_picture(draw(canvas, title=summary.headline()), file, picture_format(Path(output)))


def watching_canvas(labelling: Labelling, sample: Floats) -> Canvas:
    """Return a canvas that the labelling will fill, if its labeller can label any rows."""
    features = labelling.features

    def totals() -> Totals:
        labels = labelling.labeller(rows := features.scaled(sample), 0)
        return total_points(embed(rows, features.metric), labels, int(labels.max()) + 1)

    _watch(labelling, canvas := Canvas(_view(features, sample, totals)))
    return canvas


def _has_lines(job: Pipeline) -> bool:
    return bool(job.options.clusters or job.options.report)


def _view(features: Features, sample: Floats, totals: Callable[[], Totals]) -> View:
    return choose_view(sample, features.metric, features.values.titles, totals, features.scaling)


def _watch(labelling: Labelling, watcher: Canvas | Dots | Boxes) -> None:
    labelling.observers.append(lambda block, labels, _: watcher.add(block.rows, labels))


def _labelled(job: Pipeline, clustering: Clustering, step: str) -> Iterator[tuple[Floats, Labels]]:
    """Yield the usable rows in the user's units, with their labels."""
    first = 0
    for block in job.blocks(step):
        if len(block.rows):
            yield block.rows, clustering.label(job.features.scaled(block.rows), first)
            first += len(block.rows)


def _totals(job: Pipeline, clustering: Clustering) -> Totals:
    parts = (
        total_rows(job.features.scaled(rows), labels, clustering.n_clusters, job.params.metric)
        for rows, labels in _labelled(job, clustering, "Measuring")
    )
    return clustering.totals or reduce(Totals.plus, parts)


def _label_and_measure(
    job: Pipeline,
    clustering: Clustering,
    totals: Callable[[], Totals],
    labelling: Labelling,
    staging: Staging,
) -> ClusterTable:
    if clustering.table:
        labelling.run(staging, job.options)
        return clustering.table
    extents = Extents(totals(), job.params.metric)
    labelling.observers.append(
        lambda block, labels, first: extents.add(job.features.scaled(block.rows), labels, first)
    )
    labelling.run(staging, job.options)
    return extents.table()


def _outlines(job: Pipeline, clustering: Clustering, boxes: Boxes) -> Shapes:
    from covey.report.outlines import trace_outlines

    groups = clustering.groups
    codes = np.asarray(groups.of_clusters.dictionary_encode().indices) if groups else None
    return trace_outlines(boxes, _labelled(job, clustering, "Outlining"), codes)


def _summary(
    job: Pipeline,
    clustering: Clustering,
    labelling: Labelling,
    table: ClusterTable,
    piles: PileCounter,
) -> RunSummary:
    groups = clustering.groups
    summary = labelling.summary(method_of(job.params), clustering.chosen, clustering.n_clusters)
    summary.notes = [*job.notes, *summary.notes, *(groups.notes if groups else [])]
    summary.groups = groups.n_groups if groups else None
    summary.weight = job.options.weight
    summary.largest = largest_clusters(table, groups)
    summary.piles = piles.piles()
    return summary


def _save(job: Pipeline, clustering: Clustering, table: ClusterTable, staging: Staging) -> None:
    if clustering.model is None:
        raise CoveyError("This run keeps no model that --save could write. Leave --save out.")
    labels = clustering.label(job.scan.whole.rows, 0) if job.scan.whole else None
    saved = Saved(
        clustering.model,
        job.features.values.titles,
        labels,
        clustering.core,
        table,
        job.features.scaling,
    )
    with staging.open(job.options.save) as file:
        write_model(file, saved)


def _write_clusters(
    job: Pipeline, staging: Staging, lines: ClusterLines, shapes: Shapes | None
) -> None:
    output = job.options.clusters
    if format_of(Path(output)) != "geojson" or shapes is None:
        write_table(staging, output, lines.for_file(is_map=False))
        return
    import shapely

    is_named = job.features.metric == "geo" or named_axes(job.features.values.titles)
    if not is_named or (np.abs(shapely.bounds(shapes)) > [181, 91, 181, 91]).any():
        raise CoveyError(
            "GeoJSON holds only longitude and latitude, which these columns are not. Name those "
            "with --lat and --lon, or write --clusters as .csv or .parquet."
        )
    features = [
        {"type": "Feature", "geometry": shape.__geo_interface__, "properties": row}
        for shape, row in zip(shapes, lines.for_file(is_map=True).to_pylist(), strict=True)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    with staging.open(output) as file:
        file.write(json.dumps(collection, ensure_ascii=False, default=str).encode() + b"\n")


def _write_report(
    job: Pipeline,
    staging: Staging,
    summary: RunSummary,
    lines: pa.Table,
    dots: Dots,
    shapes: Shapes | None,
) -> None:
    flags = {name: getattr(job.options, name, None) for name in _FLAGS_SHOWN}
    settings = asdict(job.params) | summary.parameters | flags
    # The page is passed on, and what was noted about the input files names their folders.
    notes = [note for note in summary.notes if note not in job.notes]
    summary = replace(summary, input=Path(summary.input).name, notes=notes)
    html = render_page(summary, settings, lines, dots, shapes, job.features.metric == "geo")
    with staging.open(job.options.report) as file:
        file.write(html.encode())
