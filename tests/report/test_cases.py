"""What the outputs must not leak, garble or misname."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def customers(places, tmp_path):
    """A file with addresses, in a folder that names a person, and in a guessed encoding."""
    path = tmp_path / "jo_doe" / "customers.csv"
    path.parent.mkdir()
    places.loc[3, "lat"] = None
    places.assign(email="jo@example.org").to_csv(path, index=False, encoding="cp1252")
    return path


@pytest.mark.parametrize("output", ["--report r.html", "--clusters c.geojson", "--plot p.svg"])
def test_what_is_passed_on_holds_no_other_cell_and_no_folder(covey, customers, output):
    outcome = covey("cluster", customers, "--threshold", "1km", *output.split())
    assert outcome.code == 0
    written = Path(output.split()[1]).read_text("utf-8")
    assert "example.org" not in written + outcome.out
    assert "jo_doe" not in written
    assert ("customers.csv" in written) == ("html" in output)


@pytest.mark.parametrize("output", ["--report r.html", "--clusters c.geojson"])
def test_a_column_that_is_asked_for_is_shown(covey, customers, output):
    covey.summary("cluster", customers, "--threshold", "1km", "--show", "Email", *output.split())
    written = Path(output.split()[1]).read_text("utf-8")
    assert "jo@example.org" in written
    assert "Mill" not in written


def test_a_control_character_in_a_name_leaves_the_svg_valid(covey, blobs):
    blobs.rename(columns={"x": "x\x01\x1b\uffff"}).to_parquet("in.parquet")
    covey.summary("cluster", "in.parquet", "--plot", "p.svg")
    assert ElementTree.parse("p.svg").getroot().tag.endswith("svg")


def test_a_pile_has_no_radius(covey):
    pd.DataFrame({"lat": [51.4545] * 700, "lon": -2.5879}).to_csv("in.csv", index=False)
    assert "within 0 m" in covey("cluster", "in.csv", "--clusters", "c.csv").out
    assert pd.read_csv("c.csv")[["radius", "rms_radius"]].to_numpy().tolist() == [[0, 0]]


def test_sums_of_whole_weights_are_not_called_rows(covey, blobs):
    blobs.assign(sales=100).to_parquet("in.parquet")
    outcome = covey("cluster", "in.parquet", "--weight", "sales", "--threshold", 2)
    assert "cluster 0: weight 6,000 within" in outcome.out


@pytest.mark.parametrize("columns", ["lat,lon", "lon,lat"])
def test_geojson_has_longitude_first_under_any_metric(covey, places, columns):
    places.assign(lon=places.lon % 360).to_csv("places.csv")
    flags = ["--columns", columns, "--metric", "euclidean", "--threshold", 0.1]
    covey.summary("cluster", "places.csv", *flags, "--clusters", "c.geojson")
    town = json.loads(Path("c.geojson").read_text("utf-8"))["features"][1]["geometry"]
    assert np.mean(town["coordinates"][0], axis=0) == pytest.approx([-74, 40.7], abs=0.01)


@pytest.mark.parametrize(
    ("names", "offset"), [("xy", 4e5), ("xy", 0), ("ab", 0), (["lon", "lat"], 4e5)]
)
def test_geojson_refuses_what_is_not_degrees(covey, blobs, names, offset):
    (blobs + offset).set_axis(list(names), axis=1).to_parquet("in.parquet")
    flags = ["--columns", ",".join(names), "--metric", "euclidean", "--clusters", "c.geojson"]
    assert "longitude" in covey.refusal("cluster", "in.parquet", *flags)
    assert not Path("c.geojson").exists()
