"""Time the command on each format, and groups, plots and saved models, beside a peer or a floor.

    python -m benchmarks.files [--quick] [SECTION ...]

Commands are timed as whole processes, start-up included; PyArrow and the other peers are timed
after their imports. Each time is the best of several runs.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from matplotlib.figure import Figure

import covey
from benchmarks.libraries import library_cases
from benchmarks.timing import seconds

# Reports the process's own peak: the one that the system gives a parent includes the parent's.
_RUN = """
import sys
from covey.cli.main import command
try:
    command()
finally:
    status = open("/proc/self/status").read() if sys.platform == "linux" else "VmHWM: 0"
    print(status.split("VmHWM:")[1].split()[0])
"""


class Timing(NamedTuple):
    job: str
    seconds: float
    beside: str = ""
    other_seconds: float = 0
    megabytes: float = 0

    def __str__(self) -> str:
        other = (
            f"{self.other_seconds:.3g} | {self.seconds / self.other_seconds:.2f}"
            if self.beside
            else " | "
        )
        memory = f"{self.megabytes:.0f}" if self.megabytes else ""
        return f"| {self.job} | {self.seconds:.3g} | {memory} | {self.beside} | {other} |"


def command(arguments: str, **environment: str) -> float:
    """Run covey, and return its peak memory in MB."""
    line = [sys.executable, "-c", _RUN, *arguments.split()]
    run = subprocess.run(line, stdout=subprocess.PIPE, check=True, env=os.environ | environment)
    return int(run.stdout.split()[-1]) * 1024 / 1e6


def time_command(job: str, arguments: str, repeats: int = 3) -> Timing:
    peaks = []
    best = seconds(lambda: peaks.append(command(arguments)), repeats)
    return Timing(job, best, megabytes=max(peaks))


def generate(n_rows: int, name: str) -> None:
    command(f"generate grid --n-rows {n_rows} -o {name}")


def startup(scale: int) -> Iterator[Timing]:
    generate(10_000, "small.csv")
    yield time_command("--help", "--help")
    for method in ("cfplus", "snn"):
        arguments = f"cluster small.csv -o out.csv -q --method {method}"
        yield time_command(f"10,000 rows, CSV to CSV, {method}", arguments)


def first_run(scale: int) -> Iterator[Timing]:
    generate(10_000, "small.csv")
    for method in ("cfplus", "snn") if scale == 1 else ():
        with tempfile.TemporaryDirectory() as cache:
            arguments = f"cluster small.csv -o out.csv -q --method {method}"
            best = seconds(partial(command, arguments, NUMBA_CACHE_DIR=cache), 1)
        yield Timing(f"10,000 rows with nothing compiled, {method}", best)


def copy_with_arrow(source: str, target: str) -> None:
    table = (pyarrow.parquet.read_table if "parquet" in source else pyarrow.csv.read_csv)(source)
    (pyarrow.parquet.write_table if "parquet" in target else pyarrow.csv.write_csv)(table, target)


def convert(n_rows: int, source: str, target: str) -> Timing:
    if not Path(f"in.{source}").exists():
        generate(n_rows, f"in.{source}")
    timing = time_command(
        f"{n_rows:,} rows, {source} to {target}", f"cluster in.{source} -o out.{target}"
    )
    floor = seconds(partial(copy_with_arrow, f"in.{source}", f"copy.{target}"))
    return timing._replace(beside="PyArrow read and write", other_seconds=floor)


def csv(scale: int) -> Iterator[Timing]:
    yield convert(10_000_000 // scale, "csv", "csv")


def formats(scale: int) -> Iterator[Timing]:
    n_rows = 10_000_000 // scale
    for pair in ("parquet parquet", "parquet csv", "csv parquet", "csv.gz csv"):
        yield convert(n_rows, *pair.split())
    generate(n_rows, "in.npy")
    timing = time_command(f"{n_rows:,} rows, npy to parquet", "cluster in.npy -o out.parquet")
    floor = seconds(
        lambda: pyarrow.parquet.write_table(
            pa.table([*np.load("in.npy").T], [*"xyz"]), "copy.parquet"
        )
    )
    yield timing._replace(beside="NumPy read, PyArrow write", other_seconds=floor)


def memory(scale: int) -> Iterator[Timing]:
    generate(n_rows := 100_000_000 // scale, "huge.parquet")
    yield time_command(
        f"{n_rows:,} rows, parquet to parquet", "cluster huge.parquet -o out.parquet --save m", 1
    )
    yield time_command(f"{n_rows:,} rows, predict", "predict m huge.parquet -o out.parquet", 1)


def groups(scale: int) -> Iterator[Timing]:
    rows = covey.datasets.blobs(2_000_000 // scale).rows
    for count in (10, 10_000 // scale):
        keys = np.random.default_rng(0).integers(count, size=len(rows))
        pyarrow.parquet.write_table(pa.table([*rows.T, keys], ["x", "y", "site"]), "in.parquet")
        arguments = "cluster in.parquet --columns x,y --threshold 1 -o out.parquet"
        timing = time_command(f"{len(rows):,} rows in {count:,} groups", f"{arguments} --by site")
        yield timing._replace(
            beside="without --by", other_seconds=seconds(partial(command, arguments))
        )


def tiny_groups(scale: int) -> Iterator[Timing]:
    count = 10_000 // scale
    rows = covey.datasets.blobs(50 * count).rows
    table = pa.table([*rows.T, np.arange(len(rows)) % count], ["x", "y", "site"])
    pyarrow.parquet.write_table(table, "in.parquet")
    for flags in ("--threshold 1", "--method cfplus", "--method snn"):
        arguments = f"cluster in.parquet --by site -q {flags}"
        yield time_command(f"{count:,} groups of 50 rows, {flags}", arguments, 1)


def libraries(scale: int) -> Iterator[Timing]:
    """Each format's reading and writing in this process, beside its library's on the same rows."""
    for name, case in library_cases(scale).items():
        yield Timing(f"read {name}", seconds(case.read), case.library, seconds(case.own_read))
        if case.write:
            best = seconds(case.write)
            yield Timing(f"write {name}", best, case.library, seconds(case.own_write))


def plots(scale: int) -> Iterator[Timing]:
    rows, labels = covey.datasets.blobs(2_000_000 // scale)

    def scatter() -> None:
        figure = Figure((9, 9), 150)
        figure.add_subplot().scatter(*rows.T, s=1, c=labels, linewidths=0)
        figure.savefig("peer.png")

    best = seconds(lambda: covey.plot(rows, labels, "plot.png"))
    yield Timing(f"covey.plot, {len(rows):,} rows", best, "Matplotlib scatter", seconds(scatter, 1))


def models(scale: int) -> Iterator[Timing]:
    rows = covey.datasets.blobs(1_000_000 // scale).rows
    for model in (covey.CFPlus(0.1).fit(rows), covey.SNN(30, 13, 18).fit(rows)):
        job = f"{type(model).__name__} of {len(rows):,} rows"
        dumping = seconds(lambda model=model: Path("peer").write_bytes(pickle.dumps(model)))
        yield Timing(f"save {job}", seconds(partial(model.save, "m")), "pickle", dumping)
        loading = seconds(lambda: pickle.loads(Path("peer").read_bytes()))
        yield Timing(f"load {job}", seconds(partial(covey.load, "m")), "pickle", loading)


SECTIONS = {
    each.__name__: each
    for each in (
        startup,
        first_run,
        csv,
        formats,
        libraries,
        memory,
        groups,
        tiny_groups,
        plots,
        models,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="|".join(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="a hundredth of the rows")
    options = parser.parse_args()
    print(
        "| job | seconds | peak MB | beside | its seconds | time ratio |\n|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in options.sections or SECTIONS:
            for timing in SECTIONS[name](100 if options.quick else 1):
                print(timing, flush=True)


if __name__ == "__main__":
    main()
