"""The parameters of CFPlus, their defaults and their ranges."""

from dataclasses import dataclass

from covey.core.errors import CoveyError
from covey.core.params import METRICS, Auto, Metric, check_choice, check_number, check_whole


@dataclass(frozen=True)
class CFPlusParams:
    """See `covey.CFPlus` for what each one means."""

    threshold: float | Auto = "auto"
    valley: float = 0.6
    min_cluster_size: int = 5
    n_clusters: int | None = None
    branching_factor: int = 50
    leaf_size: int = 50
    max_microclusters: int | None = None
    metric: Metric = "euclidean"
    assign_all: bool = False

    def __post_init__(self) -> None:
        if self.threshold != "auto":
            check_number("threshold", self.threshold, 0)
            if not 1e-150 <= self.threshold <= 1e150:
                raise CoveyError(
                    f'threshold must be "auto" or a positive distance from 1e-150 to 1e150, '
                    f"not {self.threshold}."
                )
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

    def microcluster_limit(self, dimensions: int) -> int:
        """Return `max_microclusters`, or by default as many as fill about 2 GB."""
        return self.max_microclusters or (1 << 28) // (dimensions + 8)
