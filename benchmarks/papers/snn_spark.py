"""The SNN paper's experiments on Spark: its tables 2 and 3."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.papers.command import best_of, timed
from benchmarks.papers.engines import spark_engine
from benchmarks.papers.report import draw_lines, side_by_side
from benchmarks.papers.snn_data import load


def spark(scale, report):
    """Spark against cores and size (tables 2 and 3)"""
    cases = [
        (name, whole.first(round(share * len(whole.rows))))
        for name in scale.spark_files
        for whole in [load(name, scale.most_rows)]
        for share in scale.shares
    ]
    results = report.record(_measure(cases, scale.cores))
    report.say("Seconds to read Parquet, fit and label every row; one k-d cell for each core.")
    report.table(side_by_side(results, ["file", "rows", "distinct"], "run", "seconds"))
    same = results["same sizes"].dropna()
    report.say(f"Cluster sizes equal those in memory in {same.sum()} of {len(same)} Spark runs.")
    files = results.groupby("file", sort=False)
    with report.figure(1, len(files)) as panels:
        for axes, (name, part) in zip(panels.flat, files, strict=True):
            draw_lines(axes, part, "rows", "seconds", by="run", title=name)


def _measure(cases, core_counts):
    expected = []
    for name, case in cases:
        labels, seconds = best_of(3, case.fit_snn)
        row = {"file": name, **case.sizes}
        expected.append((row, case, dict(zip(*np.unique(labels, return_counts=True), strict=True))))
        yield row | {"run": "in memory", "seconds": seconds}
    for cores in core_counts:
        master = f"local[{cores}]"
        with spark_engine(master) as engine:
            _run(engine.session, cases[0][1], cores)  # loads the kernels, and warms the JVM
            for row, case, sizes in expected:
                found, seconds = _run(engine.session, case, cores)
                yield row | {"run": master, "seconds": seconds, "same sizes": found == sizes}


def _run(session, case, cores):
    """Return the rows of each label, and the seconds that Spark took."""
    from covey.spark import SNN

    columns = ["lat", "lon"]
    settings = dict(zip(("nNeighbors", "minShared", "minDensity"), case.parameters, strict=True))
    estimator = SNN(**settings, metric=case.metric, featuresCols=columns, numPartitions=cores)

    def cluster(folder):
        frame = session.read.parquet(folder)
        model = estimator.fit(frame)
        counts = model.transform(frame).groupBy("prediction").count().collect()
        model.unpersist()
        return dict(counts)

    with TemporaryDirectory(prefix="covey-papers-") as folder:
        for number, part in enumerate(np.array_split(case.rows, cores)):
            pd.DataFrame(part, columns=columns).to_parquet(Path(folder, f"{number}.parquet"))
        return timed(cluster, folder)
