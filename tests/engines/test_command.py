"""`covey cluster --engine` writes what the command writes without one."""

import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

import covey
from covey.cli.main import main
from tests.awkward import awkward

SNN = ["--method", "snn"]
MAIN = "import sys; from covey.cli.main import main; sys.exit(main())"


@pytest.fixture
def points(tmp_path):
    table = pd.DataFrame(awkward("rounded", 3000, 2), columns=["x", "y"])
    table.iloc[[0, 1500], 0] = np.nan
    table.assign(code="007").to_csv(tmp_path / "points.csv", index=False)
    return tmp_path / "points.csv"


def arguments(points, output, *flags):
    return ["cluster", str(points), "--columns", "x,y", "-o", str(output), "--quiet", *flags]


def written(points, *flags):
    output = points.with_name("labelled.csv")
    assert main(arguments(points, output, *flags)) == 0
    return output.read_bytes()


def run_apart(points, *flags, code=MAIN, **variables):
    """Run the command in a process of its own, with a folder of its own for temporary files."""
    temporary = points.with_name("temporary")
    temporary.mkdir()
    command = [
        sys.executable,
        "-c",
        code,
        *arguments(points, points.with_name("apart.csv"), *flags),
    ]
    quick_start = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    environment = os.environ | {"TMPDIR": str(temporary)} | quick_start | variables
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, start_new_session=True
    )
    assert not list(temporary.iterdir())
    return result


@pytest.mark.parametrize("flags", [[], ["--scale"], SNN, [*SNN, "--partitions", "9"]], ids=str)
def test_the_local_engine(points, flags):
    assert written(points, "--engine", "local", *flags) == written(points, *flags[:2])


def test_snn_that_does_not_fit_in_memory_takes_the_local_engine(points, monkeypatch):
    expected = written(points, *SNN)
    monkeypatch.setattr("covey.cli.pipeline.most_rows_held", lambda *_: 10)
    assert written(points, *SNN) == expected


@pytest.mark.parametrize("flags", [[], SNN], ids=str)
def test_a_model_saved_from_an_engine(points, flags):
    saved = points.with_name("model.covey")
    written(points, "--engine", "local", "--partitions", "3", "--save", str(saved), *flags)
    table = pd.read_csv(points.with_name("labelled.csv")).dropna()
    np.testing.assert_array_equal(covey.load(saved).predict(table[["x", "y"]]), table.cluster)


@pytest.mark.parametrize(
    ("engine", "flags"), [("dask", [*SNN, "--partitions", "3"]), ("spark", [])]
)
def test_an_engine_starts_by_itself(points, request, engine, flags):
    pytest.importorskip({"dask": "distributed", "spark": "pyspark"}[engine])
    if engine == "spark":
        request.getfixturevalue("java")
    result = run_apart(points, "--engine", engine, *flags)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert points.with_name("apart.csv").read_bytes() == written(points, *flags[:2])


def test_spark_without_java(points):
    pytest.importorskip("pyspark")
    result = run_apart(points, "--engine", "spark", JAVA_HOME=str(points.parent))
    assert result.returncode == 2
    assert result.stderr.startswith("covey: Spark needs Java")
    assert not points.with_name("apart.csv").exists()


def test_a_folder_that_cannot_lose_an_open_file_keeps_the_output(points, monkeypatch):
    """NFS and Windows refuse to remove a folder in which a file is open or mapped."""
    remove, in_use = os.unlink, []

    def unlink(name, **where):
        process = psutil.Process()
        held = [each.path for each in [*process.memory_maps(), *process.open_files()]]
        in_use.extend(path for path in held if ".covey-" in path)
        if in_use:
            raise OSError(errno.EBUSY, "Device or resource busy")
        remove(name, **where)

    expected = written(points, *SNN)
    monkeypatch.setattr(os, "unlink", unlink)
    assert written(points, *SNN, "--engine", "local") == expected
    assert not in_use


HANG_UP_IN_A_ROUND = """
import os, signal, sys
from covey.cli.main import main
from covey.engines.job import Job

def collect(job, *arguments, collect=Job.collect, **options):
    collect(job, *arguments, **options)
    os.killpg(0, signal.SIGHUP)  # as a terminal that closes does, to all that the command started
    signal.pause()

Job.collect = collect
sys.exit(main())
"""


@pytest.mark.parametrize("engine", ["local", "dask", "spark"])
def test_a_hang_up_leaves_nothing_behind(points, request, engine):
    pytest.importorskip({"local": "covey", "dask": "distributed", "spark": "pyspark"}[engine])
    if engine == "spark":
        request.getfixturevalue("java")
    result = run_apart(points, "--engine", engine, *SNN, code=HANG_UP_IN_A_ROUND)
    assert result.returncode == 128 + signal.SIGHUP, result.stderr
    assert sorted(path.name for path in points.parent.iterdir()) == ["points.csv", "temporary"]
