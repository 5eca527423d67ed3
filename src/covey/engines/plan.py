"""How a job is cut into tasks. No setting here changes an SNN label."""

from dataclasses import dataclass

from covey.core.params import check_whole

MOST_PARTITIONS = 1 << 16


@dataclass(frozen=True)
class Plan:
    """A setting left as None follows from the size of the input and the engine's workers."""

    partitions: int | None = None  # tasks in each round after the exchange
    regions: int | None = None  # of CFPlus, which are packed into its tasks
    sample_size: int | None = None  # points from which CFPlus picks the centres of regions
    seed: int = 0  # of that sample and those centres

    def __post_init__(self) -> None:
        for name in ("partitions", "regions"):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), 1, MOST_PARTITIONS)
        if self.sample_size is not None:
            check_whole("sample_size", self.sample_size, 1)
        check_whole("seed", self.seed, 0)


def task_count(size: float, least: float, most: float, workers: int) -> int:
    """Return how many tasks share `size` units of work, each with `least` to `most` of them."""
    waves = -(-size // (most * workers))
    return int(min(max(min(waves * workers, size // least), 1), MOST_PARTITIONS))
