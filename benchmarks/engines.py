"""The distributed jobs: beside MLlib, at scale, on more executors, and what they exchange.

python -m benchmarks.engines [--quick] [PART ...]

With no part it runs mllib. `wide` takes about 20 minutes and 70 GB of disk.
"""

import argparse
import multiprocessing
import os
import tempfile
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.embeddings import METHODS, embeddings
from benchmarks.suites import SHARED
from covey.cfplus.job import fit as cfplus_job
from covey.cfplus.params import CFPlusParams
from covey.datasets import Pattern, blobs
from covey.engines.local import LocalEngine
from covey.engines.plan import Plan
from covey.hierarchy.constants import usual_neighbors
from covey.neighbors.cells import OVERLAP
from covey.scores import adjusted_rand_index
from covey.snn.job import fit as snn_job
from covey.snn.params import SNNParams

XY = ["x", "y"]
CLUSTER_ROWS = 40_000  # as in the CF+ paper
SNN_VALUES = {"n_neighbors": 30, "min_shared": 13, "min_density": 18}
TARGETS = {"CFPlus": 8, "SNN": 2}  # times as fast as MLlib's KMeans
SNN_COSTS = [  # rows, columns, cells, and whether the cluster tree is grown
    (1_000_000, 2, 4, False),
    (2_000_000, 2, 16, False),
    (2_000_000, 2, 16, True),
    (10_000, 64, 4, False),
]


def grid_file(folder, n_rows):
    """Write the paper's grid of discs, with as many clusters as the rows fill."""
    path = Path(folder, f"grid_{n_rows}.parquet")
    if not path.exists():
        pattern = Pattern("grid", n_clusters=max(n_rows // CLUSTER_ROWS, 1), n_rows=n_rows)
        schema = pa.schema([(name, pa.float64()) for name in XY])
        with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
            for rows, _ in pattern.batches():
                writer.write_table(pa.table(list(rows.T), schema=schema), 500_000)
    return str(path)


def gaussian_file(folder, n_rows):
    """Write 100 unit Gaussians at random places within ±100, some of which overlap."""
    random, path = np.random.default_rng(0), Path(folder, f"gaussians_{n_rows}.parquet")
    rows = random.uniform(-100, 100, (100, 2))[random.integers(100, size=n_rows)]
    rows += random.normal(size=rows.shape)
    pq.write_table(pa.table(list(rows.T), XY), path, 500_000, use_dictionary=False)
    return str(path)


@contextmanager
def spark_session(master):
    """Start Spark with heaps of 2 GB. Workers write their logs in its home, so that is a copy."""
    import pyspark

    from covey.engines.spark.session import start_session

    warnings.filterwarnings("ignore", "PySpark does not yet fully support")
    with tempfile.TemporaryDirectory() as home:
        for name in ("bin", "jars", "python"):
            Path(home, name).symlink_to(Path(pyspark.__file__).parent / name)
        os.environ["SPARK_HOME"] = home
        session = start_session(
            master, {"spark.driver.memory": "2g", "spark.executor.memory": "2g"}
        )
        try:
            yield session
        finally:
            session.stop()


def estimator(name):
    from pyspark.ml import Pipeline
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import VectorAssembler

    from covey.spark import SNN, CFPlus

    if name == "KMeans":
        assembler = VectorAssembler(inputCols=XY, outputCol="features")
        return Pipeline(stages=[assembler, KMeans(k=100, maxIter=10, tol=0.0, seed=0)])
    return {
        "CFPlus": CFPlus(threshold=1.0, featuresCols=XY),
        "CFPlus, automatic": CFPlus(featuresCols=XY),
        "SNN": SNN(nNeighbors=30, minShared=13, minDensity=18, featuresCols=XY),
        "SNN, automatic": SNN(featuresCols=XY),
    }[name]


def fit_and_transform(spark, name, path):
    """Return the seconds from the Parquet file to every labelled row, and the model."""
    start = time.perf_counter()
    frame = spark.read.parquet(path)
    model = estimator(name).fit(frame)
    model.transform(frame).select(*XY, "prediction").write.format("noop").mode("append").save()
    seconds = time.perf_counter() - start
    spark.catalog.clearCache()
    return seconds, model


def apart(function, *arguments):
    """Call a function in a new process, which gets a JVM of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def largest_resident(process):
    """Return the most bytes that a process has ever had in memory."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


@contextmanager
def memory_peaks():
    """Watch the driver's Python, and the largest Python worker, which may end at any time."""
    peaks, done = {"driver": 0, "worker": 0}, threading.Event()

    def watch():
        peaks["driver"] = largest_resident(psutil.Process())
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, OSError, IndexError):
                if "pyspark.daemon" in process.cmdline():
                    peaks["worker"] = max(peaks["worker"], largest_resident(process))

    def keep_watching():
        while not done.wait(1):
            watch()

    threading.Thread(target=keep_watching, daemon=True).start()
    try:
        yield peaks
    finally:
        done.set()
        watch()


def gigabytes(peaks):
    return ", ".join(f"{name} {size / 1e9:.2f} GB" for name, size in peaks.items())


def cpu_seconds():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in family)


