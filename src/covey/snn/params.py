"""The parameters of SNN, their defaults and their ranges."""

from dataclasses import dataclass
from typing import Literal, get_args

from covey.core.params import METRICS, Auto, Metric, check_choice, check_number, check_whole

Density = Literal["count", "sum"]
DENSITIES: tuple[Density, ...] = get_args(Density)
USUAL_NEIGHBORS = 32  # what "auto" gives a large input


@dataclass(frozen=True)
class SNNParams:
    """See `covey.SNN` for what each one means."""

    n_neighbors: int | Auto = "auto"
    min_shared: int | Auto = "auto"
    min_density: int | Auto = "auto"
    density: Density = "count"
    valley: float | Auto = "auto"
    metric: Metric = "euclidean"
    assign_all: bool = False

    def __post_init__(self) -> None:
        if self.n_neighbors != "auto":
            check_whole("n_neighbors", self.n_neighbors, 1)
        if self.min_shared != "auto":
            check_whole("min_shared", self.min_shared, 0, 2**31 - 1)
        if self.min_density != "auto":
            check_whole("min_density", self.min_density, 0, 2**63 - 1)
        if self.valley != "auto":
            check_number("valley", self.valley, 0, 1)
        check_choice("density", self.density, DENSITIES)
        check_choice("metric", self.metric, METRICS)
        check_choice("assign_all", self.assign_all, (False, True))


@dataclass(frozen=True)
class Chosen:
    """The values in use of the parameters that can be automatic."""

    n_neighbors: int
    min_shared: int
    min_density: int
    valley: float
