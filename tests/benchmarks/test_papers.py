import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covey
from benchmarks.papers import cfplus, command, snn
from benchmarks.papers.baselines import Problem
from benchmarks.papers.brute_snn import library_snn
from benchmarks.papers.contest import METHODS, label_rows
from benchmarks.papers.engines import splits_of_rows
from covey.datasets import Pattern, blobs
from covey.engines.local import LocalEngine
from covey.scores import adjusted_rand_index

PROJECT = Path(__file__).resolve().parents[2]


def run_quick(paper, folder):
    """Run a paper's command, and return a reader of its measurements."""
    arguments = ["-m", paper.__name__, "--quick", "--out", folder]
    environment = {**os.environ, "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}  # starts sooner
    subprocess.run([sys.executable, *arguments], cwd=PROJECT, env=environment, check=True)
    for name in paper.EXPERIMENTS:
        assert "| --- |" in (folder / f"{name}.md").read_text(encoding="utf-8")
    return lambda name: pd.read_csv(folder / f"{name}.csv")


def test_the_quick_run_of_the_cfplus_paper(shared_data, java, tmp_path):
    pytest.importorskip("pyspark")
    measured = run_quick(cfplus, tmp_path)
    apart = measured("patterns").query("pattern != 'random'")
    assert set(apart["method"]) == set(METHODS)
    for results in apart, measured("spark"):
        ours = results.query("method == 'CF+ERC'")
        assert ours[["purity", "inverse purity"]].min(axis=None) == 1
    assert measured("large")["exact"].all()
    assert (tmp_path / "patterns.png").stat().st_size


def test_the_quick_run_of_the_snn_paper(shared_data, java, tmp_path):
    pytest.importorskip("pyspark")
    measured = run_quick(snn, tmp_path)
    assert measured("table1")["ARI"].min() > 0.99
    assert measured("density").query("method == 'SNN, table 1'")["ARI"].min() == 1
    assert set(measured("spark").query("run != 'in memory'")["same sizes"]) == {True}
    assert (tmp_path / "plots_crime.png").stat().st_size


@pytest.mark.parametrize("name", [name for name in METHODS if "MR" in name.upper()])
def test_baselines_seeded_by_kmeans_plus_plus_find_distant_clusters(name):
    rows, truth = blobs(4000, 2, 5, separation=30)
    labels = label_rows(METHODS[name], splits_of_rows(LocalEngine(), rows), Problem(4000, 5, 1.0))
    assert adjusted_rand_index(truth, labels) == 1


@pytest.mark.parametrize("name", ["PKMeans", "BIRCH-PKM"])
def test_lloyd_baselines_end_with_each_row_nearest_to_its_own_mean(name):
    rows, _ = blobs(300, 2, 2)
    problem = Problem(300, 2, 1e-6)  # every row is a microcluster
    labels = label_rows(METHODS[name], splits_of_rows(LocalEngine(), rows), problem)
    means = np.array([rows[labels == label].mean(axis=0) for label in (0, 1)])
    assert np.array_equal(np.linalg.norm(rows[:, None] - means, axis=2).argmin(axis=1), labels)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_snn_from_library_parts_agrees_with_covey(algorithm):
    rows = Pattern("random", n_clusters=20, n_rows=1500, shape="gaussian").generate().rows
    rows = np.vstack([rows, rows[:100], np.full((30, 2), 500.0)])
    ours, theirs = covey.SNN(20, 8, 12).fit_predict(rows), library_snn(rows, 20, 8, 12, algorithm)
    assert adjusted_rand_index(ours, theirs) == 1
    assert np.array_equal(ours < 0, theirs < 0)


def test_an_experiment_without_its_file_is_skipped_but_never_in_ci(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "SHARED", tmp_path / "absent")
    monkeypatch.setattr(sys, "argv", ["snn", "table1", "--quick", "--out", str(tmp_path)])
    arguments = "snn", "", snn.EXPERIMENTS, snn.FULL, snn.QUICK
    monkeypatch.delenv("CI", raising=False)
    command.run_paper(*arguments)
    assert "Skipped: it needs ../shared" in (tmp_path / "table1.md").read_text(encoding="utf-8")
    monkeypatch.setenv("CI", "true")
    with pytest.raises(SystemExit, match="Cannot run table1"):
        command.run_paper(*arguments)
