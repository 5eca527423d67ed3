"""An input that is ready to cluster, and the result that any way of clustering it gives."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from covey.cli.choice import choose_columns
from covey.cli.conditions import conditions_from
from covey.cli.features import Block, Features
from covey.cli.geometry import check_geometry_output
from covey.cli.keys import group_keys
from covey.cli.memory import most_rows_held
from covey.cli.methods import Params, params_from
from covey.cli.scan import Cursor, Scan, scan_rows
from covey.cli.timed import check_seconds, time_column, with_stays, with_time
from covey.core.arrays import Floats, Labels, Mask
from covey.core.errors import CoveyError
from covey.core.metrics import spatial
from covey.core.model import Model
from covey.core.scaling import measure_scaling
from covey.core.table import ClusterTable, Totals
from covey.io.reader import ReadOptions
from covey.io.source import Source, open_source
from covey.io.times import holds_dates
from covey.io.values import Values

Labeller = Callable[[Floats, int], Labels]
"""Returns the labels of some usable rows, given the position of the first among all usable rows."""
Scorer = Callable[[Floats, int], Floats]
"""The same for how firmly each row belongs to the nearest cluster."""


@dataclass(frozen=True)
class Pipeline:
    options: Namespace
    source: Source
    features: Features
    scan: Scan
    params: Params
    notes: list[str]

    def blocks(self, step: str | None = None) -> Iterator[Block]:
        """Yield all the rows in order, in bounded memory."""
        return Cursor(self.scan.whole).blocks() if self.scan.whole else self.features.blocks(step)

    def read(self) -> Iterator[Floats]:
        """Yield the usable rows in order, as the method sees them."""
        return (self.features.scaled(b.rows) for b in self.blocks("Clustering") if len(b.rows))


class Clustering(NamedTuple):
    """What was found. Missing totals and tables are measured from the labels."""

    label: Labeller
    n_clusters: int
    chosen: dict[str, Any]
    model: Model | None = None
    totals: Totals | None = None
    table: ClusterTable | None = None
    groups: "Groups | None" = None
    core: Mask | None = None  # which rows are core points of SNN
    scores: Floats | None = None  # of the usable rows, where no one model can give them

    def score(self, rows: Floats, first: int) -> Floats:
        if self.scores is not None:
            return self.scores[first : first + len(rows)]
        assert self.model is not None
        return self.model.score_samples(rows)

    @classmethod
    def by_prediction(cls, model: Model, totals: Totals) -> Self:
        """Return the clustering whose labels are worked out when they are asked for."""
        return cls(
            lambda rows, _: model.predict(rows), model.n_clusters, model.chosen, model, totals
        )


class Groups(NamedTuple):
    """What --by adds to a clustering."""

    n_groups: int
    of_clusters: pa.Array  # the group of each cluster
    notes: list[str]


def held_labels(labels: Labels) -> Labeller:
    return lambda rows, first: labels[first : first + len(rows)]


@contextmanager
def open_inputs(options: Namespace) -> Iterator[Source]:
    reading = ReadOptions(
        **{field.name: getattr(options, field.name) for field in fields(ReadOptions)}
    )
    with open_source(options.inputs, reading) as source:
        yield source


def choose(options: Namespace, source: Source) -> tuple[Features, Params, list[str]]:
    """Return the columns, the parameters and notes on them, from the first rows alone."""
    weight = options.weight and source.find(options.weight)
    time = time_column(source, options)
    taken = [weight, time, *(key.name for key in group_keys(source, options.by))]
    features, notes = choose_columns(source, options, taken)
    params = params_from(options, features.metric)
    features = with_time(features, time, params.metric) if time else features
    if options.scale and features.metric != "euclidean":
        raise CoveyError(
            f"--scale would distort {features.metric} distances. Add --metric euclidean to scale."
        )
    if options.scale and any(getattr(each, "in_metres", False) for each in vars(options).values()):
        raise CoveyError("With --scale, distances are in standard deviations. Leave the unit out.")
    if options.scale and features.is_scan:
        features, notes = replace(features, scaling=None, is_scan=False), []
    weights = Values(source, [weight]) if weight else None
    features = replace(features, weights=weights, conditions=conditions_from(source, options.where))
    check_geometry_output(options, features)
    return features, params, [*source.notes, *notes]


def prepare(options: Namespace, source: Source) -> Pipeline:
    """Choose the columns and the parameters, and read the coordinates once."""
    features, params, notes = choose(options, source)
    scan = _scan(features, params, options)
    notes += check_seconds(features, scan.sample, options.window)
    job = Pipeline(options, source, features, scan, params, notes)
    if options.scale:
        return replace(job, features=replace(features, scaling=measure_scaling(job.read())))
    names = features.places.names
    if features.metric == "euclidean" and not (options.columns or features.is_scan) and names[1:]:
        job.notes.extend(_scale_advice(spatial(scan.sample, features.metric), names))
    return job


def _scan(features: Features, params: Params, options: Namespace) -> Scan:
    needs_all = bool(options.by or options.weight)
    most = most_rows_held(params, features.values.n_columns, needs_all)
    too_many = CoveyError(
        f"--by and --weight hold the coordinates in memory, which has room for {most:,} rows. "
        "Split the input, or leave the flag out."
    )
    if needs_all and (features.source.n_rows or 0) > most:
        raise too_many
    scan = scan_rows(features, 0 if options.engine else most)
    if needs_all and not scan.whole:
        raise too_many
    source = features.source
    if options.weight and scan.whole and holds_dates(source, source.find(options.weight)):
        scan = scan._replace(whole=with_stays(scan.whole, source, options.by))
    if options.weight and scan.whole and not scan.whole.weights.any():
        raise CoveyError(f"Every weight in {options.weight} is 0, so there is nothing to cluster.")
    return scan


def _scale_advice(sample: Floats, names: list[str]) -> list[str]:
    spreads = np.ptp(np.quantile(sample, [0.05, 0.95], axis=0), axis=0)
    widest, second = np.argsort(-spreads)[:2]
    if not spreads[widest] > 30 * spreads[second] > 0:
        return []
    return [
        f"{names[widest]} varies far more than the other columns, so it decides the clusters. "
        "If their units differ, add --scale."
    ]
