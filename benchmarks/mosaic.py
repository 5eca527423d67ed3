"""A microscopy mosaic of 15,680 small clusters in a background, beside DBSCAN and HDBSCAN.

python -m benchmarks.mosaic [--quick]
"""

from functools import partial

import numpy as np
import pandas as pd
from dbscan import DBSCAN
from fast_hdbscan import HDBSCAN

from benchmarks.suites import SHARED
from benchmarks.timing import print_header, print_row, run_parts, timed
from covey import SNN, CFPlus
from covey.scores import adjusted_rand_index

RADIUS, MIN_SAMPLES = 30.5, 10  # DBSCAN's best setting, by the true labels


def mosaic(side):
    """Return `side` times `side` copies of one field, and their true clusters."""
    frame = pd.read_parquet(SHARED / "background" / "smlm_mosaic_s03.parquet")
    truth = frame.pop("label").to_numpy(np.int64)
    rows, count = frame.to_numpy(float), truth.max() + 1
    tiles = [rows + np.ptp(rows, axis=0) * place for place in np.ndindex(side, side)]
    truths = [np.where(truth < 0, truth, truth + tile * count) for tile in range(side**2)]
    return np.ascontiguousarray(np.concatenate(tiles)), np.concatenate(truths)


def race(share):
    rows, truth = mosaic(round(4 * share))
    methods = {
        "DBSCAN, tuned": lambda rows: DBSCAN(rows, RADIUS, MIN_SAMPLES)[0],
        "fast_hdbscan": HDBSCAN(min_cluster_size=MIN_SAMPLES).fit_predict,
        "`CFPlus(30.5, min_samples=10)`": CFPlus(RADIUS, min_samples=MIN_SAMPLES).fit_predict,
        "`CFPlus()`": CFPlus().fit_predict,
        "`SNN()`": SNN().fit_predict,
    }
    print_header("method", "ARI", "seconds", "times DBSCAN's speed", "times fast_hdbscan's")
    results = {}
    for name, method in methods.items():
        method(rows[:20_000])
        results[name] = timed(partial(method, rows), 5)
    for name, (time, labels) in results.items():
        ratios = (f"{peer / time:.2g}" for peer, _ in list(results.values())[:2])
        score = adjusted_rand_index(truth, labels, noise="alone")
        print_row(name, f"{score:.2f}", f"{time:.2f}", *ratios)


if __name__ == "__main__":
    run_parts(__doc__, {"race": race}, 1 / 4)
