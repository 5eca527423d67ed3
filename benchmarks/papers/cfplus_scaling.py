"""The CF+ paper's experiments on the method alone: its figures 8 to 10 and its table 4."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from benchmarks.papers.cfplus_data import on_disk, threshold_for
from benchmarks.papers.command import best_of, timed
from benchmarks.papers.contest import PAPER_PLAN, paper_rule
from benchmarks.papers.engines import spark_engine, splits_of_rows
from benchmarks.papers.report import draw_bars, draw_lines, mean_by, side_by_side
from covey.cfplus import fit
from covey.cfplus.job import fit as job
from covey.datasets import LAYOUTS
from covey.engines.local import LocalEngine
from covey.engines.plan import Plan
from covey.engines.rows import even_blocks
from covey.jit.threads import use_threads

_PLANS = {
    "one region a reducer": PAPER_PLAN,
    "packed regions": Plan(partitions=PAPER_PLAN.partitions),
}
_BATCH_VALUES = 1 << 22  # as many as a task of the job labels at a time


def large(scale, report):
    """sequential against distributed, and the speed-up with executors (table 4, figure 9)"""
    with ExitStack() as files:
        sets = [scale.pattern("grid", count) for count in scale.large_clusters]
        inputs = {pattern: files.enter_context(on_disk(pattern)) for pattern in sets}
        results = report.record(_fit_everywhere(scale, inputs))
    report.say(
        "CF+ERC on the grid, read from a file. Seconds to fit and count each cluster's rows:"
    )
    report.table(side_by_side(results, ["run"], "rows", "seconds"))
    same = results.groupby("rows")["exact"].all()
    report.say(f"Every run found the true clusters' sizes at {same.sum()} of {len(same)} sizes.")
    on_spark = results.dropna(subset="executors").astype({"executors": int})
    on_spark["speed-up"] = on_spark.groupby("rows")["seconds"].transform("first") / on_spark.seconds
    on_spark["size"] = on_spark["rows"].map("{:,} rows".format)
    report.say("Speed-up on Spark, by executors:")
    report.table(side_by_side(on_spark, ["size"], "executors", "speed-up"))
    with report.figure(1, 1, panel=(5, 3)) as ((axes,),):
        draw_lines(axes, results, "rows", "seconds", by="run")
    with report.figure(1, 1, "_speed_up", panel=(5, 3)) as ((axes,),):
        draw_lines(axes, on_spark, "executors", "speed-up", by="size")


def samples(scale, report):
    """the sample size, against time and the reducers' balance (figure 8)"""
    layouts = ("grid", "random")
    plans = [
        (name, replace(plan, sample_size=size))
        for (name, plan), size in product(_PLANS.items(), scale.sample_sizes)
    ]
    results = report.record(
        result
        for layout in layouts
        for result in _try_plans(
            scale.pattern(layout, scale.sampled_clusters, small=True), plans, scale.seeds
        )
    )
    report.say(
        f"{scale.sampled_clusters} clusters of {scale.small_cluster_size:,} rows on average, "
        f"{PAPER_PLAN.partitions} reducers, local engine; the means of {scale.seeds} samples."
    )
    for metric in ("seconds", "largest load"):
        report.say(f"{metric.capitalize()}, by sample size:")
        report.table(side_by_side(results, ["pattern", "plan"], "sample size", metric))
    results["line"] = results["pattern"] + ", " + results["plan"]
    with report.figure(1, 2, panel=(4.8, 2.8)) as panels:
        for axes, metric in zip(panels.flat, ("seconds", "largest load"), strict=True):
            draw_lines(axes, results, "sample size", metric, by="line")


def balance(scale, report):
    """the balance of the reducers on the three patterns (figure 10)"""
    results = report.record(
        result
        for layout in LAYOUTS
        for result in _try_plans(scale.pattern(layout), _PLANS.items(), scale.seeds)
    )
    metrics = ["largest load", "longest time"]
    report.say(
        f"The bytes and the time of the busiest of {PAPER_PLAN.partitions} reducers, over their "
        f"mean; the means of {scale.seeds} samples."
    )
    report.table(mean_by(results, "pattern", "plan")[["pattern", "plan", *metrics]])
    with report.figure(1, 2) as panels:
        for axes, metric in zip(panels.flat, metrics, strict=True):
            draw_bars(axes, results, "pattern", metric, by="plan")


def _try_plans(pattern, plans, seeds):
    splits = splits_of_rows(LocalEngine(), pattern.generate().rows)
    run = partial(job.cluster, splits, paper_rule(threshold_for(pattern)))
    run(PAPER_PLAN)  # loads the kernels
    for (name, plan), seed in product(plans, range(seeds)):
        fitted, seconds = timed(run, replace(plan, seed=seed))
        reducers = next(cost for cost in fitted.costs if cost.name == "reduce")
        times = np.array([task.seconds for task in reducers.tasks])
        yield {
            "pattern": pattern.layout,
            "plan": name,
            "sample size": plan.sample_size,
            "seconds": seconds,
            "largest load": reducers.imbalance,
            "longest time": times.max() / times.mean(),
        }


def _fit_everywhere(scale, inputs):
    params = paper_rule(threshold_for(scale.pattern("grid")))

    def measure(run, totals_of, engine, executors=None):
        for place, (pattern, splits_on) in enumerate(inputs.items()):
            if not place:
                totals_of(splits_on(engine), params)  # loads the kernels, and warms the JVM
            totals, seconds = best_of(2, totals_of, splits_on(engine), params, within=3)
            exact = np.array_equal(totals.sizes, pattern.clusters().sizes)
            row = {"run": run, "executors": executors, "rows": pattern.n_rows}
            yield row | {"seconds": seconds, "exact": exact}

    with use_threads(1):
        yield from measure("sequential, 1 thread", _fit_in_turn, LocalEngine())
    yield from measure("local engine", _fit_job, LocalEngine())
    for count in scale.executors:
        with spark_engine(scale.master.format(count)) as engine:
            yield from measure(f"Spark, {count} x 1 core", _fit_job, engine, count)


def _fit_in_turn(splits, params):
    def read():
        return even_blocks(splits.head(sys.maxsize), _BATCH_VALUES, None)

    return fit.cluster_batches(read, params)[1]


def _fit_job(splits, params):
    return job.cluster(splits, params, Plan()).totals
