"""`covey predict`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from covey.cli.choice import named_columns, obvious_columns, place_choice, plain_features
from covey.cli.conditions import conditions_from
from covey.cli.console import show
from covey.cli.features import Features
from covey.cli.geometry import check_geometry_output
from covey.cli.labelling import Labelling, check_labelled_output
from covey.cli.pipeline import open_inputs
from covey.cli.results import watching_canvas, write_plot
from covey.cli.scan import no_usable_row, scan_rows
from covey.cli.timed import with_time
from covey.core.columns import geo_pairs, in_axis_order
from covey.core.errors import CoveyError
from covey.core.params import Timed, untimed
from covey.core.words import did_you_mean, listed
from covey.io.models import Saved, read_model
from covey.io.source import Source
from covey.io.staging import Staging
from covey.io.values import Values
from covey.report.style import picture_format


def run(options: Namespace) -> None:
    if options.plot:
        picture_format(Path(options.plot))
    saved, outputs = _read(options.model), [options.output, options.plot]
    model = saved.model
    with (
        open_inputs(options) as source,
        Staging(outputs, [*source.paths, options.model]) as staging,
    ):
        check_labelled_output(options, source)
        features, notes = _features(source, saved, options)
        check_geometry_output(options, features)
        labelling = Labelling(
            features,
            lambda rows, _: model.predict(rows),
            scorer=lambda rows, _: model.score_samples(rows),
        )
        canvas = options.plot and watching_canvas(labelling, scan_rows(features, 0).sample)
        labelling.run(staging, options)
        if not labelling.n_usable:
            raise no_usable_row(features)
        summary = labelling.summary(saved.method, model.chosen, model.n_clusters)
        if canvas:
            write_plot(staging, options.plot, canvas, summary)
    summary.notes[:0] = [*source.notes, *notes]
    summary.outputs = [output for output in outputs if output]
    show(summary, options, outputs)


def _read(name: str) -> Saved:
    try:
        return read_model(name)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise CoveyError(f"There is no model file {name}. Make one with cluster --save.") from None


def _features(source: Source, saved: Saved, options: Namespace) -> tuple[Features, list[str]]:
    metric, columns = saved.model.metric, saved.columns
    if not isinstance(metric, Timed):
        if options.time:
            raise CoveyError("The model was fitted without --window. Leave --time out.")
        return _places(source, saved, options)
    time = options.time or (columns and source.match(columns[-1]))
    if not time:
        raise CoveyError("The model was fitted with a window, so name the time with --time.")
    features, notes = _places(source, saved._replace(columns=columns and columns[:-1]), options)
    return with_time(features, source.find(time), saved.model.metric), notes


def _places(source: Source, saved: Saved, options: Namespace) -> tuple[Features, list[str]]:
    metric, names = untimed(saved.model.metric), named_columns(source, options)
    n_columns = saved.model.n_columns - isinstance(saved.model.metric, Timed)
    notes: list[str] = []
    of_geometry = saved.columns == ["x", "y"] and not all(map(source.match, "xy"))
    if (metric == "geo" or of_geometry) and (place := place_choice(source, names, options, metric)):
        features, notes = place
    else:
        if saved.columns and sorted(names) == sorted(saved.columns) and not options.lat:
            names = saved.columns
        elif metric == "geo" and not options.lat:
            names = in_axis_order(names)
        names = names or _model_columns(source, saved, options.time and source.find(options.time))
        if (count := Values(source, names, metric == "geo").n_columns) != n_columns:
            raise CoveyError(
                f"The model takes {n_columns} columns, but {listed(names)} give "
                f"{count}. Name the right ones with --columns."
            )
        features = plain_features(source, names, metric)
    conditions = conditions_from(source, options.where)
    crs = features.crs or source.crs or options.crs
    return replace(features, scaling=saved.scaling, conditions=conditions, crs=crs), notes


def _model_columns(source: Source, saved: Saved, time: str | None) -> list[str]:
    """Return the columns that have the model's names, or else the only ones that could be meant."""
    metric, names = untimed(saved.model.metric), saved.columns
    if names is None:
        return obvious_columns(source, metric, [time])[0].values.names
    vector = names[0].removesuffix("_0")
    if vector in source.names and names == [f"{vector}_{index}" for index in range(len(names))]:
        return [vector]
    missing = [name for name in names if not source.match(name)]
    if not missing:
        return list(map(source.find, names))
    if metric == "geo" and geo_pairs(source.names):
        return obvious_columns(source, metric)[0].values.names
    raise CoveyError(
        f'{source.name} has no column "{missing[0]}". {did_you_mean(missing[0], source.names)} '
        f"The model takes {listed(names)}; name others with --columns."
    )
