"""CFPlus beside its peers, job by job, with the quality of both.

python -m benchmarks.cfplus [--quick] [headline] [automatic] [too_small] [shapes] [jobs] [scale]
"""

import tracemalloc
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from betula_cluster import Betula
from dbscan import DBSCAN
from fast_hdbscan import HDBSCAN
from sklearn.cluster import Birch

from benchmarks.suites import SHARED
from benchmarks.timing import print_header, print_row, run_parts, seconds, timed
from covey import CFPlus
from covey.core.metrics import EARTH_RADIUS
from covey.datasets import Pattern
from covey.scores import adjusted_rand_index

BLOBS = 100


class Data(NamedTuple):
    name: str
    rows: np.ndarray
    truth: np.ndarray | None
    threshold: float

    def changed(self, name, rows=None, threshold=None, order=slice(None)):
        rows = self.rows[order] if rows is None else rows
        return Data(f"{self.name}, {name}", rows, self.truth[order], threshold or self.threshold)


def blobs(n_rows, columns):
    """Return Gaussians with σ = 1 at random places, and a threshold that suits them."""
    random = np.random.default_rng(columns)
    count = min(BLOBS, max(n_rows // 100, 1))
    centers = random.uniform(-1, 1, (count, columns)) * {2: 300, 3: 100}.get(columns, 10)
    truth = random.integers(count, size=n_rows)
    rows = random.standard_normal((n_rows, columns))
    for start in range(0, n_rows, 100_000):
        rows[start : start + 100_000] += centers[truth[start : start + 100_000]]
    threshold = 1.0 if columns <= 3 else 1.4 * columns**0.5
    return Data(f"{n_rows:,} x {columns}", rows, truth, threshold)


def betula(data, **options):
    count = BLOBS if data.truth is None else int(data.truth.max()) + 1
    return Betula(count, "spherical", "kmeans", threshold=data.threshold**2, **options)


def peers(data, rows=None):
    """Return each peer's `fit_predict`, leaving out those that would take minutes."""
    rows = data.rows if rows is None else rows
    found = {"betula-cluster": lambda: betula(data).fit_predict(rows)}
    if rows.shape[1] <= 3 or (len(rows) <= 1000 and rows.shape[1] <= 10):
        found["dbscan"] = lambda: DBSCAN(rows.astype(float, copy=False), data.threshold, 5)[0]
    if len(rows) <= 1000:
        found["Birch"] = lambda: Birch(threshold=data.threshold, n_clusters=None).fit_predict(rows)
    return found


def race(job, data, ours, theirs):
    """Time covey and each peer, and print the row of the fastest."""
    repeats = 3 if data.rows.size > 10**6 else 15
    if len(data.rows) <= 1000:  # these come first, so kernels are compiled before they are timed
        for run in (ours, *theirs.values()):
            run()
    if len(data.rows) <= 100_000:  # some kernels serve only larger inputs
        ours()
    time, labels = timed(ours, repeats + 2)
    results = {name: timed(run, repeats, patience=1) for name, run in theirs.items()}
    peer, (peer_time, peer_labels) = min(results.items(), key=lambda item: item[1][0])
    scores = [
        "" if data.truth is None else f"{adjusted_rand_index(data.truth, each, noise='alone'):.3f}"
        for each in (labels, peer_labels)
    ]
    times = f"{time:.3g}", f"{peer_time:.3g} ({peer})", f"{peer_time / time:.2g}"
    print_row(job, data.name, *times, *scores)


def start_table():
    print_header("job", "input", "covey, s", "fastest peer, s", "ratio", "ARI", "peer's ARI")


def race_fit(data):
    race("fit", data, lambda: CFPlus(data.threshold).fit_predict(data.rows), peers(data))


def race_geo(data):
    """The peers get metres on a flat map, and are not charged for the projection."""
    stretch = np.radians([1, np.cos(np.radians(np.median(data.rows[:, 0])))]) * EARTH_RADIUS
    ours = partial(CFPlus(data.threshold, metric="geo").fit_predict, data.rows)
    race("fit, geo", data, ours, peers(data, data.rows * stretch))


def headline(share):
    start_table()
    rows, truth = Pattern("grid", n_rows=int(4_000_000 * share)).generate()
    race_fit(Data(f"the paper's grid, {len(rows):,} x 2", rows, truth, 1.0))
    for path in (SHARED / "geo").glob("uber*"):
        rows = pd.read_parquet(path, columns=["lat", "lon"]).to_numpy()
        rows = np.ascontiguousarray(rows[: int(len(rows) * share)])
        race_geo(Data(f"Uber pickups, {len(rows):,}, 50 m", rows, None, 50.0))
    race_fit(blobs(int(1_000_000 * share), 10))
    race_fit(blobs(int(200_000 * share), 64))


def automatic(share):
    start_table()
    shapes = [(1_000_000, columns) for columns in (2, 3, 5, 10)] + [(200_000, 64), (100_000, 768)]
    for n_rows, columns in [(100_000, 2), (100_000, 10), *shapes]:
        data = blobs(int(n_rows * share), columns)
        theirs = {"betula-cluster": peers(data)["betula-cluster"]}
        race("fit, automatic", data, partial(CFPlus().fit_predict, data.rows), theirs)


def too_small(share):
    """Beside DBSCAN alone, as betula-cluster would raise such a threshold."""
    start_table()
    for n_rows, columns in (
        (100_000, 2),
        (1_000_000, 2),
        (1_000_000, 3),
        (100_000, 10),
    ):
        data = blobs(int(n_rows * share), columns)
        data = data.changed("threshold / 100", threshold=data.threshold / 100)
        theirs = {"dbscan": lambda data=data: DBSCAN(data.rows, data.threshold, 5)[0]}
        race("fit", data, partial(CFPlus(data.threshold).fit_predict, data.rows), theirs)


def sizes(share):
    return sorted({max(int(n_rows * share), 1000) for n_rows in (1000, 100_000, 10_000_000)})


def shapes(share):
    start_table()
    for n_rows in sizes(share):
        for columns in (2, 3, 10, 64, 768):
            if n_rows * columns <= 640_000_000 * share or n_rows == 1000:
                race_fit(blobs(n_rows, columns))


def stream(model, rows, size):
    for start in range(0, len(rows), size):
        model.partial_fit(rows[start : start + size])
    if isinstance(model, Betula):
        model.partial_fit()  # clusters what it has seen
    return model.predict(rows)


def race_jobs(data):
    rows, threshold, random = data.rows, data.threshold, np.random.default_rng(0)
    race_fit(data.changed("float32", rows.astype(np.float32)))
    race_fit(data.changed("sorted", order=np.argsort(rows[:, 0])))
    race_fit(data.changed("90% copies", order=random.integers(len(rows) // 10, size=len(rows))))
    race_fit(data.changed("threshold x 1000", threshold=threshold * 1000))
    if rows.size <= 20_000_000:
        race_fit(data.changed("threshold / 100", threshold=threshold / 100))
    weights = random.uniform(0.5, 2, len(rows))
    race(
        "fit, weights",
        data,
        lambda: CFPlus(threshold).fit(rows, None, weights).labels_,
        peers(data),
    )
    counted = CFPlus(threshold, n_clusters=int(data.truth.max()) + 1)
    race("fit, n_clusters", data, partial(counted.fit_predict, rows), peers(data))
    if rows.size <= 1_000_000 and rows.shape[1] <= 30:  # beyond that the peer is approximate
        theirs = {"fast_hdbscan": lambda: HDBSCAN().fit_predict(rows)}
        race("fit, automatic", data, lambda: CFPlus().fit_predict(rows), theirs)
    if rows.shape[1] == 2:
        race_geo(data.changed("in degrees", rows / 1000 + [45, 9], 100.0))
    else:
        length = np.linalg.norm(rows[:1000], axis=1).mean()
        unit = data._replace(threshold=threshold / length)
        ours = partial(CFPlus(unit.threshold**2 / 2, metric="cosine").fit_predict, rows)
        theirs = {"betula-cluster": lambda: betula(unit, normalize=True).fit_predict(rows)}
        race("fit, cosine", data, ours, theirs)
    fitted = CFPlus(threshold).fit(rows), betula(data).fit(rows)
    ours, theirs = (partial(model.predict, rows) for model in fitted)
    race("predict", data, ours, {"betula-cluster": theirs})
    for size in {max(len(rows) // 10_000, 100), len(rows) // 10}:
        ours = lambda size=size: stream(CFPlus(threshold), rows, size)  # noqa: E731
        theirs = {"betula-cluster": lambda size=size: stream(betula(data), rows, size)}
        race(f"partial_fit by {size:,}, predict", data, ours, theirs)


def jobs(share):
    start_table()
    for n_rows in sizes(share):
        for columns in (2, 10, 64)[: 3 if n_rows <= 100_000 else 2]:
            race_jobs(blobs(n_rows, columns))


def peak_megabytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def scale(share):
    print_header("columns", "rows", "given, s", "automatic, s", "MB reserved beyond the labels")
    for columns in (2, 3, 10, 64):
        for n_rows in np.array([1, 10]) * int((1_000_000 if columns < 64 else 200_000) * share):
            rows = blobs(n_rows, columns).rows.astype(np.float32)
            automatic, model = timed(partial(CFPlus().fit, rows))
            fit = partial(CFPlus(model.threshold_).fit, rows)
            extra = peak_megabytes(fit) - model.labels_.nbytes / 1e6
            print_row(
                columns, f"{n_rows:,}", f"{seconds(fit):.3g}", f"{automatic:.3g}", round(extra)
            )


if __name__ == "__main__":
    run_parts(
        __doc__,
        {part.__name__: part for part in (headline, automatic, too_small, shapes, jobs, scale)},
        0.002,
    )
