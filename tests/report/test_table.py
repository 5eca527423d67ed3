"""The table of clusters: its representatives, areas and summaries."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from covey.core.table import Extents, total_rows
from tests.support import SEEDS, awkward_rows


@pytest.fixture
def calls(places):
    frame = places.assign(
        kind=["theft", " theft", "Zoë", "fire", None, "theft"] * 20,
        cost=[1.5, 2, None, 4] * 30,
    )
    frame.loc[:4, "lat"] = np.nan
    frame.to_csv("calls.csv", index=False, sep=";", decimal=",")
    frame.to_parquet("calls.parquet")
    return frame


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", ["calls.csv", "calls.parquet"])
def test_summaries_agree_with_pandas(covey, calls, name, streamed, request):
    if streamed:
        request.getfixturevalue("tiny_batches")
    flags = ["--summarize", "KIND", "--summarize", "cost", "--summarize", "code"]
    labels = covey.labels("cluster", name, "--threshold", "1km", *flags, "--clusters", "c.parquet")
    table = pd.read_parquet("c.parquet")
    for label, line in table.iterrows():
        own = calls[np.equal(labels, label)]
        assert (line.cost_sum, line.cost_mean) == pytest.approx((own.cost.sum(), own.cost.mean()))
        shares = own.kind.str.strip().value_counts() / len(own)
        assert {line[f"kind_{i}"]: line[f"kind_{i}_share"] for i in (1, 2, 3)} == dict(shares)
        assert line.kind_1 == "theft"
        assert line.code_1 == own.code.min()
    assert len(table) == 3


def test_a_cluster_with_no_value_has_empty_summaries(covey, places):
    places.assign(kind=["a"] * 60 + [None] * 60, n=[1] * 60 + [None] * 60).to_parquet("in.parquet")
    flags = ["--threshold", "1km", "--summarize", "kind", "--summarize", "n", "--report", "r.html"]
    covey.summary("cluster", "in.parquet", *flags, "--clusters", "c.csv")
    filled = pd.read_csv("c.csv")[["kind_1", "kind_1_share", "kind_2", "n_sum", "n_mean"]].notna()
    assert filled.to_numpy().tolist() == [[1, 1, 0, 1, 1], [0] * 5, [0] * 5]


@pytest.mark.parametrize("flag", ["--summarize", "--show"])
def test_a_wrong_column_is_named(covey, places, flag):
    assert '"name"?' in covey.refusal("cluster", "places.csv", flag, "nmae", "--clusters", "c.csv")
    assert "Give --clusters" in covey.refusal("cluster", "places.csv", flag, "name")


def test_area_and_density_are_in_the_units_of_the_rows(covey):
    rows = np.random.default_rng(0).uniform(0, [3, 2000], (4000, 2))
    pd.DataFrame(rows, columns=["x", "y"]).to_parquet("in.parquet")
    covey.summary("cluster", "in.parquet", "--scale", "--threshold", 1, "--clusters", "c.csv")
    (line,) = pd.read_csv("c.csv").itertuples()
    assert (line.area, line.density) == pytest.approx((6000, 4000 / 6000), rel=0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_representatives_are_the_first_rows_at_the_five_least_distances(seed):
    random = np.random.default_rng(seed)
    rows, _ = awkward_rows(random)
    labels = random.integers(-1, 6, len(rows)).astype(np.int32)
    extents = Extents(total_rows(rows, labels, 7, "euclidean"), "euclidean")
    for batch in np.array_split(np.arange(len(rows)), min(seed % 5 + 1, len(rows))):
        extents.add(rows[batch], labels[batch], batch[0])
    table = extents.table()
    for label, nearest in enumerate(table.nearest.tolist()):
        own = np.flatnonzero(labels == label)
        squares = sum(np.square(rows[own] - table.centers[label]).T)
        expected = own[np.unique(squares, return_index=True)[1][:5]].tolist()
        assert nearest == expected + [-1] * (5 - len(expected))


@pytest.mark.parametrize("flags", ["", "--by name", "streamed"])
def test_the_command_lists_several_real_rows(covey, calls, flags, request):
    if flags == "streamed":
        flags = request.getfixturevalue("tiny_batches") or ""
    flags = ["--threshold", "1km", "--clusters", "c.parquet", *flags.split()]
    labels = np.array(covey.labels("cluster", "calls.csv", *flags))
    table = pd.read_parquet("c.parquet")
    for line in table.itertuples():
        assert labels[line.representatives].tolist() == [line.cluster] * 5
        assert line.representatives[0] == line.representative
        assert line.representatives_name.tolist() == calls.name[line.representatives].tolist()
    assert len(table) >= 3
    assert "representatives_cost" not in table


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_times_give_the_first_and_the_last(covey, places, name):
    times = pd.Series(pd.date_range("2024-03-01 08:30", periods=120, freq="h")).where(
        places.index > 0
    )
    frame = places.assign(when=times)
    frame.to_csv(name, index=False) if "csv" in name else frame.to_parquet(name)
    flags = ["--threshold", "1km", "--summarize", "when", "--report", "r.html"]
    covey.summary("cluster", name, *flags, "--clusters", "c.parquet")
    table = pd.read_parquet("c.parquet")
    assert table.when_first.tolist() == times[[1, 60, 100]].tolist()
    assert table.when_last.tolist() == times[[59, 99, 119]].tolist()
    assert '"2024-03-01 09:30:00"' in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["c.geojson", "c.gpkg", "c.geoparquet", "c.parquet"])
def test_map_files_have_outlines_in_the_right_crs(covey, name):
    import geopandas

    east, north = np.random.default_rng(0).uniform([985e3, 2e5], [986e3, 201e3], (2000, 2)).T
    points = geopandas.points_from_xy(east, north, crs="EPSG:2263")  # New York, in feet
    geopandas.GeoDataFrame(
        {"kind": "a", "email": "jo@x.org"}, range(2000), geometry=points
    ).to_file("in.gpkg")
    flags = ["--threshold", "100m", "--summarize", "kind", "--report", "r.html"]
    covey.summary("cluster", "in.gpkg", *flags, "--clusters", name)
    found = (geopandas.read_parquet if "parquet" in name else geopandas.read_file)(name)
    assert found.crs.equals("EPSG:4326" if "json" in name else points.crs, ignore_axis_order=True)
    assert points.within(found.to_crs(points.crs).geometry[0]).all()
    assert (found["area"][0], found.kind_1[0]) == (pytest.approx(304.8**2, rel=0.03), "a")
    assert ("representative_email" in found) == (name == "c.parquet")


def test_a_scan_in_feet_has_its_area_in_square_metres(covey):
    rows = np.random.default_rng(0).uniform([985e3, 2e5, 0], [985.1e3, 200.1e3, 5], (3000, 3))
    pd.DataFrame(rows, columns=list("xyz")).to_csv("in.csv", index=False)
    flags = ["--crs", "EPSG:2263", "--columns", "x,y,z", "--threshold", "10m", "--report", "r.html"]
    covey.summary("cluster", "in.csv", *flags, "--clusters", "c.csv")
    assert pd.read_csv("c.csv")["area"].tolist() == pytest.approx([30.48**2], rel=0.03)


def test_text_stays_text_in_a_workbook(covey, places):
    import openpyxl

    places.assign(note="=1+1").to_csv("in.csv", index=False)
    covey.summary(
        "cluster", "in.csv", "--threshold", "1km", "--summarize", "note", "--clusters", "c.xlsx"
    )
    header, first, *_ = openpyxl.load_workbook("c.xlsx").active.rows
    line = {
        title.value: (cell.value, cell.data_type) for title, cell in zip(header, first, strict=True)
    }
    assert (line["size"], line["note_1"]) == ((60, "n"), ("=1+1", "s"))
