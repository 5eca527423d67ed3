"""Both methods on many embeddings: speed and score beside EVoC, growth, memory and recall.

python -m benchmarks.embeddings [--quick] [speed] [growth] [recall]

EVoC is timed if it is installed.
"""

import time
import tracemalloc
from importlib.util import find_spec

import numpy as np
import pandas as pd

import covey
from benchmarks.suites import SHARED
from benchmarks.timing import print_header, print_row, run_parts
from covey.neighbors.search import search
from covey.neighbors.tree import build_tree
from covey.scores import adjusted_rand_index

TEXTS = sorted((SHARED / "text").glob("*.parquet"))
METHODS = {
    "CFPlus": lambda rows: covey.CFPlus(metric="cosine").fit_predict(rows),
    "SNN": lambda rows: covey.SNN(metric="cosine").fit_predict(rows),
}


def embeddings(path, n_rows):
    """Return float32 unit vectors like those of a file, and their labels.

    A row mixes a real embedding, whose label it keeps, with two of its ten neighbours. It gets
    noise from four residuals: real rows less the mean of their neighbours.
    """
    frame, random = pd.read_parquet(path), np.random.default_rng(0)
    labels, real = frame.pop("label").to_numpy(), frame.to_numpy(np.float32)
    near = covey.neighbor_graph(real, 10, metric="cosine").indices
    residuals = real - real[near].mean(axis=1)
    rows, sources = (
        np.empty((n_rows, real.shape[1]), np.float32),
        random.integers(len(real), size=n_rows),
    )
    for start in range(0, n_rows, 4096):
        own = sources[start : start + 4096, None]
        mixed = np.hstack([own, near[own, random.integers(10, size=(len(own), 2))]])
        block = np.einsum("ij,ijk->ik", random.dirichlet([2, 1, 1], len(own)), real[mixed])
        noise = residuals[random.integers(len(real), size=(len(own), 4))]
        block += np.einsum("ij,ijk->ik", random.choice([-0.4, 0.4], (len(own), 4)), noise)
        rows[start : start + 4096] = block / np.linalg.norm(block, axis=1, keepdims=True)
    return rows, labels[sources]


def measure(method, rows):
    """Return the labels of a warm run, its seconds, and its seconds of CPU time."""
    method(rows[:25_000].copy())
    wall, cpu = time.perf_counter(), time.process_time()
    return method(rows), time.perf_counter() - wall, time.process_time() - cpu


def speed(share):
    methods = dict(METHODS)
    if find_spec("evoc"):
        from evoc import EVoC

        methods["EVoC"] = lambda rows: EVoC().fit_predict(rows)
    print_header("rows like", "method", "seconds", "CPU seconds", "clusters", "ARI")
    for path in TEXTS if share == 1 else TEXTS[:1]:
        rows, truth = embeddings(path, int(300_000 * share))
        for name, method in methods.items():
            labels, wall, cpu = measure(method, rows)
            score = adjusted_rand_index(truth, labels)
            print_row(
                path.stem, name, f"{wall:.1f}", f"{cpu:.1f}", labels.max() + 1, f"{score:.3f}"
            )


def growth(share):
    print_header("rows", "method", "seconds", "CPU seconds", "ARI", "added memory / input")
    for n_rows in 100_000, 1_000_000:
        rows, truth = embeddings(SHARED / "text/clinc150.parquet", int(n_rows * share))
        for name, method in METHODS.items():
            labels, wall, cpu = measure(method, rows)
            tracemalloc.start()
            method(rows)
            peak = tracemalloc.get_traced_memory()[1] / rows.nbytes
            tracemalloc.stop()
            figures = f"{wall:.1f}", f"{cpu:.1f}", f"{adjusted_rand_index(truth, labels):.3f}"
            print_row(f"{len(rows):,}", name, *figures, f"{peak:.2f}")


def recall(share):
    print_header("rows like", "share of the 20 nearest that the approximate search finds")
    for path in TEXTS if share == 1 else TEXTS[:1]:
        rows, _ = embeddings(path, int(300_000 * share))
        found = covey.neighbor_graph(rows, 20, search="approximate").indices[:500]
        tree = build_tree(rows)
        exact = tree.order[search(tree, rows[:500], 21).indices[:, 1:]]
        print_row(path.stem, f"{(found[:, :, None] == exact[:, None]).any(axis=2).mean():.3f}")


if __name__ == "__main__":
    run_parts(__doc__, {"speed": speed, "growth": growth, "recall": recall}, 0.01)
