"""`covey suggest`."""

from argparse import Namespace
from pathlib import Path

import pyarrow as pa

from covey.cli.console import show
from covey.cli.pipeline import Pipeline, open_inputs, prepare
from covey.core.errors import CoveyError
from covey.core.scales import Scale
from covey.io.staging import Staging
from covey.io.writers import PLAIN_FORMATS, output_format, write_table
from covey.report.scales import Suggestion
from covey.report.style import picture_format
from covey.snn.params import SNNParams


def run(options: Namespace) -> None:
    if options.output:
        output_format(options.output, PLAIN_FORMATS)
    if options.plot:
        picture_format(Path(options.plot))
    outputs = [options.output, options.plot]
    with open_inputs(options) as source, Staging(outputs, source.paths) as staging:
        job = prepare(options, source)
        suggestion = Suggestion(_scales(job), job.params.metric)
        if options.output:
            write_table(staging, options.output, pa.Table.from_pylist(suggestion.scales))
        if options.plot:
            suggestion.save_plot(staging, options.plot)
    show(suggestion, options, outputs)


def _scales(job: Pipeline) -> list[Scale]:
    whole, scaled = job.scan.whole, job.features.scaled
    if isinstance(job.params, SNNParams):
        from covey.snn import suggest as snn

        if whole is None:
            raise CoveyError(
                f"For SNN, suggest holds the rows in memory: {job.scan.n_usable:,} are too many. "
                "Use --method cfplus, or a part of the input."
            )
        return snn.scales(scaled(whole.rows), job.params)
    from covey.cfplus import suggest as cfplus

    if whole is None:
        sample = scaled(job.scan.sample)
        return cfplus.scales_of_batches(job.read, job.params, sample, job.scan.n_usable)
    return cfplus.scales(scaled(whole.rows), job.params, whole.weights)
