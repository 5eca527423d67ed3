"""`covey cluster`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from covey.cfplus.params import CFPlusParams
from covey.cli.console import show
from covey.cli.labelling import check_labelled_output
from covey.cli.methods import fit_rows
from covey.cli.pipeline import Clustering, Pipeline, held_labels, open_inputs, prepare
from covey.cli.results import check_results, write_results
from covey.core.errors import CoveyError
from covey.io.source import Source
from covey.io.staging import Staging
from covey.io.writers import TABLE_FORMATS, output_format
from covey.report.style import picture_format
from covey.report.summary import RunSummary


def run(options: Namespace) -> None:
    _check_flags(options)
    outputs = [options.output, options.clusters, options.plot, options.report, options.save]
    with open_inputs(options) as source:
        summary = _on_workers(options, source) or _here(options, source, outputs)
    summary.outputs = [output for output in outputs if output]
    show(summary, options, outputs)


def _on_workers(options: Namespace, source: Source) -> RunSummary | None:
    """Let a cluster's workers read and write the rows, if they can."""
    if not options.master:
        return None
    from covey.cli.distributed import workers

    return workers.run(options, source) if workers.applies(options, source) else None


def _here(options: Namespace, source: Source, outputs: list[str | None]) -> RunSummary:
    with Staging(outputs, source.paths) as staging:
        check_labelled_output(options, source)
        job = prepare(options, source)
        check_results(job)
        with _clustered(job) as clustering:
            return write_results(job, clustering, staging)


def _check_flags(options: Namespace) -> None:
    if options.output:
        output_format(options.output)
    if options.clusters:
        output_format(options.clusters, TABLE_FORMATS)
    if options.plot:
        picture_format(Path(options.plot))
    if options.by and options.save:
        raise CoveyError(
            "--save keeps one model, but --by makes one for each group. Leave one out."
        )
    if options.engine and (options.by or options.weight):
        raise CoveyError("--by and --weight work in memory only. Leave them out, or --engine.")
    if options.engine and options.scores:
        raise CoveyError("--scores does not work on an engine. Leave it out, or --engine.")
    if options.master and options.engine in (None, "local"):
        raise CoveyError("--master needs --engine spark or --engine dask.")


@contextmanager
def _clustered(job: Pipeline) -> Iterator[Clustering]:
    """Cluster in memory if the rows are held; else stream them, or hand them to an engine."""
    if job.options.by and job.scan.whole:
        from covey.cli.groups import cluster_groups

        yield cluster_groups(job, job.scan.whole)
    elif job.scan.whole:
        rows = job.features.scaled(job.scan.whole.rows)
        model, labels, table, core = fit_rows(rows, job.params, job.scan.whole.weights)
        yield Clustering(
            held_labels(labels), model.n_clusters, model.chosen, model, table=table, core=core
        )
    elif isinstance(job.params, CFPlusParams) and not job.options.engine:
        from covey.cfplus.fit import cluster_batches

        yield Clustering.by_prediction(*cluster_batches(job.read, job.params))
    elif job.options.scores:
        raise CoveyError("For SNN, --scores needs the rows in memory, and there are too many.")
    else:
        from covey.cli.distributed import driver

        with driver.cluster(job) as clustering:
            yield clustering
