"""SNN's whole fit beside other libraries' exact neighbour search alone, and how it scales.

python -m benchmarks.snn [--quick] [blobs] [shapes] [large] [predict] [files] [r] [scale] [awkward]
"""

import multiprocessing
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

import covey
from benchmarks.suites import SHARED
from benchmarks.timing import print_header, run_parts, seconds, timed
from covey.core.metrics import embed

K, MIN_SHARED, MIN_DENSITY = 30, 13, 18


def fit_seconds(rows, metric="euclidean"):
    def fit(rows):  # keeps nothing, so that peak memory is that of one fit
        covey.SNN(K, MIN_SHARED, MIN_DENSITY, metric=metric).fit(rows)

    fit(rows[:5000])
    return timed(partial(fit, rows), 3, patience=30)[0]


def blobs(n_rows, columns, n_blobs=100):
    """Return unit Gaussians at random places, in a box that leaves most of them apart."""
    random = np.random.default_rng(0)
    centers = random.uniform(-1, 1, (n_blobs, columns)) * (100 if columns <= 3 else 10)
    return centers[random.integers(n_blobs, size=n_rows)] + random.normal(size=(n_rows, columns))


def peers(points):
    """Return exact searches, each of which builds its index and finds the queries' neighbours."""
    import faiss
    import quitefastmst
    from pykdtree.kdtree import KDTree
    from scipy.spatial import cKDTree
    from sklearn.neighbors import NearestNeighbors

    singles = points.astype(np.float32)

    def scikit_learn(algorithm, data, queries):
        search = NearestNeighbors(n_neighbors=K + 1, algorithm=algorithm, n_jobs=-1)
        return search.fit(data).kneighbors(queries.astype(data.dtype, copy=False))

    def quitefast(queries):
        return quitefastmst.knn_euclid(points, K, None if queries is points else queries)

    searches = {
        "SciPy": lambda queries: cKDTree(points, balanced_tree=False).query(
            queries, K + 1, workers=-1
        ),
        "scikit-learn brute": partial(scikit_learn, "brute", points),
        "scikit-learn tree": partial(scikit_learn, "kd_tree", points),
        "FAISS flat": lambda queries: faiss.knn(queries.astype(np.float32), singles, K + 1),
        "quitefastmst": quitefast,
    }
    if points.shape[1] < 128:
        searches["pykdtree"] = lambda queries: KDTree(points).query(queries, K + 1)
    return searches


