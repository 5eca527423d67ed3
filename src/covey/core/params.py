"""Checks for parameter values. Light to import, so that `covey --help` can read the defaults."""

import math
from collections.abc import Collection
from dataclasses import field
from numbers import Integral, Real
from typing import Any, Literal, cast, get_args

from covey.core.errors import CoveyError

Auto = Literal["auto"]
Metric = Literal["euclidean", "cosine", "geo"]
METRICS: tuple[Metric, ...] = get_args(Metric)
MOST_THREADS = 1024
VALLEY = 0.6  # two equal Gaussians 3.1 deviations apart dip to this share of their peaks
MIN_CLUSTER_SIZE = 5  # as in HDBSCAN
SHARED_HELP = {
    "valley": "0 to 1: how deep a dip in density separates two clusters; 0 ignores dips",
    "min_cluster_size": "smaller clusters become noise",
    "n_clusters": "ask for this many clusters",
    "metric": '"euclidean", "cosine", or "geo" for latitude then longitude',
    "assign_all": "give noise to the nearest cluster",
}

# The built-in types come first, as a check against an abstract one is slow.
_WHOLE, _REAL = (int, Integral), (int, float, Real)


class Timed(str):
    """A metric for rows whose last column is a time. It equals the name of the others' metric."""

    speed: float  # the chord that one unit of time counts as

    @classmethod
    def of(cls, metric: Metric, speed: float) -> Metric:
        timed = cls(metric)
        timed.speed = speed
        return cast(Metric, timed)


def untimed(metric: str) -> Metric:
    """Return the metric of the columns that are no time."""
    return cast(Metric, str(metric))


def parameter(default: object, purpose: str, local: bool = False) -> Any:
    """Declare a parameter once for every interface. Engines refuse a `local` one."""
    return field(default=default, metadata={"help": purpose, "local": local})


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    """Refuse anything but a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, _WHOLE):
        raise CoveyError(f"{name} must be a whole number, not {value!r}.")
    check_number(name, value, least, most)


def check_number(name: str, value: object, least: float, most: float = math.inf) -> None:
    """Refuse anything but a finite number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, _REAL) or not math.isfinite(value):
        raise CoveyError(f"{name} must be a finite number, not {value!r}.")
    if not least <= float(value) <= most:
        allowed = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise CoveyError(f"{name} must be {allowed}, not {value}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse anything but one of `choices`."""
    if value not in tuple(choices):
        raise CoveyError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def checked_jobs(n_jobs: int | None) -> int | None:
    """Return `n_jobs`, refusing anything that is not a number of threads."""
    if n_jobs is not None:
        check_whole("n_jobs", n_jobs, -MOST_THREADS, MOST_THREADS)
    if n_jobs == 0:
        raise CoveyError("n_jobs must not be 0. Leave it out to use all cores.")
    return n_jobs
