"""Generated data with known clusters: the sets of Ryu and Jung (2020), and Gaussian blobs.

    rows, labels = covey.datasets.Pattern("grid").generate()
    for rows, labels in covey.datasets.Pattern("sine", n_rows=10**9).batches(): ...

Where that paper is silent, this follows the generator of BIRCH (Zhang, Ramakrishnan and Livny,
1996), which it builds on, or makes the choice that `Pattern` states.
"""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from covey.core.arrays import Floats, Indices, Labels
from covey.core.errors import CoveyError
from covey.core.params import check_choice, check_number, check_whole

Layout = Literal["grid", "random", "sine"]
Shape = Literal["disc", "gaussian"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
SHAPES: tuple[Shape, ...] = get_args(Shape)

_BATCH_VALUES = 1 << 19
_EVEN_RANGES = {"radius": (math.sqrt(2), math.sqrt(2)), "size": (40_000, 40_000)}
_RANDOM_RANGES = {"radius": (0.0, 4.0), "size": (24_000, 56_000)}


class Labelled(NamedTuple):
    """Rows, and the cluster that each was drawn from."""

    rows: Floats
    labels: Labels


class Clusters(NamedTuple):
    """The true clusters of a generated set."""

    centers: Floats
    radii: Floats
    sizes: Indices


@dataclass(frozen=True)
class Pattern:
    """One of the CF+ paper's data sets. The defaults are its Table 3: about 4M rows.

    Parameters
    ----------
    layout : "grid", "random" or "sine"
        Where the K centres lie. "grid" fills the rows of a square, `spacing` times the mean radius
        apart. "random" is uniform from 0 to K in every column, so clusters may overlap. "sine" has
        them 2π apart along a wave of `cycles` cycles and of height K / `cycles`. The grid and the
        wave lie in the first two columns.
    min_radius, max_radius : float, optional
        Each radius is uniform in this range: √2, or 0 to 4 for "random".
    min_size, max_size : int, optional
        Each cluster's row count is uniform in this range: 40,000, or 24,000 to 56,000 for "random".
        If you give one end of a range, the other moves only as far as it must.
    n_rows : int, optional
        Scale the sizes to this total.
    shape : "disc" or "gaussian"
        Evenly filled balls, or Gaussians with σ = radius / √2 in every column.
    shuffle : bool
        Mix the clusters in every batch; otherwise they come one after another.
    """

    layout: Layout = "grid"
    _: KW_ONLY
    n_clusters: int = 100
    n_columns: int = 2
    min_radius: float | None = None
    max_radius: float | None = None
    min_size: int | None = None
    max_size: int | None = None
    n_rows: int | None = None
    spacing: float = 4.0
    cycles: int = 4
    shape: Shape = "disc"
    shuffle: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("layout", self.layout, LAYOUTS)
        check_choice("shape", self.shape, SHAPES)
        check_whole("n_clusters", self.n_clusters, 1)
        check_whole("n_columns", self.n_columns, 2)
        check_whole("cycles", self.cycles, 1)
        check_whole("seed", self.seed, 0)
        check_number("spacing", self.spacing, 0)
        for name in ("min_size", "max_size", "n_rows"):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), 1)
        for name in ("min_radius", "max_radius"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0)
        for name in _EVEN_RANGES:
            low, high = self._range(name)
            if low > high:
                raise CoveyError(f"min_{name} is {low}, which is more than max_{name}, {high}.")

    def clusters(self) -> Clusters:
        """Return the centre, radius and row count of each cluster."""
        random = np.random.default_rng(self.seed)
        centers = self._centers(random)
        radii = random.uniform(*self._range("radius"), self.n_clusters)
        fewest, most = self._range("size")
        sizes = random.integers(int(fewest), int(most) + 1, self.n_clusters)
        return Clusters(centers, radii, _scaled(sizes, self.n_rows) if self.n_rows else sizes)

    def batches(self) -> Iterator[Labelled]:
        """Yield the rows of `generate` a few megabytes at a time."""
        return _batches(self.clusters(), self.shape, self.shuffle, self.seed)

    def generate(self) -> Labelled:
        """Return all the rows and their true labels."""
        return _gather(self.clusters(), self.batches())

    def _range(self, name: str) -> tuple[float, float]:
        usual = (_RANDOM_RANGES if self.layout == "random" else _EVEN_RANGES)[name]
        low, high = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
        if low is None:
            low = usual[0] if high is None else min(usual[0], high)
        return low, max(usual[1], low) if high is None else high

    def _centers(self, random: np.random.Generator) -> Floats:
        count = self.n_clusters
        if self.layout == "random":
            return random.uniform(0, count, (count, self.n_columns))
        centers, index = np.zeros((count, self.n_columns)), np.arange(count)
        if self.layout == "grid":
            places = np.column_stack(np.divmod(index, math.isqrt(count - 1) + 1))
            centers[:, :2] = places * self.spacing * sum(self._range("radius")) / 2
        else:
            per_cycle = count / self.cycles
            centers[:, 0] = 2 * math.pi * index
            centers[:, 1] = per_cycle * np.sin(2 * math.pi * index / per_cycle)
        return centers


