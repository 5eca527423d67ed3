"""`covey predict`."""

from argparse import Namespace
from pathlib import Path

from covey.cli.choice import named_columns, obvious_columns
from covey.cli.console import show
from covey.cli.features import Features
from covey.cli.labelling import Labelling, check_labelled_output
from covey.cli.pipeline import open_inputs
from covey.cli.results import watching_canvas, write_plot
from covey.cli.scan import no_usable_row, scan_rows
from covey.core.columns import geo_pairs
from covey.core.errors import CoveyError
from covey.core.words import listed
from covey.io.models import Saved, read_model
from covey.io.source import Source
from covey.io.staging import Staging
from covey.io.values import Values
from covey.report.style import picture_format


def run(options: Namespace) -> None:
    if not Path(options.model).is_file():
        raise CoveyError(f"There is no model file {options.model}. Make one with cluster --save.")
    if options.plot:
        picture_format(Path(options.plot))
    saved, outputs = read_model(options.model), [options.output, options.plot]
    model = saved.model
    with (
        open_inputs(options) as source,
        Staging(outputs, [*source.paths, options.model]) as staging,
    ):
        check_labelled_output(options, source)
        features = Features(
            source, _values(source, saved, options), model.metric, scaling=saved.scaling
        )
        labelling = Labelling(features, lambda rows, _: model.predict(rows))
        canvas = options.plot and watching_canvas(labelling, scan_rows(features, 0).sample)
        labelling.run(staging, options)
        if not labelling.n_usable:
            raise no_usable_row(features)
        summary = labelling.summary(saved.method, model.chosen, model.n_clusters)
        if canvas:
            write_plot(staging, options.plot, canvas, summary)
    summary.notes[:0] = source.notes
    summary.outputs = [output for output in outputs if output]
    show(summary, options, outputs)


def _values(source: Source, saved: Saved, options: Namespace) -> Values:
    names = named_columns(source, options)
    if saved.model.metric == "geo" and not options.lat and (pairs := geo_pairs(names)):
        names = list(pairs[0]) if len(names) == 2 else names
    elif saved.columns and sorted(names) == sorted(saved.columns) and not options.lat:
        names = saved.columns
    values = Values(source, names or _model_columns(source, saved), saved.model.metric == "geo")
    if values.n_columns != saved.model.n_columns:
        raise CoveyError(
            f"The model takes {saved.model.n_columns} columns, but {listed(values.names)} give "
            f"{values.n_columns}. Name the right ones with --columns."
        )
    return values


def _model_columns(source: Source, saved: Saved) -> list[str]:
    """Return the columns that have the model's names, or else the only ones that could be meant."""
    metric, names = saved.model.metric, saved.columns
    if names is None:
        return obvious_columns(source, metric).names
    vector = names[0].removesuffix("_0")
    if vector in source.names and names == [f"{vector}_{index}" for index in range(len(names))]:
        return [vector]
    try:
        return [source.find(name) for name in names]
    except CoveyError as error:
        if metric == "geo" and geo_pairs(source.names):
            return obvious_columns(source, metric).names
        hint = f"The model takes {listed(names)}; name others with --columns."
        raise CoveyError(f"{error} {hint}") from None
