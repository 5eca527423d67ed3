"""Geometry and coordinate systems, in and out."""

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import shapely

from covey.io.frames import frame_points
from covey.io.geometry import WGS84, geometry_field, wkb_of
from covey.io.staging import Staging
from covey.io.writers import write_table

NEAR = ("--threshold", "100m")
SYSTEMS = ["EPSG:4326", "EPSG:32618", "EPSG:3857", "EPSG:2263"]


@pytest.fixture
def sites(covey):
    """Three patches in New York, 40 m wide and 400 m apart, beside a price."""
    random = np.random.default_rng(0)
    centers = np.repeat([[-74, 40.7], [-73.995, 40.7], [-74, 40.704]], [60, 40, 20], axis=0)
    points = shapely.points((centers + random.uniform(-2e-4, 2e-4, (120, 2))).round(6))
    cells = {"price": random.normal(size=120), "code": [f"{i:04}" for i in range(120)], "n": 3}
    return gpd.GeoDataFrame(cells, geometry=points, crs=4326)


def save(frame, name):
    if name.endswith("parquet"):
        frame.to_parquet(name, geometry_encoding="geoarrow" if "arrow" in name else "WKB")
    elif name.endswith("zip"):
        frame.to_file("a.shp")
        with zipfile.ZipFile(name, "w") as archive:
            for path in Path().glob("a.*"):
                archive.write(path, f"data/{path}")
    else:
        frame.to_file(name)
    return name


def load(name):
    return gpd.read_parquet(name) if name.endswith("parquet") else gpd.read_file(name)


@pytest.mark.parametrize(
    "name", ["in.parquet", "arrow.parquet", "in.gpkg", "in.shp", "in.zip", "in.geojson"]
)
@pytest.mark.parametrize("output", ["o.parquet", "o.gpkg", "o.geojson"])
def test_rows_go_out_as_they_came_in(covey, sites, towns, name, output):
    given = sites.to_crs(2263)
    given.loc[5, "geometry"] = None
    covey.summary("cluster", save(given, name), *NEAR, "-o", output)
    out, expected = load(output), given.to_crs(4326) if "json" in output else given
    assert out.cluster.fillna(-2).tolist() == [*towns[:5], -2, *towns[6:]]
    assert out.crs == expected.crs
    assert set(out) == {*given, "cluster"}
    assert (out.code.tolist(), out.n.dtype.kind) == (given.code.tolist(), "i")
    assert np.allclose(out.get_coordinates(), expected.get_coordinates(), 0, 1e-8)


@pytest.mark.parametrize("flags", ["", "--threshold 12m", "--method snn"])
def test_the_same_places_in_any_system_give_the_same_clusters(covey, sites, flags):
    sites.get_coordinates().set_axis(["lon", "lat"], axis=1).to_csv("in.csv", index=False)
    expected = covey.labels("cluster", "in.csv", *flags.split(), "--save", "m")
    for crs in SYSTEMS:
        moved = sites.to_crs(crs)
        assert covey.labels("cluster", save(moved, "in.parquet"), *flags.split()) == expected
        assert covey.labels("predict", "m", "in.parquet") == expected
        moved.get_coordinates().to_csv("in.csv", index=False)
        assert covey.labels("cluster", "in.csv", "--crs", crs, *flags.split()) == expected
        assert covey.labels("predict", "m", "in.csv", "--crs", crs) == expected


@pytest.mark.parametrize(
    ("names", "flags"),
    [
        ("Easting Northing", ""),
        ("POINT_X POINT_Y", ""),
        ("Easting Northing", "--columns northing,easting"),
        ("x y", "--columns y,x"),
        ("a b", "--columns a,b"),
        ("a b", "--lat b --lon a"),
    ],
)
def test_projected_columns(covey, sites, names, flags):
    moved = sites.to_crs(2263)
    moved.get_coordinates().set_axis(names.split(), axis=1).to_csv("in.csv", index=False)
    summary = covey.summary(
        "cluster", "in.csv", "--crs", 2263, *NEAR, *flags.split(), "-o", "o.gpkg"
    )
    assert summary["largest"][0]["center"] == pytest.approx([40.7, -74], abs=1e-4)
    assert load("o.gpkg").crs == moved.crs
    assert load("o.gpkg").geom_equals_exact(moved, 1e-6).all()


