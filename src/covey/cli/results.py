"""Everything that `covey cluster` writes, from a clustering that any method or engine made."""

import io
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import reduce
from pathlib import Path

import pyarrow as pa

from covey.cli.labelling import Labelling
from covey.cli.methods import method_of
from covey.cli.pipeline import Clustering, Pipeline
from covey.cli.table import cluster_table, in_terms_of_input, largest_clusters
from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.table import ClusterTable, Extents, Totals, total_rows
from covey.io.formats import format_of
from covey.io.models import Saved, write_model
from covey.io.staging import Staging
from covey.io.writers import write_table
from covey.report.canvas import Canvas
from covey.report.outlines import Outlines, write_geojson
from covey.report.page import render_page
from covey.report.sample import PileCounter
from covey.report.style import picture_format
from covey.report.summary import RunSummary
from covey.report.view import choose_view


def write_results(job: Pipeline, clustering: Clustering, staging: Staging) -> RunSummary:
    """Write the rows in one pass that also measures and draws them, and then all else."""
    options = job.options
    labelling = Labelling(job.features, clustering.label, job.scan.whole)
    piles = _watching_piles(job, labelling)
    canvas = watching_canvas(labelling, job.scan.sample) if options.plot or options.report else None
    outlines = _watching_outlines(job, clustering, labelling)
    table = _label_and_measure(job, clustering, labelling, staging)
    if options.save:
        _save(job, clustering, table, staging)
    table = in_terms_of_input(job, table)
    summary = _summary(job, clustering, labelling, table, piles)
    if options.clusters:
        clusters = cluster_table(job, clustering, table, shared=outlines is not None)
        _write_clusters(staging, options.clusters, clusters, outlines)
    if canvas and options.plot:
        write_plot(staging, options.plot, canvas, summary)
    if canvas and options.report:
        brief = cluster_table(job, clustering, table, brief=True, shared=True)
        _write_report(job, brief, canvas, summary, staging)
    return summary


def write_plot(staging: Staging, output: str, canvas: Canvas, summary: RunSummary) -> None:
    from covey.report.picture import draw, save_picture

    with staging.open(output) as file:
        save_picture(draw(canvas, title=summary.headline()), file, picture_format(Path(output)))


def _watching_piles(job: Pipeline, labelling: Labelling) -> PileCounter:
    piles = PileCounter(job.scan.sample, geo=job.params.metric == "geo")
    labelling.observers.append(lambda block, *_: piles.add(block.rows))
    return piles


def watching_canvas(labelling: Labelling, sample: Floats) -> Canvas:
    """Return a canvas that the labelling will fill. Projections are of the scaled rows."""
    features = labelling.features
    seen = features.scaled if features.values.n_columns > 2 else lambda rows: rows
    canvas = Canvas(choose_view(seen(sample), features.metric, features.values.titles))
    labelling.observers.append(lambda block, labels, _: canvas.add(seen(block.rows), labels))
    return canvas


def _watching_outlines(
    job: Pipeline, clustering: Clustering, labelling: Labelling
) -> Outlines | None:
    if format_of(Path(job.options.clusters or "")) != "geojson":
        return None
    outlines = Outlines(clustering.n_clusters, geo=job.params.metric == "geo")
    labelling.observers.append(lambda block, labels, _: outlines.add(block.rows, labels))
    return outlines


def _label_and_measure(
    job: Pipeline, clustering: Clustering, labelling: Labelling, staging: Staging
) -> ClusterTable:
    if clustering.table:
        labelling.run(staging, job.options)
        return clustering.table
    extents = Extents(clustering.totals or _totals(job, clustering), job.params.metric)
    labelling.observers.append(
        lambda block, labels, first: extents.add(job.features.scaled(block.rows), labels, first)
    )
    labelling.run(staging, job.options)
    return extents.table()


def _totals(job: Pipeline, clustering: Clustering) -> Totals:
    def parts() -> Iterator[Totals]:
        first = 0
        for rows in job.read():
            yield total_rows(
                rows, clustering.label(rows, first), clustering.n_clusters, job.params.metric
            )
            first += len(rows)

    return reduce(Totals.plus, parts())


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
    staging: Staging, output: str, clusters: pa.Table, outlines: Outlines | None
) -> None:
    if outlines is None:
        write_table(staging, output, clusters)
        return
    with staging.open(output) as file:
        write_geojson(file, outlines, clusters.to_pylist())


def _write_report(
    job: Pipeline, clusters: pa.Table, canvas: Canvas, summary: RunSummary, staging: Staging
) -> None:
    from covey.report.picture import draw, save_picture

    save_picture(draw(canvas), png := io.BytesIO(), "png")
    flags = {name: getattr(job.options, name) for name in ("scale", "by", "weight", "engine")}
    settings = asdict(job.params) | summary.parameters | flags
    # The page is passed on, and what was noted about the input files names their folders.
    notes = [note for note in summary.notes if note not in job.notes]
    summary = replace(summary, input=Path(summary.input).name, notes=notes)
    html = render_page(summary, settings, clusters, png.getvalue())
    with staging.open(job.options.report) as file:
        file.write(html.encode(errors="replace"))
