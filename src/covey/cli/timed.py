"""Times in a run: after the coordinates for --window, and as the --weight of a track."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pyarrow as pa

from covey.cli.features import Block, Features
from covey.cli.keys import group_keys
from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.params import Metric
from covey.core.scaling import Scaling
from covey.core.units import Seconds
from covey.core.words import listed
from covey.io.groups import read_groups
from covey.io.kinds import holds_numbers
from covey.io.source import Source
from covey.io.times import holds_dates, holds_times
from covey.io.values import TimedValues

_LATEST = 1e11  # in seconds since 1970, the year 5138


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


def check_seconds(features: Features, sample: Floats, window: float | None) -> list[str]:
    """Refuse a --window with a unit on numbers that are not seconds, or else note that they are."""
    name, times = features.values.names[-1], sample[:, -1]
    if not isinstance(window, Seconds) or holds_times(features.source, name):
        return []
    if 0 < np.ptp(times) < window or np.median(times) > _LATEST:  # such as Excel's days, or ms
        raise CoveyError(
            f'The column "{name}" holds numbers such as {times[0]:.15g}, which may not be seconds. '
            "Give --window as a bare number in their unit, such as 1 for a day if they are days."
        )
    return [f"{name} holds plain numbers, which were taken as seconds."]


def as_times(features: Features, seconds: Floats) -> pa.Array | None:
    """Return values of the time column as dates and times, if that is what it holds."""
    if not isinstance(features.values, TimedValues):
        return None
    source, name = features.source, features.values.names[-1]
    if not holds_dates(source, name):
        return None
    zone = getattr(source.schema.field(name).type, "tz", None)
    return pa.array(np.rint(seconds).astype(np.int64), pa.timestamp("s", zone))


def with_stays(whole: Block, source: Source, by: list[str] | None) -> Block:
    """Turn weights that are times into the seconds until the next row of the same group.

    Many loggers record nothing while they stand still, so a stop shows in its time, not its rows.
    """
    times, stays = whole.weights, np.zeros(len(whole.weights))
    groups = read_groups(source, group_keys(source, by))[0][whole.fine] if by else stays.copy()
    order = np.lexsort((times, groups))
    stays[order[:-1]] = np.where(np.diff(groups[order]) == 0, np.diff(times[order]), 0)
    return whole._replace(weights=stays)
