"""Everything that `covey cluster` writes, from a clustering that any method or engine made."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial, reduce
from pathlib import Path

import numpy as np
import pyarrow as pa

from covey.cli.features import Features
from covey.cli.keys import read_key
from covey.cli.labelling import Labelling
from covey.cli.methods import method_of
from covey.cli.pipeline import Clustering, Pipeline
from covey.cli.table import ClusterLines, largest_clusters
from covey.cli.timed import as_times
from covey.core.arrays import Floats, Labels
from covey.core.errors import CoveyError
from covey.core.metrics import embed, spatial
from covey.core.table import ClusterTable, Extents, Totals, total_points, total_rows
from covey.core.words import listed
from covey.io.formats import handler
from covey.io.geometry import WGS84, geometry_field, wkb_of
from covey.io.models import Saved, write_model
from covey.io.staging import Staging
from covey.io.writers import GEO_FORMATS, TABLE_FORMATS, output_format, write_table
from covey.report.canvas import Canvas
from covey.report.page.dots import Dots
from covey.report.page.render import MOST_LINES, render_page
from covey.report.plane import Plane, Shapes, plane_of
from covey.report.sample import PileCounter
from covey.report.sites import Boxes
from covey.report.style import picture_format
from covey.report.summary import RunSummary
from covey.report.view import View, choose_view

_FLAGS_SHOWN = ("scale", "by", "where", "weight", "engine")


def check_results(job: Pipeline) -> None:
    """Refuse what could not be written, before the work starts."""
    options, features = job.options, job.features
    named = [job.source.find(name) for name in options.show or []]
    named += [read_key(job.source, text, "--summarize").name for text in options.summarize or []]
    if named and not _has_lines(job):
        raise CoveyError("--summarize and --show add to a table. Give --clusters or --report.")
    kind = options.clusters and output_format(options.clusters, TABLE_FORMATS)
    if kind not in GEO_FORMATS:
        return
    if features.xy is None:
        raise CoveyError(
            "Outlines need two columns, or a scan. Write --clusters as .csv or .parquet."
        )
    if kind == "geojson":
        handler(kind).check_placed(options.clusters, features.rows_crs)
    middle = np.abs(np.median(job.scan.sample, axis=0)).take(features.xy)
    if features.rows_crs == WGS84 and (middle > [360, 90]).any():
        raise CoveyError(
            f"{listed(features.places.names)} do not hold longitude and latitude in degrees, "
            f"which {options.clusters} would need. Give --crs, or write --clusters as .csv."
        )


def write_results(job: Pipeline, clustering: Clustering, staging: Staging) -> RunSummary:
    """Write the rows in one pass that also measures and draws them, and then all else."""
    options, features = job.options, job.features
    labelling = Labelling(features, clustering.label, job.scan.whole, clustering.score)
    totals = cache(partial(_totals, job, clustering))
    view = cache(partial(_view, features, job.scan.sample, totals))
    plane = _plane(features) if _has_lines(job) else None
    piles = PileCounter(spatial(job.scan.sample, features.metric), geo=features.metric == "geo")
    canvas = Canvas(view()) if options.plot else None
    dots = Dots(view()) if options.report else None
    boxes = plane and Boxes(plane.scaled(features.scaling), clustering.n_clusters)
    labelling.observers.append(lambda block, *_: piles.add(spatial(block.rows, features.metric)))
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
        if boxes and areas is not None and features.is_scan:  # its scaling gives metres
            areas /= np.prod(boxes.plane.units)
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
    titles, scaling = features.values.titles, features.scaling
    return choose_view(sample, features.metric, titles, totals, scaling, _plane(features))


def _plane(features: Features) -> Plane | None:
    if features.xy is None:
        return plane_of(features.values.titles, features.metric)
    return Plane(features.xy, features.metric == "geo", whole=features.values.n_columns == 2)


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
    if (window := getattr(job.params, "window", None)) is not None:
        summary.parameters = summary.parameters | {"window": window}
        middles = table.centers[: len(summary.largest), -1]
        times = as_times(job.features, middles)
        for each, time in zip(summary.largest, middles if times is None else times, strict=True):
            each.update(center=each["center"][:-1], time=time if times is None else str(time))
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
    output, features = job.options.clusters, job.features
    kind = output_format(output, TABLE_FORMATS)
    table = lines.for_file(is_map=kind in GEO_FORMATS)
    if shapes is not None and (kind in GEO_FORMATS or (kind == "parquet" and features.crs)):
        from covey.report.outlines import on_globe

        if features.rows_crs == WGS84:  # under another metric, longitudes may run to 360
            shapes = np.array(list(map(on_globe, shapes)), object)
        table = table.append_column(geometry_field("geometry", features.rows_crs), wkb_of(shapes))
    write_table(staging, output, table, features.crs)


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
    summary = replace(summary, input=job.source.short_name, notes=notes)
    html = render_page(summary, settings, lines, dots, shapes)
    with staging.open(job.options.report) as file:
        file.write(html.encode())