def blobs(
    n_rows: int,
    n_columns: int = 2,
    n_clusters: int = 100,
    *,
    separation: float = 12.0,
    shuffle: bool = True,
    seed: int = 0,
) -> Labelled:
    """Return equal Gaussian blobs with σ = 1 at random places.

    The two closest centres are `separation` apart, plus the width of a blob, 2·√`n_columns`.
    """
    from scipy.spatial import KDTree

    for name, count in (("n_rows", n_rows), ("n_columns", n_columns), ("n_clusters", n_clusters)):
        check_whole(name, count, 1)
    check_number("separation", separation, 0)
    check_whole("seed", seed, 0)
    centers = np.random.default_rng(seed).uniform(-1, 1, (n_clusters, n_columns))
    if n_clusters > 1:
        closest = KDTree(centers).query(centers, 2)[0][:, 1].min()
        centers *= (separation + 2 * math.sqrt(n_columns)) / closest
    sizes = _scaled(np.ones(n_clusters, np.int64), n_rows)
    clusters = Clusters(centers, np.full(n_clusters, math.sqrt(2)), sizes)
    return _gather(clusters, _batches(clusters, "gaussian", shuffle, seed))


def _scaled(sizes: Indices, total: int) -> Indices:
    ends = np.rint(np.cumsum(sizes) / sizes.sum() * total)
    return np.asarray(np.diff(ends, prepend=0), np.int64)


def _batches(clusters: Clusters, shape: Shape, shuffle: bool, seed: int) -> Iterator[Labelled]:
    random = np.random.default_rng([seed, 1])
    size = max(_BATCH_VALUES // clusters.centers.shape[1], 1)
    remaining = clusters.sizes.copy()
    while left := int(remaining.sum()):
        if shuffle:  # every cluster gives the same share of what it has left
            taken = _scaled(remaining, min(size, left))
        else:
            taken = np.diff(np.minimum(np.cumsum(remaining), size), prepend=0)
        remaining -= taken
        labels = np.repeat(np.arange(len(taken), dtype=np.int32), taken)
        if shuffle:
            random.shuffle(labels)
        offsets = _unit_offsets(random, len(labels), clusters.centers.shape[1], shape)
        offsets *= clusters.radii.take(labels)[:, None]
        offsets += clusters.centers.take(labels, axis=0)
        yield Labelled(offsets, labels)


def _unit_offsets(random: np.random.Generator, count: int, columns: int, shape: Shape) -> Floats:
    offsets = random.standard_normal((count, columns))
    if shape == "gaussian":
        return offsets * math.sqrt(0.5)
    lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    offsets *= (random.random(count) ** (1 / columns) / lengths)[:, None]
    return offsets


def _gather(clusters: Clusters, batches: Iterator[Labelled]) -> Labelled:
    total = int(clusters.sizes.sum())
    whole = Labelled(np.empty((total, clusters.centers.shape[1])), np.empty(total, np.int32))
    start = 0
    for rows, labels in batches:
        span = slice(start, start + len(rows))
        whole.rows[span], whole.labels[span], start = rows, labels, span.stop
    return whole
