"""The examples in the README and the recipes run as they are written, and links lead somewhere."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covey
from covey.cli.main import main
from covey.scores import adjusted_rand_index

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
RECIPES = (ROOT / "docs/recipes.md").read_text("utf-8")
WHOLE_EXAMPLES = (ROOT / "README.md").read_text("utf-8") + RECIPES


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "code", re.findall(r"```python\n(.*?)```", WHOLE_EXAMPLES, re.S), ids=lambda code: len(code)
)
def test_python_examples(code, request):
    if "pyspark" in code:
        request.getfixturevalue("java")
    settings = os.environ | {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false pyspark-shell",
    }
    run = subprocess.run([sys.executable, "-c", code], env=settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    "line",
    re.findall(
        r"covey (cluster examples/.*)",
        WHOLE_EXAMPLES + (ROOT / "examples/README.md").read_text("utf-8"),
    ),
)
def test_command_examples(line):
    words = shlex.split(line)
    assert main(words) == 0
    assert all(Path(word).stat().st_size for word in words if "." in word)


PUBLIC_FILES = {
    "crimes.parquet": "geo/avon_somerset_crime_2025.parquet",
    "quakes.csv": "raw/usgs_earthquakes_2020.csv",
    "walk.gpx": "formats/korita-zbevnica.gpx",
    "MixedConifer.laz": "formats/MixedConifer.laz",
}
PUBLIC_RECIPES = dict(
    re.findall(r"^covey cluster (?!examples/)(\S+) (.*)", RECIPES.replace("\\\n", ""), re.M)
)


@pytest.fixture
def follow(shared_data, capsys):
    """Run the recipe for a public file, and return its summary."""

    def run(name):
        assert PUBLIC_RECIPES.keys() == PUBLIC_FILES.keys()
        Path(name).symlink_to(shared_data / PUBLIC_FILES[name])
        assert main(["cluster", name, *shlex.split(PUBLIC_RECIPES[name]), "--json"]) == 0
        summary = json.loads(capsys.readouterr().out)
        assert all(Path(output).stat().st_size for output in summary["outputs"])
        return summary

    return run


def test_the_worst_places(follow):
    follow("crimes.parquet")
    features = json.loads(Path("worst.geojson").read_text("utf-8"))["features"]
    worst = pd.DataFrame([feature["properties"] for feature in features])
    assert len(worst) == 20
    assert worst.radius.max() <= 200
    assert (worst.month_month_1[0], worst.month_month_1_share[0]) == ("April", 11 / 35)
    assert (worst.center_lat[0], worst.center_lon[0]) == pytest.approx((51.457, -2.593), abs=0.01)


def test_the_swarms(follow):
    follow("quakes.csv")
    swarms = pd.read_csv("swarms.csv", parse_dates=["time_first", "time_last"])
    assert swarms["size"][swarms.representative_place.str.contains("Puerto Rico")].item() > 750
    yellowstone = swarms[swarms.representative_place.str.contains("West Yellowstone")]
    assert len(yellowstone) >= 2
    assert (yellowstone.time_last - yellowstone.time_first).dt.days.max() < 7


def test_the_stops(follow):
    follow("walk.gpx")
    stops = pd.read_csv("stops.csv")
    # The logger paused for 2,041, 999, 723 and 284 seconds from these times.
    starts = pd.to_datetime(
        [f"2010-10-03 {at}Z" for at in ("11:34:09", "10:57:10", "09:36:30", "10:18:59")]
    )
    assert (pd.to_datetime(stops.time_first) <= starts).all()
    assert (pd.to_datetime(stops.time_last) >= starts).all()
    assert (stops["size"] >= [2041, 999, 723, 284]).all()


def test_the_crowns(follow):
    laspy = pytest.importorskip("laspy")
    assert 160 < follow("MixedConifer.laz")["clusters"] < 220
    scan = laspy.read("crowns.laz")
    found, trees = np.array(scan.cluster), np.array(scan.treeID)
    assert np.array_equal(found == -2, scan.z <= 5)
    trees = np.where(trees < 1e6, trees, -1).astype(int)
    assert adjusted_rand_index(trees[found != -2], found[found != -2], noise="alone") >= 0.55


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


@pytest.mark.parametrize("command", ["cluster", "predict", "suggest"])
def test_every_flag_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags, documented = (
        set(re.findall(r"--[a-z][a-z-]+", text))
        for text in (capsys.readouterr().out, (ROOT / "docs/command.md").read_text("utf-8"))
    )
    assert flags <= documented


@pytest.mark.parametrize("n_rows", [600, 2000, 20_000])
def test_surfaces_three_thresholds_apart_stay_apart(n_rows):
    random = np.random.default_rng(n_rows)
    sheets = np.column_stack([random.uniform(0, 15, (2 * n_rows, 2)), np.repeat([0, 3], n_rows)])
    turned = sheets @ np.linalg.qr(random.normal(size=(3, 3)))[0]
    first, second = np.split(covey.CFPlus(1.0, valley=0).fit_predict(turned), 2)
    assert (set(first) - {-1}).isdisjoint(second)
    assert min(np.mean(first >= 0), np.mean(second >= 0)) > 0.95
