"""The CF+ paper's experiments against its baselines: its figures 11 to 18."""

from functools import cache

import numpy as np
from sklearn.preprocessing import minmax_scale

from benchmarks.papers.cfplus_data import QUICK, on_disk, threshold_for
from benchmarks.papers.command import read_shared
from benchmarks.papers.contest import FOUR_REDUCERS, METHODS, METRICS, compete, tune_threshold
from benchmarks.papers.engines import spark_engine, splits_of_rows
from benchmarks.papers.report import draw_bars, draw_lines, mean_by, side_by_side
from covey.datasets import LAYOUTS
from covey.engines.local import LocalEngine
from covey.jit.threads import thread_count

_OURS = ("CF+ERC", "CFPlus()")


def patterns(scale, report):
    """time, purity and inverse purity on the three patterns (figure 11)"""
    results = report.record(
        {"pattern": layout, "seed": seed, **result}
        for layout in LAYOUTS
        for seed in range(scale.seeds)
        for result in _on_pattern(scale.pattern(layout, seed=seed))
    )
    size = scale.pattern("grid").n_rows
    report.say(f"{size:,} x 2 rows on the local engine; the means of {scale.seeds} seeds.")
    _summarise(report, results, "pattern")


def spark(scale, report):
    """the grid on Spark, where each round has a price as in the paper (figure 11c)"""
    master, pattern = f"local[{thread_count()}]", scale.pattern("grid")
    methods = {name: (METHODS | FOUR_REDUCERS)[name] for name in scale.on_spark}
    with spark_engine(master) as engine:
        warming = {name: METHODS[name] for name in QUICK.on_spark}  # loads the workers' libraries
        _on_engine(engine, QUICK.pattern("grid"), warming, repeat_within=0)
        results = report.record(_on_engine(engine, pattern, methods, repeat_within=4))
    report.say(f"{pattern.n_rows:,} x 2 rows of the grid on Spark, {master}, warm.")
    report.table(results)


def rows(scale, report):
    """growth in rows (figures 14 and 15)"""
    report.say(f"{scale.n_clusters} clusters in 2 columns.")
    _grow(scale, report, "rows", scale.rows, lambda kind, size: scale.pattern(kind, n_rows=size))


def clusters(scale, report):
    """growth in clusters (figures 12 and 13)"""
    report.say(f"Clusters of {scale.small_cluster_size:,} rows on average, in 2 columns.")
    _grow(
        scale,
        report,
        "clusters",
        scale.clusters,
        lambda layout, size: scale.pattern(layout, size, small=True),
    )


def columns(scale, report):
    """growth in columns (figures 16 and 17)"""
    report.say(f"{scale.n_clusters} clusters of {scale.small_cluster_size:,} rows on average.")
    _grow(
        scale,
        report,
        "columns",
        scale.columns,
        lambda layout, size: scale.pattern(layout, small=True, n_columns=size),
    )


def tables(scale, report):
    """real tables, each column scaled to 0..1 (figure 18)"""
    results = report.record(
        {"table": name, **result} for name in scale.tables for result in _on_table(name, scale)
    )
    report.say(f"The means of {scale.seeds} seeds. The threshold is tuned on the table itself.")
    _summarise(report, results, "table")


def _on_table(name, scale):
    frame = read_shared(f"tables/{name}").sample(frac=1, random_state=0)[: scale.table_rows]
    truth, points = frame.pop("label").to_numpy(), minmax_scale(frame.to_numpy(float))
    points = np.ascontiguousarray(points)
    threshold = tune_threshold(points, truth, step=2**0.25, most_share=0.9)
    for seed in range(scale.seeds):
        order = np.random.default_rng(seed).permutation(len(truth))
        yield from _in_memory(points[order], truth[order], threshold, seed)


def _on_pattern(pattern, methods=METHODS):
    return _in_memory(*pattern.generate(), threshold_for(pattern), pattern.seed, methods)


def _in_memory(points, truth, threshold, seed, methods=METHODS):
    _warm_up(points.shape[1])
    splits = splits_of_rows(LocalEngine(), points)
    for result in compete(methods, splits, truth, threshold, seed):
        yield {**result, "threshold": threshold}


def _on_engine(engine, pattern, methods, repeat_within):
    with on_disk(pattern) as splits_on:
        truth, threshold = pattern.generate().labels, threshold_for(pattern)
        return list(compete(methods, splits_on(engine), truth, threshold, 0, repeat_within))


@cache
def _warm_up(n_columns):
    """Load or compile the kernels for this width, outside the timings."""
    points, truth = QUICK.pattern("grid", 4, small=True, n_columns=n_columns).generate()
    list(compete(METHODS, splits_of_rows(LocalEngine(), points), truth, threshold=0.5))


def _summarise(report, results, key):
    report.table(mean_by(results, key)[[key, "threshold"]])
    report.table(mean_by(results, key, "method")[[key, "method", *METRICS]])
    with report.figure(1, len(METRICS)) as panels:
        for axes, metric in zip(panels.flat, METRICS, strict=True):
            draw_bars(axes, results, key, metric)


def _grow(scale, report, varied, sizes, make_pattern):
    results = report.record(
        {"pattern": layout, varied: size, **result}
        for layout in ("grid", "random")
        for size, result in _climb({size: make_pattern(layout, size) for size in sizes}, scale)
    )
    report.say(
        f"One seed. A baseline that takes over {scale.patience:g} s sits out the larger sizes (–)."
    )
    for metric in METRICS:
        report.say(f"{metric.capitalize()}, by {varied}:")
        report.table(side_by_side(results, ["pattern", "method"], varied, metric))
    with report.figure(2, len(METRICS)) as panels:
        for strip, (layout, part) in zip(panels, results.groupby("pattern"), strict=True):
            for axes, metric in zip(strip, METRICS, strict=True):
                draw_lines(axes, part, varied, metric, title=layout)


def _climb(patterns_by_size, scale):
    methods = dict(METHODS)
    for size, pattern in patterns_by_size.items():
        for result in _on_pattern(pattern, dict(methods)):
            if result["seconds"] > scale.patience and result["method"] not in _OURS:
                del methods[result["method"]]
            yield size, result
