"""The parameters of SNN, their defaults and their ranges."""

from dataclasses import dataclass
from typing import Literal, get_args

from covey.core.params import (
    METRICS,
    MIN_CLUSTER_SIZE,
    SHARED_HELP,
    VALLEY,
    Auto,
    Metric,
    check_choice,
    check_number,
    check_whole,
    parameter,
)

Density = Literal["count", "sum"]
DENSITIES: tuple[Density, ...] = get_args(Density)
Search = Literal["auto", "exact", "approximate"]
SEARCHES: tuple[Search, ...] = get_args(Search)
CHEAP_ROWS = 20_000  # up to here, comparing all pairs of embeddings takes about a second


@dataclass(frozen=True)
class SNNParams:
    """See `covey.SNN` for what each one means."""

    n_neighbors: int | Auto = parameter("auto", "the neighbours that each point lists")
    min_shared: int | Auto = parameter("auto", "the shared neighbours that make a link strong")
    min_density: int | Auto = parameter(
        "auto", "the least density of a core point; 0 is Jarvis-Patrick"
    )
    density: Density = parameter("count", '"count" the strong links, or "sum" the similarities')
    valley: float | Auto = parameter("auto", SHARED_HELP["valley"])
    min_cluster_size: int | Auto = parameter("auto", SHARED_HELP["min_cluster_size"])
    n_clusters: int | None = parameter(None, SHARED_HELP["n_clusters"])
    search: Search = parameter("auto", 'for neighbours: "exact", or "approximate" in many columns')
    metric: Metric = parameter("euclidean", SHARED_HELP["metric"])
    assign_all: bool = parameter(False, SHARED_HELP["assign_all"])

    def __post_init__(self) -> None:
        if self.n_neighbors != "auto":
            check_whole("n_neighbors", self.n_neighbors, 1)
        if self.min_shared != "auto":
            check_whole("min_shared", self.min_shared, 0, 2**31 - 1)
        if self.min_density != "auto":
            check_whole("min_density", self.min_density, 0, 2**63 - 1)
        if self.valley != "auto":
            check_number("valley", self.valley, 0, 1)
        if self.min_cluster_size != "auto":
            check_whole("min_cluster_size", self.min_cluster_size, 1)
        if self.n_clusters is not None:
            check_whole("n_clusters", self.n_clusters, 1)
        check_choice("density", self.density, DENSITIES)
        check_choice("metric", self.metric, (*METRICS, "precomputed"))
        check_choice("search", self.search, SEARCHES)
        check_choice("assign_all", self.assign_all, (False, True))

    @property
    def is_precomputed(self) -> bool:
        return str(self.metric) == "precomputed"

    def is_approximate(self, n_rows: int) -> bool:
        """Whether so many rows are searched by cells, if they fill many dimensions."""
        is_automatic = self.search == "auto" and self.valley_in_use > 0
        return self.search == "approximate" or (is_automatic and n_rows > CHEAP_ROWS)

    def is_plain(self, n_rows: int) -> bool:
        """Whether the dimension that the rows fill changes nothing."""
        return self.valley_in_use == 0 and not self.is_approximate(n_rows)

    @property
    def valley_in_use(self) -> float:
        """The paper's three parameters, all given, mean the paper's rule."""
        all_given = "auto" not in (self.n_neighbors, self.min_shared, self.min_density)
        return float((0 if all_given else VALLEY) if self.valley == "auto" else self.valley)

    @property
    def least_size(self) -> int:
        if self.min_cluster_size == "auto":
            return MIN_CLUSTER_SIZE if self.valley_in_use else 1
        return int(self.min_cluster_size)


@dataclass(frozen=True)
class Chosen:
    """The values in use of the parameters that can be automatic."""

    n_neighbors: int
    min_shared: int
    min_density: int
    valley: float
    min_cluster_size: int = 1
    search: str = "exact"
