"""How a job is cut into tasks. No setting here changes an SNN label."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from covey.core.errors import CoveyError
from covey.core.params import check_whole

MOST_PARTITIONS = 1 << 16


@dataclass(frozen=True)
class Plan:
    """A setting left as None follows from the size of the input and the engine's workers."""

    partitions: int | None = field(
        default=None, metadata={"help": "tasks in each round after the exchange"}
    )
    regions: int | None = field(
        default=None, metadata={"help": "regions of space; by default eight for each task"}
    )
    sample_size: int | None = field(
        default=None, metadata={"help": "points from which the centres of regions are picked"}
    )
    seed: int = field(default=0, metadata={"help": "the seed of that sample and those centres"})

    def __post_init__(self) -> None:
        for name in ("partitions", "regions"):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), 1, MOST_PARTITIONS)
        if self.sample_size is not None:
            check_whole("sample_size", self.sample_size, 1)
        check_whole("seed", self.seed, 0)


def engine_settings(method: Any, given: Mapping[str, Any]) -> tuple[Any, Plan]:
    """Return keywords as a method's dataclass of parameters and a plan."""
    planned = {each.name for each in fields(Plan)} & given.keys()
    check_distributed(method, given)
    params = method(**{name: value for name, value in given.items() if name not in planned})
    return params, Plan(**{name: given[name] for name in planned})


def check_distributed(method: Any, given: Mapping[str, Any]) -> None:
    """Refuse the parameters that work only in memory."""
    local = [
        each.name
        for each in fields(method)
        if each.metadata.get("local") and given.get(each.name, each.default) != each.default
    ]
    local += ['metric="precomputed"'] * (given.get("metric") == "precomputed")
    if local:
        raise CoveyError(f"{local[0]} works only in memory, not on an engine. Leave one out.")


def task_count(size: float, least: float, most: float, workers: int) -> int:
    """Return how many tasks share `size` units of work, each with `least` to `most` of them."""
    waves = -(-size // (most * workers))
    return int(min(max(min(waves * workers, size // least), 1), MOST_PARTITIONS))
