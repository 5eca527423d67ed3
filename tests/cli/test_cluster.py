"""Columns, parameters, groups and the table of clusters."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import covey as library


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("", lambda: library.CFPlus()),
        ("--n-clusters 2 --assign-all", lambda: library.CFPlus(n_clusters=2, assign_all=True)),
        (
            "--threshold 0.2 --valley 0 --min-cluster-size 2",
            lambda: library.CFPlus(0.2, valley=0, min_cluster_size=2),
        ),
        ("--metric cosine --threshold 0.01", lambda: library.CFPlus(0.01, metric="cosine")),
        ("--method snn --threads 1", lambda: library.SNN()),
        (
            "--n-neighbors 8 --min-shared 4 --min-density 20 --density sum",
            lambda: library.SNN(8, 4, 20, density="sum"),
        ),
    ],
)
def test_labels_equal_the_librarys(covey, blobs, flags, estimator):
    expected = estimator().fit_predict(blobs).tolist()
    assert covey.labels("cluster", "blobs.parquet", *flags.split(), "--save", "m.covey") == expected
    assert covey.labels("predict", "m.covey", "blobs.parquet") == expected
    assert library.load("m.covey").labels_.tolist() == expected


@pytest.mark.parametrize("flags", ["", "--threshold 0.5", "--scale"])
def test_streaming_gives_what_memory_gives(covey, blobs, flags, request):
    blobs.mask(blobs.index.to_series() % 7 == 0).to_parquet("in.parquet")
    held = covey.labels("cluster", "in.parquet", *flags.split(), "--clusters", "held.csv")
    request.getfixturevalue("tiny_batches")
    assert (
        covey.labels("cluster", "in.parquet", *flags.split(), "--clusters", "streamed.csv") == held
    )
    pd.testing.assert_frame_equal(pd.read_csv("streamed.csv"), pd.read_csv("held.csv"))


def test_ids_and_labels_are_left_out_and_named(covey, blobs, towns):
    extras = {"row_id": 7.5, "serial": range(120), "label": 0.5, "kind": towns, "area": "007"}
    blobs.assign(**extras).to_csv("in.csv")
    summary = covey.summary("cluster", "in.csv")
    assert summary["columns"] == ["x", "y"]
    assert all(name in summary["notes"][0] for name in extras)


def test_whole_number_coordinates_are_kept(covey, blobs):
    (blobs * 1000).astype(int).to_csv("in.csv", index=False)
    assert covey.summary("cluster", "in.csv")["columns"] == ["x", "y"]


@pytest.mark.parametrize(
    ("flags", "metric", "threshold"),
    [
        ("--threshold 2km", "geo", 2000),
        ("--threshold 300", "geo", 300),
        ("--columns LON,lat --threshold 1mi", "geo", 1609.344),
        ("--columns lat,lon --threshold 0.01", "euclidean", 0.01),
        ("--metric euclidean --threshold 0.01", "euclidean", 0.01),
    ],
)
def test_units_and_axis_order(covey, places, flags, metric, threshold):
    summary = covey.summary("cluster", "places.csv", *flags.split())
    assert (summary["metric"], summary["columns"]) == (metric, ["lat", "lon"])
    assert summary["parameters"]["threshold"] == pytest.approx(threshold)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("places.csv --columns latitude,lon", 'Did you mean "lat"?'),
        ("places.csv --lat lon --lon lat", "swapped"),
        ("places.csv --lat lat", "both --lat and --lon"),
        ("places.csv --columns name,lat", "No row"),
        ("places.csv --threshold nan", "threshold"),
        ("places.csv --threshold 5parsecs", "not a distance"),
        ("places.csv --threshold 1km --method snn", "--threshold does not apply"),
        ("places.csv --scale", "--scale"),
        ("places.csv --by name --save m.covey", "--save"),
        ("places.csv -o out.docx", ".parquet"),
        ("places.csv -o out.npy", "numbers"),
        ("places.csv --plot map.txt", ".png"),
        ("places.csv --master local", "--engine"),
        ("blobs.parquet --threshold 100m", "--lat"),
        ("blobs.parquet --columns x,y --threshold 100m", "--lat y --lon x"),
        ("blobs.parquet --columns x --clusters c.geojson", "two columns"),
        ("absent.csv", "absent.csv does not exist"),
    ],
)
def test_mistakes_name_the_way_out(covey, places, blobs, arguments, words):
    assert words in covey.refusal("cluster", *arguments.split())


def test_limits_are_refused(covey, places, monkeypatch):
    np.save("wide.npy", np.zeros((2, 7)) + 0.5)
    monkeypatch.setattr("covey.io.values.MOST_COLUMNS", 6)
    assert "the limit is 6" in covey.refusal("cluster", "wide.npy")
    monkeypatch.setattr("covey.cli.pipeline.most_rows_held", lambda *_: 100)
    assert "room for 100 rows" in covey.refusal("cluster", "places.csv", "--by", "name")
    np.save("long.npy", np.random.default_rng(0).random((50_000, 2)))
    assert "limit is 1,000" in covey.refusal("cluster", "long.npy", "--n-neighbors", 1500)


def test_an_existing_cluster_column_is_never_overwritten(covey, places, towns):
    places.assign(cluster="old").to_csv("in.csv", index=False)
    assert "--cluster-column" in covey.refusal("cluster", "in.csv", "-o", "out.csv")
    covey.summary(
        "cluster", "in.csv", "-o", "out.csv", "--cluster-column", "new", "--threshold", "1km"
    )
    assert pd.read_csv("out.csv")[["cluster", "new"]].to_numpy().tolist() == [
        ["old", t] for t in towns
    ]


def test_scale_is_saved_with_the_model(covey, blobs, towns):
    (wide := blobs * [1, 1e6]).to_parquet("in.parquet")
    assert "--scale" in covey.summary("cluster", "in.parquet")["notes"][0]
    assert (
        covey.labels("cluster", "in.parquet", "--scale", "--threshold", 0.3, "--save", "m.covey")
        == towns
    )
    assert covey.labels("predict", "m.covey", "in.parquet") == towns
    model = library.load("m.covey")
    assert model.predict(wide).tolist() == towns
    assert model.clusters_.center_y[2] == pytest.approx(wide.y[100:].mean())


def test_weights_that_are_shares_change_nothing(covey, blobs):
    blobs.assign(w=1 / 120).to_parquet("in.parquet")
    unweighted = covey.labels("cluster", "blobs.parquet")
    assert covey.labels("cluster", "in.parquet", "--weight", "w") == unweighted


def test_weights(covey, blobs):
    blobs.assign(w=[1] * 100 + [10] * 19 + [-1]).to_parquet("in.parquet")
    labels = covey.labels("cluster", "in.parquet", "--weight", "w", "--threshold", 2)
    assert labels == [1] * 60 + [2] * 40 + [0] * 19 + [-2]


@pytest.mark.parametrize("flags", ["--threshold 2", "--method snn", "--n-clusters 3"])
def test_each_group_is_clustered_on_its_own(covey, blobs, flags):
    parts = [blobs.assign(site="a"), blobs[30:].assign(site=None), blobs[:1].assign(site="tiny")]
    frame = pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)
    frame.to_csv("in.csv", index=False)
    frame["cluster"] = covey.labels(
        "cluster", "in.csv", "--by", "site", *flags.split(), "--clusters", "c.csv"
    )
    for _, group in frame.groupby("site", dropna=False):
        group[["x", "y"]].to_parquet("group.parquet")
        alone = covey.labels("cluster", "group.parquet", *flags.split()) if len(group) > 1 else [0]
        assert library.scores.adjusted_rand_index(alone, group.cluster) == 1
    table = pd.read_csv("c.csv")
    assert table["size"].tolist() == sorted(
        frame[frame.cluster >= 0].cluster.value_counts(), reverse=True
    )
    assert frame.cluster[table.representative].tolist() == table.cluster.tolist()
    assert frame.site[table.representative].fillna("").tolist() == table.group.fillna("").tolist()


def test_the_table_holds_real_rows(covey, places):
    places.loc[:4, "lat"] = np.nan
    places.to_csv("in.csv", index=False, sep=";", decimal=",")
    covey.summary("cluster", "in.csv", "--threshold", "1km", "--clusters", "c.parquet")
    table = pd.read_parquet("c.parquet")
    assert table["size"].tolist() == [55, 40, 20]
    assert table.radius.between(150, 400).all()
    for name in places:
        assert (
            table[f"representative_{name}"].tolist() == places[name][table.representative].tolist()
        )


def test_no_cluster_at_all_still_writes_everything(covey, blobs):
    outputs = [
        "--clusters",
        "c.geoparquet",
        "--plot",
        "p.png",
        "--report",
        "r.html",
        "--save",
        "m.covey",
        "-o",
        "o.csv",
    ]
    assert covey.summary("cluster", "blobs.parquet", "--threshold", 1e-6, *outputs)["clusters"] == 0
    assert len(pq.read_table("c.geoparquet")) == 0
    assert covey.labels("predict", "m.covey", "blobs.parquet") == [-1] * 120


@pytest.mark.parametrize("method", ["cfplus", "snn"])
@pytest.mark.parametrize(
    "rows", [[[1.5, 2]], [[1.5, 2]] * 30, [[1.5, 2], [2.5, 2]], [[0.5], [1e30]]]
)
def test_tiny_and_constant_inputs(covey, rows, method):
    np.save("in.npy", rows)
    assert len(covey.labels("cluster", "in.npy", "--method", method, "--plot", "p.png")) == len(
        rows
    )


def test_a_cluster_on_the_antimeridian(covey):
    rows = [(lat, lon) for lat in (0, 1e-4, 2e-4) for lon in (179.9999, -179.9999)]
    pd.DataFrame(rows, columns=["lat", "lon"]).to_csv("in.csv", index=False)
    covey.summary("cluster", "in.csv", "--threshold", "50m", "--clusters", "c.geojson")
    (feature,) = json.loads(Path("c.geojson").read_text())["features"]
    assert abs(feature["properties"]["center_lon"]) == pytest.approx(180)
    west, east = (np.array(polygon[0]) for polygon in feature["geometry"]["coordinates"])
    assert (west[:, 0].min(), west[:, 0].max()) == pytest.approx((179.9999, 180), abs=1e-6)
    assert (east[:, 0].min(), east[:, 0].max()) == pytest.approx((-180, -179.9999), abs=1e-6)


def test_formulas_stay_text_in_the_table_and_unchanged_in_the_rows(covey, blobs):
    blobs.assign(**{"=site": "=1+1", "note": "@x", "debt": -5}).to_csv("in.csv", index=False)
    covey.summary(
        "cluster",
        "in.csv",
        "--columns",
        "x,y",
        "--by",
        "=site",
        "-o",
        "o.csv",
        "--clusters",
        "c.csv",
    )
    assert set(pd.read_csv("o.csv")["=site"]) == {"=1+1"}
    table = pd.read_csv("c.csv")
    assert (table.group[0], table.representative_note[0], table.representative_debt[0]) == (
        "'=1+1",
        "'@x",
        -5,
    )
    assert not re.search(r"(^|,)\"?[=@]", Path("c.csv").read_text(), re.MULTILINE)


def test_text_becomes_numbers_in_parquet_only_where_nothing_changes(covey, blobs, tiny_batches):
    codes = {"zeros": "007", "long": "9" * 25, "phone": "+4912", "part": "12E3", "hex": "0x1F"}
    frame = blobs.assign(
        count=str(2**62), **{name: ["1"] * 119 + [code] for name, code in codes.items()}
    )
    frame.to_csv("in.csv", index=False)
    covey.labels("cluster", "in.csv", "--columns", "x,y")
    out = pq.read_table("labels.parquet").drop_columns("cluster").to_pydict()
    assert out == frame.assign(count=2**62).to_dict("list")


def test_parquet_columns_of_any_type_come_through(covey, blobs):
    extras = {
        "when": pa.array(range(120), pa.timestamp("s", "UTC")),
        "kind": pa.array(["a,b", None] * 60).dictionary_encode(),
        "nested": [{"k": [1, None]}] * 120,
        "words": [["a", "b"]] * 120,
        "blob": [b"\xff\x00"] * 120,
        "big": pa.array([2**64 - 1] * 120, pa.uint64()),
        "nothing": pa.nulls(120),
    }
    if int(pa.__version__.split(".")[0]) >= 21:  # older ones cannot write it to Parquet
        extras["view"] = pa.array(["a"] * 120, pa.string_view())
    pq.write_table(pa.table({**blobs, **extras}), "in.parquet")
    covey.summary(
        "cluster",
        "in.parquet",
        "--columns",
        "x,y",
        "-o",
        "o.parquet",
        "--by",
        "kind",
        "--clusters",
        "c.geoparquet",
        "--report",
        "r.html",
    )
    assert pq.read_table("o.parquet").drop_columns("cluster") == pq.read_table("in.parquet")
    covey.summary(
        "cluster", "in.parquet", "--columns", "x,y", "-o", "o.csv.gz", "--clusters", "c.csv"
    )
    row = pd.read_csv("o.csv.gz", dtype=str).iloc[0]
    assert row[["kind", "nested", "blob", "big"]].tolist() == [
        "a,b",
        '{"k": [1, null]}',
        "ff00",
        str(2**64 - 1),
    ]
    assert float(row.x) == blobs.x[0]


def test_far_dates_as_spark_writes_them_come_through(covey, blobs):
    table = pa.table({**blobs, "until": np.full(120, "9999-12-31", "datetime64[us]")})
    pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    covey.labels("cluster", "in.parquet")
    assert pq.read_table("labels.parquet")["until"] == table["until"]


def test_predict_finds_the_models_columns(covey, places, towns):
    covey.summary("cluster", "places.csv", "--threshold", "1km", "--save", "m.covey")
    places[["lon", "lat"]].set_axis(["Longitude", "Latitude"], axis=1).to_csv("a.csv")
    assert covey.labels("predict", "m.covey", "a.csv", "--plot", "p.png") == towns
    places[["lon", "lat"]].set_axis(["p", "q"], axis=1).to_csv("b.csv", index=False)
    assert "The model takes lat, lon" in covey.refusal("predict", "m.covey", "b.csv")
    assert covey.labels("predict", "m.covey", "b.csv", "--lat", "q", "--lon", "p") == towns
    assert "takes 2 columns" in covey.refusal("predict", "m.covey", "b.csv", "--columns", "p")
    assert "not a covey model" in covey.refusal("predict", "a.csv", "b.csv")


@pytest.mark.parametrize("name", ["g.parquet", "g.csv", "g.tsv.zst", "g.npy"])
def test_generate_cluster_score(covey, name):
    flags = ["--n-rows", "900", "--n-clusters", "9", "--spacing", "8"]
    assert covey.summary("generate", "grid", *flags, "-o", name)["rows"] == 900
    assert len(covey.summary("cluster", name, "--threshold", 1, "-o", "o.csv")["columns"]) == 2
    scores = covey.summary("score", "o.csv", "--truth", "column3" if "npy" in name else "label")
    assert scores == {
        "rows": 900,
        "skipped_rows": 0,
        "purity": 1,
        "inverse_purity": 1,
        "adjusted_rand_index": 1,
    }


def test_score_takes_text_classes_and_skips_unlabelled_rows(covey):
    Path("in.csv").write_text("kind,cluster\ncat,0\ncat,0\ndog,0\ndog,-1\ndog,\n")
    scores = covey.summary("score", "in.csv", "--truth", "kind")
    assert (scores["skipped_rows"], scores["purity"]) == (1, 0.75)


def test_the_example_file(covey):
    summary = covey.summary("cluster", Path(__file__).parents[2] / "examples" / "cities.csv")
    assert (summary["metric"], summary["skipped_rows"]) == ("geo", 0)
    assert summary["clusters"] > 10
