"""LAS, LAZ, PLY and PCD."""

from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import plyfile
import pyproj
import pytest

FOOT = 1200 / 3937
NEAR = ("--threshold", "1m")


@pytest.fixture
def boxes():
    """Three boxes 0.6 m wide. The first two lie one above the other."""
    centers = np.repeat([[0, 0, 0], [0, 0, 6], [6, 0, 0]], [60, 40, 20], axis=0)
    return centers + np.random.default_rng(0).uniform(0, 0.6, (120, 3))


def save_las(xyz, name, crs=None, point_format=7, scales=(0.001,) * 3):
    header = laspy.LasHeader(
        version="1.4" if point_format > 5 else "1.2", point_format=point_format
    )
    header.offsets, header.scales = np.floor(xyz.min(axis=0)), np.array(scales)
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams("height", "i2", scales=np.array([0.1]), offsets=np.array([0.0])),
            laspy.ExtraBytesParams("normal", "3f4"),
        ]
    )
    if crs:
        header.add_crs(pyproj.CRS(crs))
    scan = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(xyz), header=header))
    raw = scan.points.array.view(np.uint8)
    raw[:] = np.random.default_rng(1).integers(100, size=raw.shape)
    scan.xyz = xyz
    scan.write(name)
    return name


@pytest.mark.parametrize(("point_format", "output"), [(3, "o.laz"), (7, "o.las"), (8, "o.laz")])
def test_every_field_is_kept(covey, boxes, towns, tiny_batches, point_format, output):
    save_las(np.add(boxes, [5e5, 4e6, 0]), "in.laz", "EPSG:32618", point_format)
    covey.summary("cluster", "in.laz", *NEAR, "--where", "x < 500003", "-o", output)
    given, out = laspy.read("in.laz"), laspy.read(output)
    for name in given.points.array.dtype.names:
        assert np.array_equal(out.points.array[name], given.points.array[name]), name
    assert (out.cluster.dtype, out.cluster.tolist()) == (np.int32, towns[:100] + [-2] * 20)
    assert out.header.parse_crs() == given.header.parse_crs()
    assert out.header.are_points_compressed == (output == "o.laz")
    assert np.array_equal(out.header.maxs, given.header.maxs)


def test_the_conifers_come_back_whole(covey, shared_data):
    path = shared_data / "formats" / "MixedConifer.laz"
    covey.summary("cluster", path, "--where", "z > 5", *NEAR, "-o", "o.laz")
    given, out = laspy.read(path), laspy.read("o.laz")
    assert all(
        np.array_equal(out[name], given[name]) for name in given.point_format.dimension_names
    )
    assert np.array_equal(out.cluster == -2, given.Z <= 500)
    assert out.header.parse_crs().to_epsg() == 26912


@pytest.mark.parametrize(
    ("crs", "up"),
    [
        ("EPSG:2263", FOOT),
        ("EPSG:2263+5703", 1),
        ("EPSG:32618+6360", FOOT),
        ("EPSG:3857", 1),
        ("EPSG:4326", 1),
    ],
)
def test_a_metre_is_a_metre_in_any_system(covey, boxes, towns, crs, up):
    to_crs = pyproj.Transformer.from_crs(32618, pyproj.CRS(crs).to_2d(), always_xy=True)
    xy = to_crs.transform(boxes[:, 0] + 585_000, boxes[:, 1] + 4_506_000)
    scales = (1e-9, 1e-9, 1e-3) if "4326" in crs else (1e-3,) * 3
    save_las(xyz := np.column_stack([*xy, boxes[:, 2] / up]), "in.las", crs, scales=scales)
    assert covey.labels("cluster", "in.las", *NEAR, "--save", "m") == towns
    assert covey.labels("predict", "m", "in.las") == towns
    (whole,) = covey.summary("cluster", "in.las", "--threshold", "20m", "--valley", 0)["largest"]
    radius = np.linalg.norm(boxes - boxes.mean(axis=0), axis=1).max()
    assert whole["radius"] == pytest.approx(radius, rel=0.01)
    assert whole["center"] == pytest.approx(xyz.mean(axis=0), abs=1e-3)


def test_a_scan_can_be_clustered_from_above(covey, boxes):
    flags = ("--columns", "x,y", *NEAR)
    assert covey.labels("cluster", save_las(boxes, "in.las"), *flags) == [0] * 100 + [1] * 20


def test_tiles_become_one_file(covey, boxes, towns):
    Path("tiles").mkdir()
    save_las(boxes[:100], "tiles/a.laz", scales=(0.01,) * 3)
    save_las(boxes[100:], "tiles/b.las")
    Path("tiles/notes.txt").write_text("Flown in May")
    covey.summary("cluster", "tiles", *NEAR, "-o", "o.las")
    given = np.vstack([laspy.read(f"tiles/{name}").xyz for name in ("a.laz", "b.las")])
    assert np.allclose(laspy.read("o.las").xyz, given, 0, 1e-9)
    assert laspy.read("o.las").cluster.tolist() == towns


def save_ply(xyz, text=False, byte_order="<"):
    columns = [*np.float32(xyz).T, np.arange(120, dtype="u1")]
    points = np.rec.fromarrays(columns, names="x,y,z,intensity")
    faces = np.array([([0, 1, 2],)], [("vertex_indices", "i4", 3)])
    elements = map(plyfile.PlyElement.describe, (points, faces), ("vertex", "face"))
    plyfile.PlyData(list(elements), text, byte_order).write("in.ply")
    return points


@pytest.mark.parametrize("form", [(True, "="), (False, "<"), (False, ">")])
def test_ply_in_and_out(covey, boxes, towns, form):
    points = save_ply(boxes, *form)
    covey.summary("cluster", "in.ply", *NEAR, "-o", "o.ply")
    out = plyfile.PlyData.read("o.ply")
    assert out["vertex"].data.tolist() == [
        (*p, t) for p, t in zip(points.tolist(), towns, strict=True)
    ]
    assert out["face"]["vertex_indices"][0].tolist() == [0, 1, 2]
    covey.summary("cluster", "in.ply", *NEAR, "-o", "o.laz")
    assert np.allclose(laspy.read("o.laz").xyz, boxes, 0, 1e-6)
    assert laspy.read("o.laz").input_intensity.tolist() == list(range(120))


@pytest.mark.parametrize("name", ["in.las", "in.laz", "in.ply"])
@pytest.mark.parametrize("kept", [0, 10, 240, -700])
def test_a_scan_that_is_cut_off(covey, boxes, name, kept):
    save_ply(boxes) if "ply" in name else save_las(boxes, name)
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    assert f"Cannot read {name}" in covey.refusal("cluster", name, "-o", "o.csv")


def test_a_table_is_a_scan_if_its_axes_are_named(covey, boxes, towns, places):
    pd.DataFrame(boxes, columns=[*"xyz"]).to_csv("in.csv", index=False)
    assert "--columns x,y,z" in covey.refusal("cluster", "in.csv", *NEAR)
    covey.summary("cluster", "in.csv", "--columns", "x,y,z", *NEAR, "-o", "o.las")
    assert laspy.read("o.las").cluster.tolist() == towns
    assert "x, y and z" in covey.refusal("cluster", "places.csv", "-o", "o.las")
