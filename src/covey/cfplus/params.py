"""The parameters of CFPlus, their defaults and their ranges."""

from dataclasses import dataclass

from covey.core.errors import CoveyError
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


@dataclass(frozen=True)
class CFPlusParams:
    """See `covey.CFPlus` for what each one means."""

    threshold: float | Auto = parameter(
        "auto", "the distance that counts as near; for geo 100m, 2km, 500ft or 1mi"
    )
    min_samples: int | Auto = parameter(
        "auto", "the rows within the threshold that make a place dense; 1 is no background"
    )
    valley: float = parameter(VALLEY, SHARED_HELP["valley"])
    min_cluster_size: int = parameter(MIN_CLUSTER_SIZE, SHARED_HELP["min_cluster_size"])
    n_clusters: int | None = parameter(None, SHARED_HELP["n_clusters"])
    branching_factor: int = parameter(50, "the most entries in an inner node of the CF+ tree")
    leaf_size: int = parameter(50, "the most entries in a leaf of the CF+ tree")
    max_microclusters: int | None = parameter(None, "bounds memory")
    metric: Metric = parameter("euclidean", SHARED_HELP["metric"])
    assign_all: bool = parameter(False, SHARED_HELP["assign_all"])

    def __post_init__(self) -> None:
        if self.threshold != "auto":
            check_number("threshold", self.threshold, 0)
            if not 1e-150 <= self.threshold <= 1e150:
                raise CoveyError(
                    f'threshold must be "auto" or a positive distance from 1e-150 to 1e150, '
                    f"not {self.threshold}."
                )
        if self.min_samples != "auto":
            check_whole("min_samples", self.min_samples, 1)
        check_number("valley", self.valley, 0, 1)
        check_whole("min_cluster_size", self.min_cluster_size, 1)
        if self.n_clusters is not None:
            check_whole("n_clusters", self.n_clusters, 1)
        check_whole("branching_factor", self.branching_factor, 2, 4096)
        check_whole("leaf_size", self.leaf_size, 2, 4096)
        if self.max_microclusters is not None:
            check_whole("max_microclusters", self.max_microclusters, 1, 2**31 - 1)
        check_choice("metric", self.metric, METRICS)
        check_choice("assign_all", self.assign_all, (False, True))

    @property
    def seeks_background(self) -> bool:
        return self.min_samples == "auto" and self.valley > 0

    @property
    def needs_basins(self) -> bool:
        return self.valley > 0 or self.n_clusters is not None

    @property
    def follows_paper(self) -> bool:
        """Whether the clusters depend on the links alone, and not on density."""
        return not self.needs_basins and self.min_samples in ("auto", 1)

    def microcluster_limit(self, dimensions: int) -> int:
        """Return `max_microclusters`, or by default as many as fill about 2 GB."""
        return self.max_microclusters or (1 << 28) // (dimensions + 8)
