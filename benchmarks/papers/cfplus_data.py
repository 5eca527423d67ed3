"""The sizes at which the CF+ experiments run, and their generated inputs."""

from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.papers.contest import FOUR_REDUCERS, METHODS, tune_threshold
from benchmarks.papers.engines import splits_of_file
from covey.datasets import Pattern

MILLION = 10**6
_TUNING_ROWS = 500  # for each cluster


@dataclass(frozen=True)
class Scale:
    """The defaults are the paper's, except where a comment says otherwise."""

    seeds: int = 5
    n_clusters: int = 100
    cluster_size: int = 40_000
    small_cluster_size: int = 4_000  # a tenth, for the experiments with many runs
    rows: tuple = tuple(count * MILLION for count in (1, 2, 4, 8, 20))  # the paper starts at 4M
    clusters: tuple = (100, 200, 400, 800, 1600)
    columns: tuple = (2, 4, 6, 8, 10)
    patience: float = 1.0  # seconds of a run, beyond which a baseline sits out the larger sizes
    on_spark: tuple = (*METHODS, *FOUR_REDUCERS)
    large_clusters: tuple = (800, 1600, 3200)
    executors: tuple = (1, 2)  # the paper has 1 to 11
    master: str = "local-cluster[{},1,1024]"
    sampled_clusters: int = 400
    sample_sizes: tuple = (100, 200, 400, 800, 1600, 3200, 6400)
    tables: tuple = ("shuttle", "letter", "texture", "optdigits")  # stand-ins
    table_rows: int | None = None

    def pattern(self, layout, n_clusters=None, *, small=False, **others):
        n_clusters = n_clusters or self.n_clusters
        n_rows = n_clusters * (self.small_cluster_size if small else self.cluster_size)
        return Pattern(layout, **{"n_clusters": n_clusters, "n_rows": n_rows, **others})


FULL = Scale()
QUICK = Scale(
    seeds=1,
    n_clusters=16,
    cluster_size=600,
    small_cluster_size=300,
    rows=(5_000, 10_000),
    clusters=(9, 16),
    columns=(2, 4),
    on_spark=("CF+ERC", "BIRCH-MRK"),
    large_clusters=(16, 36),
    executors=(2,),
    master="local[{}]",
    sampled_clusters=36,
    sample_sizes=(100, 200),
    tables=("texture",),
    table_rows=1_000,
)


def threshold_for(pattern):
    """Return the threshold tuned on a smaller set with the same clusters."""
    return _tuned(replace(pattern, n_rows=_TUNING_ROWS * pattern.n_clusters))


@cache
def _tuned(pattern):
    # A finer threshold would part clusters at gaps that more rows fill.
    return tune_threshold(*pattern.generate(), step=2**0.5, most_share=0.05)


@contextmanager
def on_disk(pattern):
    """Stream a pattern to a file, and yield a function from an engine to the file's splits."""
    with TemporaryDirectory(prefix="covey-papers-") as folder:
        path = Path(folder, "rows")
        with path.open("wb") as file:
            for rows, _ in pattern.batches():
                rows.tofile(file)
        yield partial(splits_of_file, path=path, n_rows=pattern.n_rows, n_columns=pattern.n_columns)
