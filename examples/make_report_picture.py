"""Remake docs/report.png from cities.csv, with Chromium. Any flags go on to `covey cluster`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

HERE = Path(__file__).resolve().parent
FLAGS = ["--threshold", "60km", "--summarize", "country", "--quiet"]
EUROPE = [[36, -9], [57, 36]]

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = Path(folder) / "report.html"
    command = [sys.executable, "-m", "covey", "cluster", HERE / "cities.csv", "--report", report]
    subprocess.run([*command, *FLAGS, *sys.argv[1:]], check=True)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    size = {"width": 1380, "height": 740}
    page = browser.new_page(viewport=size, device_scale_factor=1.25, reduced_motion="reduce")
    page.goto(report.as_uri())
    page.locator("tbody tr", has_text="GB (").first.click()
    page.evaluate("bounds => { clusterMap.map.fitBounds(bounds, { animate: false }) }", EUROPE)
    page.screenshot(path=HERE.parent / "docs" / "report.png")