def beside_mllib(folder, scale, names=("KMeans", *TARGETS, "CFPlus, automatic", "SNN, automatic")):
    """Time warm runs. On a busy machine only the CPU time, of all processes, means anything."""
    paths = {"discs": grid_file, "Gaussians": gaussian_file}
    paths = {title: write(folder, 4_000_000 // scale) for title, write in paths.items()}
    baselines = {}
    with spark_session("local[2]") as spark:

        def timed(name, path):
            start = cpu_seconds()
            return *fit_and_transform(spark, name, path), cpu_seconds() - start

        for name in names:
            if "automatic" not in name:
                timed(name, paths["discs"])
            for title, path in paths.items():
                runs = (timed(name, path) for _ in range(3 if "CFPlus" in name else 1))
                seconds, model, cpu = min(runs, key=lambda run: run[0])
                slow, slow_cpu = baselines.setdefault(title, (seconds, cpu))
                if name == "KMeans":
                    note = f"{model.stages[-1].summary.numIter} iterations"
                else:
                    note = f"target {TARGETS[name.split(',')[0]]}x, {model.numClusters} clusters"
                times = f"{seconds:5.1f} s {slow / seconds:4.1f}x"
                cpu_times = f"CPU {cpu:5.1f} s {slow_cpu / cpu:4.1f}x"
                print(f"{title:9} {name:17} {times}  {cpu_times}  {note}", flush=True)


def embeddings_file(folder, n_rows):
    rows, truth = embeddings(n_rows)
    offsets = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
    table = pa.table({"features": pa.ListArray.from_arrays(offsets, rows.ravel()), "truth": truth})
    path = Path(folder, f"embeddings_{n_rows}.parquet")
    pq.write_table(table, path, 8192, use_dictionary=False, compression="none")
    return str(path)


def score_in_memory(name, n_rows):
    rows, truth = embeddings(n_rows)
    return adjusted_rand_index(truth, METHODS[name](rows), noise="alone")


def score_on_spark(name, path):
    """Return the score and the peaks of memory, which need a process of their own."""
    import covey.spark

    with spark_session("local[2]") as spark:
        with memory_peaks() as peaks:
            frame = spark.read.parquet(path)
            model = getattr(covey.spark, name)(metric="cosine").fit(frame)
            counts = model.transform(frame).groupBy("truth", "prediction").count().collect()
        pairs, copies = np.hsplit(np.array(counts), [2])
        return adjusted_rand_index(*pairs.repeat(copies[:, 0], axis=0).T, noise="alone"), peaks


def wide(folder, scale):
    path = apart(embeddings_file, folder, 2_000_000 // scale)
    for name in TARGETS:
        expected = apart(score_in_memory, name, 300_000 // scale)
        score, peaks = apart(score_on_spark, name, path)
        print(f"{name:6} ARI {score:.3f}, in memory {expected:.3f}, {gigabytes(peaks)}", flush=True)


def executors():
    """Return each executor's JVM, followed by its Python workers."""
    return [
        [process, *process.children(recursive=True)]
        for process in psutil.Process().children(recursive=True)
        if "CoarseGrainedExecutorBackend" in " ".join(process.cmdline())
    ]


def pin_executors():
    """Hold each executor to a core, or a lone one runs its JVM and its Python on two."""
    for core, family in zip(sorted(os.sched_getaffinity(0)), executors(), strict=False):
        for thread in (thread for process in family for thread in process.threads()):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, {core})


def on_executors(folder, sizes, count, pinned):
    """Return the seconds of each method on `count` executors of one task each."""
    results = {}
    with spark_session(f"local-cluster[{count},1,4096]") as spark:
        for name, n_rows in sizes.items():
            path = grid_file(folder, n_rows)
            fit_and_transform(spark, name, grid_file(folder, min(n_rows, 2_000_000)))
            if pinned:
                pin_executors()
            with memory_peaks() as peaks:
                results[name], model = fit_and_transform(spark, name, path)
            print(
                f"{name:6} {n_rows:>11,} rows, {model.numClusters:>5} clusters, {count} executors: "
                f"{results[name]:6.1f} s, {gigabytes(peaks)}, {traffic(model.costs)}",
                flush=True,
            )
    return results


def large(folder, scale):
    sizes = {"CFPlus": 128_000_000 // scale, "SNN": 20_000_000 // scale}
    apart(on_executors, folder, sizes, 2, False)


def speed_up(folder, scale):
    sizes = {"CFPlus": 32_000_000 // scale, "SNN": 6_000_000 // scale}
    two, one = (apart(on_executors, folder, sizes, count, True) for count in (2, 1))
    for name in sizes:
        print(f"{name:6} two executors are {one[name] / two[name]:.2f}x as fast as one")


def splits_of(rows, engine, count=8):
    return engine.read([partial(list, [part]) for part in np.array_split(rows, count)])


def traffic(costs):
    return megabytes(sum(cost.exchanged for cost in costs), sum(cost.collected for cost in costs))


def megabytes(exchanged, collected):
    return f"exchanged {exchanged / 1e6:,.1f} MB, collected {collected / 1e6:,.1f} MB"


def other_engines(folder, scale):
    """Time the same fits, from Parquet, on the local engine and on two Dask processes."""
    from covey.engines import dask

    path = grid_file(folder, 4_000_000 // scale)
    groups = np.array_split(np.arange(pq.ParquetFile(path).num_row_groups), 2)
    readers = [partial(read_groups, path, part.tolist()) for part in groups]
    jobs = [
        ("CFPlus", cfplus_job, CFPlusParams(threshold=1.0)),
        ("SNN", snn_job, SNNParams(**SNN_VALUES)),
    ]
    for title, context in [("local", nullcontext(LocalEngine())), ("Dask", dask.connect(None, 2))]:
        with context as engine:
            for name, job, params in jobs:
                fits = (job.cluster(engine.read(readers), params, Plan()) for _ in range(3))
                seconds = min(sum(cost.seconds for cost in fit.costs) for fit in fits)
                print(f"{name:6} on {title:5} {seconds:6.2f} s", flush=True)


def read_groups(path, groups):
    for group in groups:
        yield np.column_stack(pq.ParquetFile(path).read_row_group(group).columns)


def cfplus_model(dimensions, entries, splits):
    """Return the bytes exchanged, and the most collected, given the entries of all summaries."""
    exchanged = entries * (8 * dimensions + 16)
    return exchanged, exchanged + splits * 400_000


def snn_model(n_points, dimensions, cells, splits, tree):
    """Return the bytes exchanged and collected, for even points in 2 or many dimensions."""
    k = usual_neighbors(n_points) if tree else SNN_VALUES["n_neighbors"]
    samples = splits * (min(8 * dimensions * 16_384, 1 << 20) + 8 * 16_384)
    if dimensions == 2:
        rim = 4 * (cells**0.5 - 1) * (n_points * k / np.pi) ** 0.5
        return n_points * (24 * dimensions + 3) + 46 * k * rim, samples + tree * 19 * n_points
    return n_points * (cells * (32 * dimensions + 16 * k) + 8 * dimensions), samples


def wide_model(n_points, dimensions, splits, k=20):
    """Return the most bytes exchanged, and those collected, for float32 points."""
    sample = 4 * dimensions * max(n_points // 16, 8192) + splits * 8 * 512 * dimensions
    return n_points * (4 * dimensions + 24) * (3 + 2 * OVERLAP), sample + n_points * (12 * k + 140)


class DriverOnly(LocalEngine):
    """Keeps the tasks, which run in this process, out of the peak that tracemalloc reports."""

    def exchange(self, *arguments):
        mail = super().exchange(*arguments)
        tracemalloc.reset_peak()
        return mail


def costs(_, scale):
    """Print the measured bytes beside the cost model's, and carry that on to a billion rows."""
    for n_rows, columns in [(1_000_000, 2), (200_000, 5)]:
        rows = blobs(n_rows // scale, columns, 100)[0]
        params = CFPlusParams(threshold=0.1 if columns == 2 else 3.0)
        fit = cfplus_job.cluster(splits_of(rows, LocalEngine()), params, Plan(4))
        entries, size = fit.costs[1].exchanged // (8 * columns + 16), fit.model.entries.size
        print(f"CFPlus {rows.shape}, {entries:,} entries, {size:,} microclusters")
        print(f"  measured: {traffic(fit.costs)}")
        print(f"  model:    {megabytes(*cfplus_model(columns, entries, 8))}")
    for n_rows, columns, cells, tree in SNN_COSTS:
        rows = np.random.default_rng(0).random((n_rows // scale, columns))
        params = SNNParams() if tree else SNNParams(**SNN_VALUES)
        tracemalloc.start()
        fit = snn_job.cluster(splits_of(rows, DriverOnly(spill_bytes=1)), params, Plan(cells))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"SNN {rows.shape}, {cells} cells, tree {tree}")
        print(f"  measured: {traffic(fit.costs)}; the driver's merge held {peak / 1e6:,.1f} MB")
        print(f"  model:    {megabytes(*snn_model(*rows.shape, cells, 8, tree))}")
    rows = embeddings(30_000 // scale)[0]
    params = SNNParams(metric="cosine", search="approximate")
    fit = snn_job.cluster(splits_of(rows, LocalEngine()), params, Plan(8))
    print(f"SNN {rows.shape}, 8 tasks, approximate")
    print(f"  measured: {traffic(fit.costs)}")
    print(f"  model:    {megabytes(*wide_model(*rows.shape, 8))}")
    print("A billion rows of 2 columns in 128 splits, by the model")
    print(f"  CFPlus, 800,000 entries each: {megabytes(*cfplus_model(2, 128 * 800_000, 128))}")
    for tree in (False, True):
        print(f"  SNN, tree {tree}: {megabytes(*snn_model(1e9, 2, 1000, 128, tree))}")


def balance(*_):
    """Print the largest task over the mean, in bytes received, on the Uber file."""
    path = SHARED / "geo" / "uber_nyc_2014_04_to_06.parquet"
    if not path.exists():
        print(f"{path} is missing")
        return
    splits = splits_of(pd.read_parquet(path)[["lat", "lon"]].to_numpy(), LocalEngine())
    for tasks in (4, 16, 64):
        fits = {
            "CFPlus": cfplus_job.cluster(splits, CFPlusParams(50, metric="geo"), Plan(tasks)),
            "SNN": snn_job.cluster(splits, SNNParams(**SNN_VALUES, metric="geo"), Plan(tasks)),
        }
        for name, fit in fits.items():
            rounds = (f"{cost.name} {cost.imbalance:.2f}" for cost in fit.costs if cost.exchanged)
            print(f"{name:6} {tasks:2} tasks: {', '.join(rounds)}", flush=True)


PARTS = {
    "mllib": partial(apart, beside_mllib),
    "engines": other_engines,
    "costs": costs,
    "balance": balance,
    "wide": wide,
    "large": large,
    "executors": speed_up,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--quick", action="store_true", help="a hundredth of the rows")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")
    usual = ["engines", "costs"] if options.quick else ["mllib"]
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts or usual:
            print(f"\n{name}", flush=True)
            PARTS[name](folder, 100 if options.quick else 1)


if __name__ == "__main__":
    main()
