"""Outlines and the page: `python -m benchmarks.report [FILE [FLAGS]]`. Needs Chromium.

It times the outlines of generated rows. It then writes the report of FILE, or of rows that are all
at different places, and times it from opening to the first drawn map.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from covey.datasets import blobs
from covey.report.labelled import Labelled


def time_outlines(n_rows: int, n_clusters: int) -> None:
    labelled = Labelled.checked(*blobs(n_rows, 2, n_clusters), None)
    wall, cpu = time.perf_counter(), time.process_time()
    labelled.outlines()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"outlines of {n_rows:,} rows in {n_clusters:,} clusters: {wall:.2f} s ({cpu:.2f} CPU)")


def time_page(arguments: list[str], folder: Path) -> None:
    if not arguments:
        np.save(folder / "rows.npy", blobs(3_000_000, 2, 100).rows)
        arguments = [str(folder / "rows.npy")]
    report, start = folder / "report.html", time.perf_counter()
    command = [sys.executable, "-m", "covey", "cluster", *arguments, "--quiet", "--report", report]
    subprocess.run(command, check=True)
    print(f"command: {time.perf_counter() - start:.2f} s, {report.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("#map canvas")
        print(f"opening the page: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    for sizes in (4_000_000, 10), (4_000_000, 100), (1_000_000, 10_000):
        time_outlines(*sizes)
    with tempfile.TemporaryDirectory() as scratch:
        time_page(sys.argv[1:], Path(scratch))