@pytest.mark.parametrize("output", ["o.geojson", "o.gpkg", "o.geoparquet"])
@pytest.mark.parametrize("flags", ["", "--columns lat,lon --metric euclidean"])
def test_latitude_and_longitude_become_points(covey, places, output, flags):
    places.assign(lon=places.lon % 360, fid=1).to_csv("in.csv", index=False, sep=";", decimal=",")
    covey.summary("cluster", "in.csv", *flags.split(), "-o", output)
    out = load(output)
    assert out.crs.to_epsg() == 4326
    assert np.allclose(out.get_coordinates(), places[["lon", "lat"]])
    assert out[["code", "name"]].to_dict() == places[["code", "name"]].to_dict()


@pytest.mark.parametrize(
    ("prefix", "crs", "flags"),
    [("", 4326, ""), ("SRID=3857;", 3857, ""), ("", 2263, "--crs EPSG:2263")],
)
def test_a_column_of_wkt(covey, sites, towns, prefix, crs, flags):
    moved = sites.to_crs(crs)
    frame = pd.DataFrame(moved.to_wkt(rounding_precision=-1))
    frame.assign(geometry=prefix + frame.geometry).to_csv("in.csv", index=False)
    covey.summary("cluster", "in.csv", *NEAR, *flags.split(), "-o", "o.gpkg")
    out = load("o.gpkg")
    assert (out.cluster.tolist(), out.crs) == (towns, moved.crs)
    assert out.geom_equals_exact(moved, 0).all()


def test_geometry_is_wkt_in_other_formats(covey, sites):
    covey.summary("cluster", save(sites, "in.gpkg"), "-o", "o.csv")
    assert gpd.GeoSeries.from_wkt(pd.read_csv("o.csv").geometry, crs=4326).equals(sites.geometry)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_geometry_without_a_system(covey, sites, towns):
    save(sites.to_crs(2263).set_crs(None, allow_override=True), "in.shp")
    assert covey.summary("cluster", "in.shp")["metric"] == "euclidean"
    assert "--crs" in covey.refusal("cluster", "in.shp", *NEAR)
    assert "--crs" in covey.refusal("cluster", "in.shp", "-o", "o.geojson")
    covey.summary("cluster", "in.shp", *NEAR, "--crs", "EPSG:2263", "-o", "o.parquet")
    assert (load("o.parquet").cluster.tolist(), load("o.parquet").crs) == (towns, "EPSG:2263")


def test_several_geoparquet_files_are_one(covey, sites):
    moved = sites.to_crs(32618)
    covey.summary(
        "cluster", save(moved[:70], "a.parquet"), save(moved[70:], "b.parquet"), "-o", "o.parquet"
    )
    assert load("o.parquet").geometry.equals(moved.geometry)
    about = json.loads(pq.read_schema("o.parquet").metadata[b"geo"])["columns"]["geometry"]
    assert (about["bbox"], about["geometry_types"]) == (list(moved.total_bounds), ["Point"])
    assert "EPSG:4326, but" in covey.refusal("cluster", "a.parquet", save(sites, "c.gpkg"))


@pytest.mark.parametrize("name", ["in.parquet", "in.gpkg", "in.geojson"])
def test_lines_and_polygons_are_refused_by_name(covey, sites, name):
    sites.loc[119, "geometry"] = shapely.box(0, 0, 1, 1)
    assert "a Polygon" in covey.refusal("cluster", save(sites, name))
    assert covey.summary("cluster", name, "--columns", "price", "-o", "o.gpkg")["rows"] == 120
    assert load("o.gpkg").geometry.equals(sites.geometry)


def test_layers(covey, sites):
    sites.to_file("in.gpkg", layer="shops")
    sites.set_geometry(sites.envelope.to_crs(2263).buffer(9)).to_file("in.gpkg", layer="zones")
    assert "not zones" in covey.summary("cluster", "in.gpkg")["notes"][0]
    sites[:50].to_file("in.gpkg", layer="stops")
    assert "shops, stops. Pick one with --layer" in covey.refusal("cluster", "in.gpkg")
    assert covey.summary("cluster", "in.gpkg", "--layer", "Stops")["rows"] == 50
    assert 'Did you mean "stops"' in covey.refusal("cluster", "in.gpkg", "--layer", "stop")


def test_geojson_keeps_ids_dates_and_nested_values(covey):
    cells = {"at": "2024-01-31T08:00:00+02:00", "day": "2024/01/31", "more": {"a": [1, "b"]}}
    point = {"type": "Point", "coordinates": [1.5, 2.5, 30.0]}
    features = [
        {"type": "Feature", "id": i, "properties": cells, "geometry": point} for i in (7, 3)
    ]
    Path("in.json").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    covey.summary("cluster", "in.json", "--min-cluster-size", 1, "-o", "o.geojson")
    first, _ = json.loads(Path("o.geojson").read_text())["features"]
    assert (first["properties"], first["geometry"]) == ({"id": 7, **cells, "cluster": 0}, point)


