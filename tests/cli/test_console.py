"""Exit codes, quiet, and what is left on disk when a run fails."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from tqdm import tqdm

COMMAND = [sys.executable, "-m", "covey"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def folder_contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def modules_after(*arguments):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules))\nimport covey.__main__"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    return set(run.stdout.split())


def test_help_has_examples_and_loads_nothing_heavy(covey):
    for command in ("cluster", "predict", "suggest", "generate", "score"):
        assert f"  covey {command} " in covey(command, "--help").out.split("examples:")[1]
    assert not modules_after("--help") & {"numpy", "numba", "pyarrow"}


def test_the_command_never_imports_scikit_learn(covey, places):
    assert not modules_after("cluster", "places.csv", "-o", "out.csv") & {"sklearn", "matplotlib"}


def test_quiet_prints_nothing(covey, places):
    assert covey("cluster", "places.csv", "-q") == (0, "", "")


def test_progress_is_drawn_only_in_a_terminal(covey, places, monkeypatch):
    monkeypatch.setattr(
        "tqdm.auto.tqdm", lambda *items, **given: tqdm(*items, **given | {"delay": 0})
    )
    assert "Writing" not in covey("cluster", "places.csv", "-o", "out.csv").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Writing" in covey("cluster", "places.csv", "-o", "out.csv").err
    assert not covey("cluster", "places.csv", "-o", "out.csv", "-q").err


def test_names_cannot_drive_the_terminal(covey, blobs):
    blobs.rename(columns={"x": "\x1b[2Jx"}).to_parquet("in.parquet")
    assert "\x1b" not in covey("cluster", "in.parquet").out
    assert "\x1b" not in covey.refusal("cluster", "in.parquet", "--columns", "q")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-o absent/out.csv", "does not exist"),
        ("-o places.csv", "is an input"),
        ("-o link.csv", "is an input"),
        ("--save ./places.csv", "is an input"),
        ("-o same.csv --clusters same.csv", "two outputs"),
        ("-o - --clusters -", "standard output"),
        ("--report .", "is a folder"),
    ],
)
def test_bad_outputs_are_refused_before_the_work(covey, places, monkeypatch, flags, words):
    os.link("places.csv", "link.csv")
    before = folder_contents()
    monkeypatch.setattr(
        "covey.cli.commands.cluster.prepare", lambda *_: pytest.fail("work started")
    )
    assert words in covey.refusal("cluster", "places.csv", *flags.split())
    assert folder_contents() == before


@pytest.mark.parametrize(
    ("failure", "code"), [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_failure_in_the_last_output_leaves_all_earlier_files(
    covey, places, monkeypatch, failure, code
):
    def fail(*_):
        raise failure

    Path("out.csv").write_text("earlier")
    before = folder_contents()
    monkeypatch.setattr("covey.cli.results.render_page", fail)
    outcome = covey("cluster", "places.csv", "-o", "out.csv", "--save", "m", "--report", "r.html")
    assert outcome.code == code
    assert "Traceback" not in outcome.err
    assert folder_contents() == before


@posix
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_full_disk_leaves_the_earlier_file(covey, name):
    Path(name).write_text("earlier")
    limited = ["sh", "-c", 'ulimit -f 200; exec "$@"', "sh", *COMMAND]
    run = subprocess.run([*limited, "generate", "grid", "-o", name], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (1, f"covey: {name}: File too large.\n")
    assert folder_contents() == {name: b"earlier"}


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_mid_write_leaves_the_earlier_file(covey, name):
    number = getattr(signal, name)
    Path("out.csv").write_text("earlier")
    with subprocess.Popen(
        [*COMMAND, "generate", "grid", "--n-rows", "200000000", "-o", "out.csv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in (1, 2)],
    ) as process:
        while process.poll() is None and not any(
            entry.stat().st_size > 100 for entry in os.scandir()
        ):
            time.sleep(0.05)
        process.send_signal(number)
        assert b"Traceback" not in process.communicate()[1]
    assert Path("out.csv").read_text() == "earlier"
    if name != "SIGKILL":
        assert (process.returncode, list(folder_contents())) == (128 + number, ["out.csv"])


@posix
def test_a_replaced_file_keeps_its_mode_and_its_link(covey, places):
    Path("real.csv").touch(0o600)
    Path("out.csv").symlink_to("real.csv")
    covey.summary("cluster", "places.csv", "-o", "out.csv")
    assert Path("out.csv").is_symlink()
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600
    assert Path("real.csv").read_text("utf-8").startswith("code,")


@posix
def test_a_hang_up_removes_the_copy_of_standard_input(covey, tmp_path):
    with subprocess.Popen(
        [*COMMAND, "cluster", "-"],
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"1,2\n" * 100_000)  # more than a pipe holds, so the copy has begun
        process.send_signal(signal.SIGHUP)
        process.stdin.close()
    assert (process.returncode, list(tmp_path.iterdir())) == (129, [])


def test_outputs_are_on_the_disk_before_any_is_renamed(covey, places, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(sorted(Path().glob("out.*"))))
    covey.summary("cluster", "places.csv", "-o", "out.csv", "--save", "out.covey")
    assert seen == [[], []]


@posix
@pytest.mark.parametrize("flags", ["--report /dev/stdout", "-o /dev/fd/1"])
def test_an_output_to_a_log_is_appended(covey, places, flags):
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([*COMMAND, "cluster", "places.csv", *flags.split()], stdout=log, check=True)
    earlier, added = Path("log").read_text("utf-8").split("\n", 1)
    assert (earlier, added.lower().startswith(("<!doctype", "code,"))) == ("earlier", True)
