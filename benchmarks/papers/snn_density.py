"""The SNN paper's future work: a comparison with other density methods."""

from functools import partial
from itertools import product

import numpy as np
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.neighbors import NearestNeighbors

import covey
from benchmarks.papers.command import best_of
from benchmarks.papers.report import draw_bars, side_by_side
from benchmarks.papers.snn_data import describe, load
from covey.scores import adjusted_rand_index

_MIN_SAMPLES = 10


def density(scale, report):
    """SNN beside DBSCAN, HDBSCAN and CFPlus, which the paper leaves as future work"""
    cases = {name: load(name, scale.most_rows) for name in (*scale.shapes, "crime", "911")}
    results = report.record(
        {"file": name, **result} for name, case in cases.items() for result in _compare(case)
    )
    report.say(
        "DBSCAN and HDBSCAN are scikit-learn's. Each is the best of a ladder of settings where "
        "there are true labels, and a middling one elsewhere. Maps keep only distinct points."
    )
    for metric in ("ARI", "seconds", "clusters", "noise"):
        report.say(f"{metric[0].upper()}{metric[1:]}:")
        table = side_by_side(results.dropna(subset=metric), ["method"], "file", metric)
        report.table(table.convert_dtypes() if metric == "clusters" else table)
    with report.figure(2, 1, panel=(8.5, 2.2)) as ((scores,), (times,)):
        draw_bars(scores, results.dropna(subset="ARI"), "file", "ARI")
        draw_bars(times, results, "file", "seconds")


def _compare(case):
    if case.truth is None:
        case = case._replace(rows=np.unique(case.rows, axis=0))
    methods = {
        "SNN, table 1": case.fit_snn,
        "SNN()": partial(covey.SNN(metric=case.metric).fit_predict, case.rows),
        "CFPlus()": partial(covey.CFPlus(metric=case.metric).fit_predict, case.rows),
        "DBSCAN": _tuned(_dbscans(case.points), case),
        "HDBSCAN": _tuned(_hdbscans(), case),
    }
    for name, method in methods.items():
        if name.startswith(("SNN", "CFPlus")):
            method()  # loads the kernels
        labels, seconds = best_of(2, method)
        yield {"method": name, "ARI": _score(case, labels), "seconds": seconds, **describe(labels)}


def _dbscans(points):
    """The ladder spans the distances within which half to all of the points are core."""
    reach = NearestNeighbors(n_neighbors=_MIN_SAMPLES - 1).fit(points).kneighbors()[0][:, -1]
    ladder = np.quantile(reach, [0.8, *np.linspace(0.5, 1, 21)])
    return [DBSCAN(eps, min_samples=_MIN_SAMPLES) for eps in ladder]


def _hdbscans():
    ladder = product((40, 10, 160), (_MIN_SAMPLES, 3), ("eom", "leaf"))
    return [
        HDBSCAN(size, samples, cluster_selection_method=selection, copy=True)
        for size, samples, selection in ladder
    ]


def _tuned(ladder, case):
    """Return the fit of the estimator that scores best, or with no true labels of the first."""
    runs = [partial(estimator.fit_predict, case.points) for estimator in ladder]
    if case.truth is None:
        return runs[0]
    return max(runs, key=lambda run: _score(case, run()))


def _score(case, labels):
    if case.truth is None:
        return np.nan
    return adjusted_rand_index(case.truth, labels, noise="singletons")
