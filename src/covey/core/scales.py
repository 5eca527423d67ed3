"""The table that `suggest` makes: what a method finds at finer and coarser settings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from covey.core.arrays import Floats, Labels
from covey.core.stability import stabilities

Scale = dict[str, Any]
"""One line of the table. Its first key is the parameter that sets the scale."""


class Trial(NamedTuple):
    """One fit."""

    settings: dict[str, Any]
    sizes: Floats  # of the clusters
    labels: Labels  # of the same points in every trial


def tabulate(trials: Sequence[Trial], chosen: Trial, total: float) -> list[Scale]:
    """Return a line for each trial, from fine to coarse. `total` is the size of the whole input."""
    lasting = stabilities([trial.labels for trial in trials])
    return [
        {
            **trial.settings,
            "n_clusters": len(trial.sizes),
            "noise_share": max(1 - float(trial.sizes.sum()) / total, 0.0),
            "largest_share": float(trial.sizes.max(initial=0)) / total,
            "stability": float(stability),
            "chosen": trial is chosen,
        }
        for trial, stability in zip(trials, lasting, strict=True)
    ]
