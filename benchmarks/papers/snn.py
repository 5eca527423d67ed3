"""Rerun the experiments of Pokhrel and Wang (2020), on SNN with a k-d tree and on Spark."""

from functools import partial

import covey
from benchmarks.papers.brute_snn import library_snn
from benchmarks.papers.command import best_of, run_paper
from benchmarks.papers.report import draw_lines, side_by_side
from benchmarks.papers.snn_data import FULL, QUICK, SOURCES, describe, load
from benchmarks.papers.snn_density import density
from benchmarks.papers.snn_spark import spark
from covey.scores import adjusted_rand_index


def table1(scale, report):
    """the k-d tree against brute force, with the paper's parameters (table 1)"""
    results = report.record(
        {"file": name, "K, Eps, MinPs": str(case.parameters)[1:-1], **result}
        for name, case in _paper_cases(scale).items()
        for result in _race(case)
    )
    report.say("Seconds:")
    keys = ["file", "rows", "distinct", "K, Eps, MinPs"]
    report.table(side_by_side(results, keys, "method", "seconds"))
    report.say("Each method's clusters, its share of noise, and its ARI against covey's labels:")
    report.table(results[["file", "method", "clusters", "noise", "ARI"]])


def growth(scale, report):
    """the k-d tree against brute force, on more and more taxi trips"""
    taxi = load("taxi", scale.most_rows)
    results = report.record(result for size in scale.growth for result in _race(taxi.first(size)))
    report.say("Seconds:")
    report.table(side_by_side(results, ["rows", "distinct"], "method", "seconds"))
    with report.figure(1, 1, panel=(5, 3)) as ((axes,),):
        draw_lines(axes, results, "rows", "seconds")


def plots(scale, report):
    """the clusters of the three files (figures 2 to 4)"""
    results = []
    for name, case in _paper_cases(scale).items():
        automatic = covey.SNN(metric=case.metric).fit_predict(case.rows)
        runs = {f"SNN{case.parameters}": case.fit_snn(), "SNN()": automatic}
        with report.figure(1, len(runs), f"_{name}", panel=(5, 4)) as panels:
            for axes, (method, labels) in zip(panels.flat, runs.items(), strict=True):
                covey.plot(case.rows, labels, metric=case.metric, ax=axes)
                axes.set_title(method, loc="right")
                results.append({"file": name, "method": method, **describe(labels)})
            axes.figure.supxlabel(f"Data: {SOURCES[name].credit}", fontsize=8)
    report.table(report.record(results))


def _paper_cases(scale):
    sizes = {"crime": scale.most_rows, "complex9": scale.most_rows, "taxi": scale.taxi_rows}
    return {name: load(name, size) for name, size in sizes.items()}


def _race(case):
    library = partial(library_snn, case.points, *case.parameters)
    methods = {
        "covey": case.fit_snn,
        "library k-d tree": partial(library, algorithm="kd_tree"),
        "brute force": library,
    }
    ours = case.fit_snn()  # also loads the kernels
    for name, method in methods.items():
        labels, seconds = best_of(3, method)
        scores = {**describe(labels), "ARI": adjusted_rand_index(ours, labels)}
        yield {**case.sizes, "method": name, "seconds": seconds, **scores}


EXPERIMENTS = {run.__name__: run for run in (table1, growth, plots, density, spark)}

if __name__ == "__main__":
    run_paper("snn", __doc__, EXPERIMENTS, FULL, QUICK)