def fastest_peer(points):
    """Time in full each peer that a trial on a few queries does not put far behind."""
    searches, few = peers(points), min(len(points) // 20, 500)

    def foreseen(search):
        setup = seconds(lambda: search(points[:1]), 1)
        return setup + max(seconds(lambda: search(points[:few]), 1) - setup, 0) * len(points) / few

    estimates = {name: foreseen(search) for name, search in searches.items()}
    times = {}
    for name in sorted(estimates, key=estimates.get):
        is_tree = not name.endswith(("brute", "flat"))  # a tree's trial is mostly its build
        doubt = 20 if is_tree and points.shape[1] <= 10 else 3
        if estimates[name] < doubt * min(times.values(), default=np.inf):
            times[name] = seconds(partial(searches[name], points), 2)
    return min(times.items(), key=lambda item: item[1])


def race(inputs):
    print("| input | whole fit, s | fastest search alone, s | ratio |\n|---|---|---|---|")
    for name, rows, metric in inputs:
        ours = fit_seconds(rows, metric)
        peer, theirs = fastest_peer(embed(rows, metric))
        print(f"| {name} | {ours:.3g} | {theirs:.3g} ({peer}) | {theirs / ours:.1f} |", flush=True)


def race_on_blobs(share):
    shapes = [(10**6, 2, 100), (10**6, 3, 100), (200_000, 10, 100), (50_000, 64, 100)]
    shapes += [(50_000, 64, 1), (20_000, 768, 100), (20_000, 768, 1)]

    def draw(n_rows, columns, n_blobs):
        rows = blobs(int(n_rows * share), columns, n_blobs)
        kind = f"{n_blobs} blobs" if n_blobs > 1 else "unclustered"
        return f"{len(rows):,} x {columns}, {kind}", rows, "euclidean"

    race(draw(*shape) for shape in shapes)


def race_on_shapes(share):
    shapes = [(n_rows, columns) for n_rows in (1000, 100_000) for columns in (2, 3, 10, 64)]
    for_all = [*shapes, (1000, 768)]
    sizes = sorted({(max(int(n_rows * share), 1000), columns) for n_rows, columns in for_all})
    inputs = ((f"{n:,} x {d}", blobs(n, d, min(n // 100, 100)), "euclidean") for n, d in sizes)
    rows = blobs(int(100_000 * share), 10)
    copies = rows[np.random.default_rng(0).integers(len(rows) // 10, size=len(rows))]
    variants = [
        (f"{len(rows):,} x 10, float32", rows.astype(np.float32), "euclidean"),
        (f"{len(rows):,} x 10, sorted", rows[np.argsort(rows[:, 0])], "euclidean"),
        (f"{len(rows):,} x 10, 90% copies", copies, "euclidean"),
        (f"{len(rows):,} x 10, cosine", rows, "cosine"),
    ]
    race(chain(inputs, variants))


def race_on_many_rows(share):
    n_rows = int(10**7 * share)
    race((f"{n_rows:,} x {d}, 100 blobs", blobs(n_rows, d), "euclidean") for d in (2, 3))


def race_predict(share):
    from scipy.spatial import cKDTree

    print_header("fitted and new rows", "predict, s", "SciPy's nearest point, s", "ratio")
    for n_rows, columns in (10**6, 2), (100_000, 10), (20_000, 64):
        rows, new = np.split(blobs(2 * int(n_rows * share), columns), 2)
        ours = seconds(partial(covey.SNN(K, MIN_SHARED, MIN_DENSITY).fit(rows).predict, new))
        theirs = seconds(partial(cKDTree(rows).query, new, workers=-1))
        print(f"| {len(new):,} x {columns} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |")


def race_on_files(share):
    def read(path):
        frame = pd.read_parquet(path).drop(columns="label", errors="ignore")
        metric = "geo" if path.parent.name == "geo" else "euclidean"
        if metric == "geo":
            frame = frame[["lat", "lon"]]
        rows = np.ascontiguousarray(frame.to_numpy(float)[: max(int(len(frame) * share), 500)])
        return f"{path.stem}, {len(rows):,} x {rows.shape[1]}", rows, metric

    folders = "geo", "clouds", "tables"
    race(read(path) for name in folders for path in sorted((SHARED / name).glob("*.parquet")))


def race_with_r(share):
    rows = blobs(int(200_000 * share), 2)
    script = (
        "library(dbscan); x <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE)); "
        f"cat(system.time(sNNclust(x, {K}, {MIN_SHARED + 1}, {MIN_DENSITY + 1}))[['elapsed']])"
    )
    if not shutil.which("Rscript"):
        print("Skipped: needs R with its dbscan package.")
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        np.savetxt(path, rows, delimiter=",")
        theirs = float(subprocess.check_output(["Rscript", "-e", script, path]))
    ours = fit_seconds(rows)
    print(f"{len(rows):,} x 2: {ours:.3f} s, R's sNNclust {theirs:.1f} s, {theirs / ours:.0f}x")


def time_and_peak(n_rows):
    elapsed = fit_seconds(blobs(n_rows, 2))
    # The process's own peak: `getrusage` would include that of its parent.
    status = Path("/proc/self/status").read_text()
    return elapsed, int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def scale(share):
    print("| rows x 2 | whole fit, s | peak memory of the process, GB |\n|---|---|---|")
    for n_rows in int(10**6 * share), int(10**7 * share):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            elapsed, peak = fresh.submit(time_and_peak, n_rows).result()
        print(f"| {n_rows:,} | {elapsed:.2f} | {peak:.2f} |", flush=True)


def awkward_inputs(n_rows):
    random, rows = np.random.default_rng(1), blobs(n_rows, 2)
    along, rare = random.random((n_rows, 1)), random.random((n_rows, 1)) < 0.01
    return {
        "sorted": rows[np.argsort(rows[:, 0])],
        "90% in one pile": rows * (along < 0.1),
        "rounded": rows.round(1),
        "a line": along * [1, 3],
        "three parallel lines": np.hstack([along, random.integers(3, size=(n_rows, 1))]),
        "20 rows near 1e30": np.vstack([rows, rows[:20] * 1e30]),
        "1% outliers up to 1e140": rows * 10 ** (rare * along * 140),
    }


def awkward(share):
    sizes = int(100_000 * share), int(10**6 * share)
    small, large = map(awkward_inputs, sizes)
    print(f"| input | {sizes[0]:,} rows, s | {sizes[1]:,} rows, s |\n|---|---|---|")
    for name in small:
        print(f"| {name} | {fit_seconds(small[name]):.3f} | {fit_seconds(large[name]):.3f} |")


PARTS = {
    "blobs": race_on_blobs,
    "shapes": race_on_shapes,
    "large": race_on_many_rows,
    "predict": race_predict,
    "files": race_on_files,
    "r": race_with_r,
    "scale": scale,
    "awkward": awkward,
}


if __name__ == "__main__":
    run_parts(__doc__, PARTS, 0.02)
