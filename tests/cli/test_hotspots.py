"""--max-radius, --time and --window."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covey as library
from tests.api.test_units import EVENTS, TOWNS, VISITS

TIMED = ("--time", "time", "--window", "1d")
DISTANCES = pytest.mark.parametrize("flag", ["--threshold", "--max-radius"])


@pytest.fixture(autouse=True)
def events(tmp_path):
    EVENTS.to_csv(tmp_path / "in.csv", index=False)


@pytest.mark.parametrize("way", ["memory", "streamed", "engine"])
def test_the_top_hotspots(covey, way, request):
    request.getfixturevalue("tiny_batches") if way == "streamed" else None
    flags = ["--max-radius", "15m", "--n-clusters", 2, *["--engine", "local"] * (way == "engine")]
    labels = covey.labels("cluster", "in.csv", *flags, "--clusters", "c.csv", "--save", "m")
    model = library.CFPlus(max_radius="15m", n_clusters=2).fit(EVENTS[["lat", "lon"]])
    assert labels == model.labels_.tolist() == covey.labels("predict", "m", "in.csv")
    assert np.allclose(pd.read_csv("c.csv").radius, model.clusters_.radius)


def test_each_group_has_its_own_top(covey):
    flags = "--max-radius", "200m", "--n-clusters", 1, "--by", "time:date"
    assert covey.labels("cluster", "in.csv", *flags) == [0] * 60 + [1] * 40 + [-1] * 20


@DISTANCES
@pytest.mark.parametrize("streamed", [False, True])
def test_space_and_time(covey, flag, streamed, request):
    request.getfixturevalue("tiny_batches") if streamed else None
    EVENTS.assign(time=EVENTS.time.mask(EVENTS.index == 0)).to_csv("in.csv", index=False)
    outputs = "--clusters", "c.geojson", "--save", "m", "--plot", "p.png", "--report", "r.html"
    labels = covey.labels("cluster", "in.csv", flag, "200m", *TIMED, *outputs, "--scores")
    assert labels == [-2, *VISITS[1:]]
    second = json.loads(Path("c.geojson").read_text())["features"][1]["properties"]
    assert {second[name][:10] for name in ("center_time", "time_first", "time_last")} == {
        "2024-03-08"
    }
    assert covey.labels("predict", "m", "in.csv", "--plot", "p.png") == labels
    assert library.load("m").predict(EVENTS).tolist() == VISITS.tolist()
    EVENTS.rename(columns={"time": "when"}).to_parquet("other.parquet")
    assert "--time" in covey.refusal("predict", "m", "other.parquet")
    assert covey.labels("predict", "m", "other.parquet", "--time", "when") == VISITS.tolist()


def test_the_summary_tells_when(covey):
    text = covey("cluster", "in.csv", "--max-radius", "200m", *TIMED).out
    assert "max_radius 200 m" in text
    assert "window 1 d" in text
    assert "around 2024-03-08" in text


def test_plain_columns_and_a_time_that_is_a_number(covey):
    frame = pd.DataFrame({"frame": 70.0 * (VISITS == 1), "x": 9.0 * TOWNS, "y": EVENTS.lon})
    frame.to_parquet("in.parquet")
    flags = "--threshold", 1, "--time", "frame", "--window", 10, "--clusters", "c.csv"
    assert covey.labels("cluster", "in.parquet", *flags, "--save", "m") == VISITS.tolist()
    assert pd.read_csv("c.csv").center_frame.tolist() == pytest.approx([0, 70, 0])
    assert covey.labels("predict", "m", "in.parquet") == VISITS.tolist()


def test_a_scan_in_feet_with_a_time(covey):
    pytest.importorskip("pyproj")
    frame = pd.DataFrame({"x": 1e6, "y": 2e5 + 30 * TOWNS, "z": np.arange(120) % 2 * 5.0})
    frame.assign(time=EVENTS.time).to_parquet("in.parquet")
    flags = "--columns", "x,y,z", "--crs", "EPSG:2263", "--max-radius", "2m", *TIMED
    outputs = "--clusters", "c.csv", "--save", "m", "--report", "r.html"
    assert covey.labels("cluster", "in.parquet", *flags, *outputs) == VISITS.tolist()
    assert pd.read_csv("c.csv").radius.tolist() == pytest.approx([0.762] * 3, abs=0.001)
    assert covey.labels("predict", "m", "in.parquet") == VISITS.tolist()


@DISTANCES
def test_suggest(covey, flag):
    found = covey.summary("suggest", "in.csv", flag, "200m", *TIMED)
    assert found["chosen"] == {flag[2:].replace("-", "_"): 200}
    assert [each["n_clusters"] for each in found["scales"] if each["chosen"]] == [3]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--threshold 1m --time time", "--window"),
        ("--threshold 1m --window 1d", "such as time"),
        ("--time time --window 1d", "threshold"),
        ("--threshold 1m --time time --window 1d --engine local", "window works only in memory"),
        ("--time time --window 1d --method snn", "--window does not apply"),
        ("--threshold 1 --time lat --columns lat,lon --window 1d", "leave it out of --columns"),
        ("--max-radius 1m --assign-all", "max.radius"),
        ("--max-radius auto", "max.radius"),
        ("--threshold 1m --time time --window auto", "window"),
    ],
)
def test_mistakes(covey, flags, message):
    assert re.search(message, covey.refusal("cluster", "in.csv", *flags.split()))


def test_a_part_of_a_time_is_summarized(covey):
    flags = "--summarize", "weekday", "--summarize", "time:date", "--summarize", "time"
    covey.summary("cluster", "in.csv", "--max-radius", "200m", *flags, "--clusters", "c.csv")
    first = pd.read_csv("c.csv").iloc[0]
    assert (first.time_weekday_1, first.time_weekday_1_share) == ("Friday", 1)
    assert (first.time_date_2, first.time_date_2_share) == ("2024-03-08", 0.4)
    assert first.time_last.startswith("2024-03-08")
    assert "--summarize lat:hour" in covey.refusal("cluster", "in.csv", "--summarize", "lat:hour")


def test_a_weight_of_dates_is_the_time_until_the_next_row_of_the_group(covey):
    rows = [("a", 0, 0), ("a", 1, 10), ("a", 2, 610), ("b", 0, 5), ("b", 1, 405), ("b", 2, 415)]
    frame = pd.DataFrame(rows[::-1], columns=["who", "lat", "time"]).assign(lon=0)
    frame.assign(time=pd.to_datetime(frame.time + 1e9, unit="s")).to_csv("in.csv", index=False)
    flags = "--max-radius", "30m", "--weight", "time", "--min-cluster-size", 300
    found = covey.summary("cluster", "in.csv", *flags, "--by", "who")["largest"]
    assert [(each["group"], each["size"], round(each["center"][0])) for each in found] == [
        ("a", 600, 1),
        ("b", 400, 0),
    ]
    assert [each["size"] for each in covey.summary("cluster", "in.csv", *flags)["largest"]] == [405]


@pytest.mark.parametrize(("per_day", "is_refused"), [(1, True), (86_400, False), (86_400e3, True)])
def test_a_window_with_a_unit_needs_numbers_that_are_seconds(covey, per_day, is_refused):
    days = (EVENTS.time - pd.Timestamp(0)) / pd.Timedelta(days=1)
    EVENTS.assign(time=days * per_day).to_csv("in.csv", index=False)
    line = "cluster", "in.csv", "--threshold", "200m", "--time", "time", "--window"
    assert covey.labels(*line, per_day) == VISITS.tolist()
    if is_refused:
        assert "may not be seconds" in covey.refusal(*line, "1d")
    else:
        assert covey.labels(*line, "1d") == VISITS.tolist()


def test_a_pile_has_no_density(covey):
    EVENTS.assign(lat=EVENTS.lat.where(TOWNS == 1, 60), lon=10).to_csv("in.csv", index=False)
    outputs = "--clusters", "c.csv", "--report", "r.html"
    covey.summary("cluster", "in.csv", "--max-radius", "200m", *outputs)
    assert pd.read_csv("c.csv").density.isna().tolist() == [True, False]
