"""Both methods on wide data: speed and score beside peers, growth, memory and recall.

python -m benchmarks.embeddings [--quick] [speed] [growth] [recall] [strangers]
"""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
from evoc import EVoC
from sklearn.metrics import roc_auc_score

import covey
from benchmarks.suites import SHARED, peer_scores
from benchmarks.timing import print_header, print_row, run_parts
from covey.neighbors.search import search
from covey.neighbors.tree import build_tree
from covey.scores import adjusted_rand_index

METHODS = {
    "CFPlus": lambda rows: covey.CFPlus(metric="cosine").fit_predict(rows),
    "SNN": lambda rows: covey.SNN(metric="cosine").fit_predict(rows),
}


class Run(NamedTuple):
    seconds: float
    memory: float  # the most that is added, over the input's size
    clusters: int
    score: float


def real_texts(name="clinc150"):
    """Return real embeddings, and their topics: -1 for CLINC's requests that are out of scope."""
    frame = pd.read_parquet(SHARED / "text" / f"{name}.parquet")
    labels = frame.pop("label").to_numpy()
    return frame.to_numpy(np.float32), labels


@lru_cache(2)
def embeddings(n_rows, name="clinc150"):
    """Return float32 unit vectors like those of a text set, and their labels.

    A row mixes a real embedding, whose label it keeps, with two of its ten neighbours. It gets
    noise from four residuals: real rows less the mean of their neighbours.
    """
    (real, labels), random = real_texts(name), np.random.default_rng(0)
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


def measure(method, rows, truth):
    method(rows[:21_000].copy())
    process = psutil.Process()
    start, before = time.perf_counter(), process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        run, peak = pool.submit(method, rows), before
        while wait([run], 0.02).not_done:
            peak = max(peak, process.memory_info().rss)
    seconds, labels = time.perf_counter() - start, run.result()
    score = adjusted_rand_index(truth, labels, noise="alone")
    return Run(seconds, (peak - before) / rows.nbytes, labels.max() + 1, score)


def speed(share):
    methods = METHODS | {"EVoC": lambda rows: EVoC().fit_predict(rows)}
    print_header("made from", "method", "seconds", "speed / EVoC's", "clusters", "ARI")
    for text in peer_scores().loc["text"].index[: max(round(5 * share), 1)]:
        data = embeddings(int(300_000 * share), text)
        results = {name: measure(method, *data) for name, method in methods.items()}
        for name, run in results.items():
            times = f"{run.seconds:.1f}", f"{results['EVoC'].seconds / run.seconds:.1f}"
            print_row(text, name, *times, run.clusters, f"{run.score:.3f}")


def growth(share):
    print_header("method", "rows", "seconds", "growth", "ARI", "added memory / input")
    for name, method in METHODS.items():
        sizes = int(100_000 * share), int(1_000_000 * share)
        results = [measure(method, *embeddings(size)) for size in sizes]
        for size, run in zip(sizes, results, strict=True):
            times = f"{run.seconds:.1f}", f"{run.seconds / results[0].seconds:.1f}"
            print_row(name, f"{size:,}", *times, f"{run.score:.3f}", f"{run.memory:.2f}")


def recall(share):
    print_header("input", "share of the 20 nearest that the approximate search finds")
    for rows, _ in real_texts(), embeddings(int(300_000 * share)):
        some = np.arange(0, len(rows), len(rows) // 500)
        found = covey.neighbor_graph(rows, 20, search="approximate").indices[some]
        tree = build_tree(rows)
        exact = tree.order[search(tree, rows[some], 21).indices[:, 1:]]
        share_found = (found[:, :, None] == exact[:, None]).any(axis=2).mean()
        print_row(f"{len(rows):,} x {rows.shape[1]}", f"{share_found:.3f}")


def strangers(_):
    print_header("method", "AUC of score_samples, for CLINC's rows in scope against the rest")
    rows, truth = real_texts()
    for kind in covey.CFPlus, covey.SNN:
        scores = kind(metric="cosine").fit(rows).score_samples(rows)
        print_row(kind.__name__, f"{roc_auc_score(truth >= 0, scores):.3f}")


if __name__ == "__main__":
    parts = speed, growth, recall, strangers
    run_parts(__doc__, {part.__name__: part for part in parts}, 0.01)