def test_geojson_with_odd_features(covey, sites):
    collection = json.loads(sites.to_json())
    collection["features"][0]["properties"]["price"] = "n/a"
    Path("in.geojson").write_text(json.dumps(collection))
    summary = covey.summary("cluster", "in.geojson", "--where", "price < 99", "-o", "o.gpkg")
    assert summary["skipped_rows"] == 1
    collection["features"][5]["type"] = "feature"
    Path("in.geojson").write_text(json.dumps(collection))
    assert '"type": "Feature"' in covey.refusal("cluster", "in.geojson")


def test_a_gpx_track_keeps_its_times(covey, shared_data):
    path = shared_data / "formats" / "korita-zbevnica.gpx"
    covey.summary("cluster", path, "-o", "o.gpkg")
    assert load("o.gpkg").time.dropna().iloc[0] == pd.Timestamp("2010-10-03 09:36:30Z")
    assert covey.summary("cluster", path, "--layer", "waypoints")["rows"] == 2
    assert "LineString" in covey.refusal("cluster", path, "--layer", "tracks")


@pytest.mark.parametrize("suffix", ["shp", "dbf", "shx"])
def test_a_shapefile_that_is_cut_off_or_lacks_a_file(covey, sites, suffix):
    save(sites, "in.shp")
    path = Path(f"in.{suffix}")
    path.write_bytes(path.read_bytes()[:-300])
    assert "cut short" in covey.refusal("cluster", "in.shp")
    path.unlink()
    assert f".{suffix}" in covey.refusal("cluster", "in.shp")


def test_mistakes_with_systems(covey, sites, places):
    assert "not known" in covey.refusal("cluster", "places.csv", "--crs", "EPSG:1")
    assert "hold degrees" in covey.refusal("cluster", "places.csv", "--crs", "EPSG:3857")
    assert "says that it is in" in covey.refusal("cluster", save(sites, "a.gpkg"), "--crs", 3857)


@pytest.mark.parametrize("output", ["o.gpkg", "o.geojson"])
def test_gdal_opens_what_is_written(covey, sites, output):
    if not shutil.which("ogrinfo"):
        pytest.skip("needs GDAL's ogrinfo")
    covey.summary("cluster", save(sites.to_crs(2263), "in.parquet"), "-o", output)
    run = subprocess.run(["ogrinfo", "-so", "-al", output], capture_output=True, text=True)
    assert not run.stderr
    crs = f'ID["EPSG",{4326 if "json" in output else 2263}]'
    facts = (
        "Geometry: Point",
        "Count: 120",
        crs,
        "cluster: Integer ",
        "code: String",
        "price: Real",
    )
    assert all(fact in run.stdout for fact in facts)


@pytest.mark.parametrize("output", ["c.geojson", "c.gpkg", "c.parquet"])
def test_a_table_of_outlines(covey, output):
    import pyarrow as pa

    shapes = np.array([shapely.box(-74, 40, -73, 41, ccw=False), None])
    table = pa.table({"rows": [[1, 2], []]})
    table = table.append_column(geometry_field("geometry", WGS84), wkb_of(shapes))
    with Staging([output]) as staging:
        write_table(staging, output, table, crs="EPSG:3857")
    out = load(output)
    assert out.crs == ("EPSG:4326" if "json" in output else "EPSG:3857")
    assert out.to_crs(4326).total_bounds == pytest.approx([-74, 40, -73, 41])
    assert "json" not in output or out.geometry[0].exterior.is_ccw


@pytest.mark.parametrize("crs", SYSTEMS)
def test_a_frame_gives_latitude_and_longitude(sites, crs):
    expected = sites.get_coordinates()[["y", "x"]].to_numpy().copy()
    sites.loc[0, "geometry"], expected[0] = None, np.nan
    for given in (sites.to_crs(crs), sites.to_crs(crs).geometry):
        rows, metric, names = frame_points(given, "euclidean")
        assert np.array_equal(rows, expected, equal_nan=True)
        assert (metric, names) == ("geo", ["lat", "lon"])
    assert frame_points(sites.set_crs(None, allow_override=True), "euclidean")[1] == "euclidean"
    assert frame_points(pd.DataFrame(expected), "geo") is None
