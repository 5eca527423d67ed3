"""--time: one more column after the coordinates, for --window."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pyarrow as pa

from covey.cli.features import Features
from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.params import Metric
from covey.core.scaling import Scaling
from covey.core.words import listed
from covey.io.kinds import holds_numbers
from covey.io.source import Source
from covey.io.times import holds_times
from covey.io.values import TimedValues


def time_column(source: Source, options: Namespace) -> str | None:
    """Return the column that --time names, having checked the flags that go with it."""
    if options.time and options.window is None:
        raise CoveyError("--time needs --window, such as 1d: the time that counts as near.")
    if options.window is None:
        return None
    if not options.time:
        times = [name for name in source.names if holds_times(source, name)]
        found = f", such as {listed(times, 4)}" if times else ""
        raise CoveyError(f"--window needs a column of times{found}. Name it with --time.")
    if options.scale:
        raise CoveyError("--window already scales the time. Leave --scale out.")
    return source.find(options.time)


def with_time(features: Features, name: str, metric: Metric) -> Features:
    """Return the features with a time after them, under the `Timed` metric of a model."""
    source, scaling = features.source, features.scaling
    if name in features.values.names:
        raise CoveyError(f'"{name}" is the time, so leave it out of --columns.')
    if not (holds_times(source, name) or holds_numbers(source, name)):
        raise CoveyError(f'The column "{name}" holds no times or numbers. Name another by --time.')
    if scaling and len(scaling.means) == features.values.n_columns:  # a scan that is not in metres
        scaling = Scaling(np.append(scaling.means, 0), np.append(scaling.deviations, 1))
    values = TimedValues(source, features.values, name)
    return replace(features, values=values, metric=metric, scaling=scaling)


def as_times(features: Features, seconds: Floats) -> pa.Array | None:
    """Return values of the time column as dates and times, if that is what it holds."""
    if not isinstance(features.values, TimedValues):
        return None
    source, name = features.source, features.values.names[-1]
    kind = source.schema.field(name).type
    if not holds_times(source, name) or pa.types.is_duration(kind) or pa.types.is_time(kind):
        return None
    return pa.array(np.rint(seconds).astype(np.int64), pa.timestamp("s", getattr(kind, "tz", None)))
