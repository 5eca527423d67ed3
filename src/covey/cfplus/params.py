"""The parameters of CFPlus, their defaults and their ranges."""

from dataclasses import dataclass
from typing import Any

from covey.core.errors import CoveyError
from covey.core.params import (
    METRICS,
    MIN_CLUSTER_SIZE,
    SHARED_HELP,
    VALLEY,
    Auto,
    Metric,
    Timed,
    check_choice,
    check_number,
    check_whole,
    parameter,
    untimed,
)
from covey.core.units import DISTANCES, asks_metres, read_distance, read_duration


@dataclass(frozen=True)
class CFPlusParams:
    """See `covey.CFPlus` for what each one means. Text with a unit becomes a number here."""

    threshold: float | Auto = parameter(
        "auto", "the distance that counts as near; for geo 100m, 2km, 500ft or 1mi"
    )
    min_samples: int | Auto = parameter(
        "auto", "the rows within the threshold that make a place dense; 1 is no background"
    )
    valley: float = parameter(VALLEY, SHARED_HELP["valley"])
    min_cluster_size: int = parameter(MIN_CLUSTER_SIZE, SHARED_HELP["min_cluster_size"])
    n_clusters: int | None = parameter(None, SHARED_HELP["n_clusters"])
    max_radius: float | None = parameter(
        None, "find hotspots: the fullest places, each within this distance of its centre"
    )
    window: float | None = parameter(
        None, "the time that counts as far as the threshold, such as 30min or 1d", local=True
    )
    branching_factor: int = parameter(50, "the most entries in an inner node of the CF+ tree")
    leaf_size: int = parameter(50, "the most entries in a leaf of the CF+ tree")
    max_microclusters: int | None = parameter(None, "bounds memory")
    metric: Metric = parameter("euclidean", SHARED_HELP["metric"])
    assign_all: bool = parameter(False, SHARED_HELP["assign_all"])

    def __post_init__(self) -> None:
        self._read_units()
        if self.threshold != "auto":
            _check_positive("threshold", self.threshold, '"auto" or a positive distance')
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
        if self.max_radius is not None:
            self._check_hotspots()
        object.__setattr__(self, "metric", self._metric_with_window())

    def _read_units(self) -> None:
        if self.metric == "cosine" and asks_metres(vars(self)):
            raise CoveyError("A distance with a unit is for geo. For cosine, leave the unit out.")
        for name in (*DISTANCES, "window"):
            if isinstance(text := getattr(self, name), str) and text != "auto":
                is_time = name == "window"
                value = read_duration(text, name) if is_time else read_distance(text, name).value
                object.__setattr__(self, name, value)

    def _check_hotspots(self) -> None:
        _check_positive("max_radius", self.max_radius, "a positive distance")
        if self.assign_all:
            raise CoveyError("assign_all would put rows beyond max_radius. Leave one out.")
        if self.min_samples not in ("auto", 1):
            raise CoveyError("min_samples does not apply with max_radius. Use min_cluster_size.")

    def _metric_with_window(self) -> Metric:
        if self.window is None:
            return untimed(self.metric)
        from covey.core.metrics import to_chord

        _check_positive("window", self.window, "a positive time")
        if self.scale is None:
            raise CoveyError(
                "window is the time that counts as far as threshold, so give threshold or "
                "max_radius too."
            )
        return Timed.of(self.metric, to_chord(self.scale, self.metric) / self.window)

    @property
    def scale(self) -> float | None:
        """The threshold if it is given, and else `max_radius`."""
        return self.max_radius if self.threshold == "auto" else self.threshold

    @property
    def seeks_background(self) -> bool:
        return self.min_samples == "auto" and self.valley > 0

    @property
    def fewest_rows(self) -> int:
        """The rows that a valley can set off. Fewer were dense only by those on its other side."""
        return 0 if self.min_samples in ("auto", 1) or not self.valley else int(self.min_samples)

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


def _check_positive(name: str, value: Any, what: str) -> None:
    check_number(name, value, 0)
    if not 1e-150 <= value <= 1e150:
        raise CoveyError(f"{name} must be {what} from 1e-150 to 1e150, not {value}.")
