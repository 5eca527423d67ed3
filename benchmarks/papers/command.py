"""The command line that both papers share. An experiment is a function of a scale and a report."""

import argparse
import os
import time
from pathlib import Path

import pandas as pd

from benchmarks.papers.report import Report
from benchmarks.suites import SHARED
from covey.jit.threads import thread_count


class Unavailable(Exception):
    """An experiment needs something that this machine lacks."""


def read_shared(name):
    path = SHARED / f"{name}.parquet"
    if not path.is_file():
        raise Unavailable(f"it needs ../shared/data/{name}.parquet")
    return pd.read_parquet(path)


def timed(function, *arguments):
    """Return the result of a call, and its seconds."""
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def best_of(repeats, function, *arguments, within=1.0):
    """Like `timed`, with the least of several times if the first is `within` that many seconds."""
    result, least = timed(function, *arguments)
    for _ in range(repeats - 1 if least < within else 0):
        least = min(least, timed(function, *arguments)[1])
    return result, least


def run_paper(paper, description, experiments, full, quick):
    """Run the experiments that the command line names, at the scale `full` or `quick`."""
    options = _parse(paper, description, experiments)
    options.out.mkdir(parents=True, exist_ok=True)
    scale = quick if options.quick else full
    print(f"{'Quick' if options.quick else 'Full'} run on {thread_count()} cores\n")
    for name in options.experiments or experiments:
        report = Report(options.out, name)
        try:
            _, seconds = timed(experiments[name], scale, report)
        except Unavailable as reason:
            if os.environ.get("CI"):
                raise SystemExit(f"Cannot run {name}: {reason}.") from None
            report.say(f"Skipped: {reason}.")
        else:
            print(f"({name} took {seconds:.0f} s)\n", flush=True)
    print(f"Tables and figures are in {options.out}")


def _parse(paper, description, experiments):
    listed = "\n".join(f"  {name:12}{run.__doc__}" for name, run in experiments.items())
    parser = argparse.ArgumentParser(
        prog=f"python -m benchmarks.papers.{paper}",
        description=description,
        epilog=f"experiments:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("experiments", nargs="*", metavar="EXPERIMENT", help="default: all")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to check that it runs")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("out", paper),
        metavar="FOLDER",
        help="default: %(default)s",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.experiments if name not in experiments]:
        parser.error(f"no experiment is called {unknown[0]}. Choose from {', '.join(experiments)}")
    return options
