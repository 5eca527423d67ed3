"""A file of each format, with covey's reading and writing of it and its library's own."""

import json
import os
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geopandas
import laspy
import numpy as np
import pandas as pd
import plyfile
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet
import pyogrio
import pypcd4
import xlsxwriter
from python_calamine import CalamineWorkbook

from covey.io.reader import Batch, ReadOptions
from covey.io.source import open_source
from covey.io.staging import Staging
from covey.io.writers import write_batches

Job = Callable[[], object]


class Case(NamedTuple):
    library: str
    read: Job
    own_read: Job
    write: Job | None
    own_write: Job | None


def library_cases(scale: int) -> dict[str, Case]:
    """Write the files into the current folder, and return their cases by name."""
    sets = {**_tables(200_000 // scale), **_maps(200_000 // scale), **_scans(2_000_000 // scale)}
    return {
        name: Case(
            library, partial(_read, name), read, write and _writing(name), _synced(write, name)
        )
        for name, (library, read, write) in sets.items()
    }


def _synced(write: Job | None, name: str) -> Job | None:
    """covey puts each output on the disk before it renames it, so the library's goes there too."""

    def synced() -> None:
        write()
        with Path(f"peer{Path(name).suffix}").open("ab") as file:
            os.fsync(file.fileno())

    return write and synced


def _read(name: str) -> list[Batch]:
    with open_source([name], ReadOptions()) as source:
        return list(source.batches())


def _writing(name: str) -> Job:
    """Return what writes the file's rows, which are read beforehand, with a label each."""
    with open_source([name], ReadOptions()) as source:
        batches = [
            Batch(cells.append_column("cluster", pa.repeat(np.int32(7), len(cells))), text)
            for cells, text in source.batches()
        ]

    def write() -> None:
        with Staging([f"out.{name}"]) as staging:
            write_batches(staging, f"out.{name}", batches[0].cells.schema, batches, source)

    return write


def _frame(n_rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    lat, lon, amount = random.uniform(0, 50, (3, n_rows)).round(5)
    kinds = random.choice(["Theft", "Fire", "Traffic stop"], n_rows)
    return pd.DataFrame({"lat": lat, "lon": lon, "amount": amount, "kind": kinds})


def _tables(n_rows: int) -> dict[str, tuple]:
    frame = _frame(n_rows)
    frame.to_json("rows.jsonl", orient="records", lines=True)
    records, cells = frame.assign(cluster=7).to_dict("records"), frame[: n_rows // 4]

    def write_sheet(name: str, cells: pd.DataFrame) -> None:
        with xlsxwriter.Workbook(name) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([list(cells), *cells.itertuples(index=False)]):
                sheet.write_row(number, 0, row)

    write_sheet("rows.xlsx", cells)
    return {
        "rows.jsonl": (
            "PyArrow; json",
            lambda: pyarrow.json.read_json("rows.jsonl"),
            lambda: Path("peer.jsonl").write_text("\n".join(map(json.dumps, records))),
        ),
        "rows.xlsx": (
            "calamine; XlsxWriter",
            lambda: CalamineWorkbook.from_path("rows.xlsx").get_sheet_by_index(0).to_python(),
            lambda: write_sheet("peer.xlsx", cells.assign(cluster=7)),
        ),
    }


def _maps(n_rows: int) -> dict[str, tuple]:
    frame = _frame(n_rows)
    points = geopandas.points_from_xy(frame.pop("lon"), frame.pop("lat"))
    frame = geopandas.GeoDataFrame(frame, geometry=points, crs=4326)
    table = pa.table(frame.assign(cluster=7).to_arrow())

    def write(name: str) -> None:
        Path(name).unlink(missing_ok=True)
        pyogrio.write_arrow(
            table, name, geometry_name="geometry", geometry_type="Point", crs="EPSG:4326"
        )

    frame.to_parquet("map.parquet")
    cases = {
        "map.parquet": (
            "PyArrow",
            lambda: pyarrow.parquet.read_table("map.parquet"),
            lambda: pyarrow.parquet.write_table(table, "peer.parquet"),
        )
    }
    for name in ("map.gpkg", "map.geojson", "map.shp", "map.gpx"):
        (frame[["geometry"]] if "gpx" in name else frame).to_file(name, use_arrow="gpx" not in name)
        written = (
            partial(write, f"peer{Path(name).suffix}")
            if name in ("map.gpkg", "map.geojson")
            else None
        )
        cases[name] = ("pyogrio", partial(pyogrio.read_arrow, name, layer=0), written)
    return cases


def _scans(n_rows: int) -> dict[str, tuple]:
    xyz = np.cumsum(np.random.default_rng(0).normal(0, 0.1, (n_rows, 3)), axis=0)
    scan = laspy.LasData(laspy.LasHeader(version="1.4", point_format=6))
    scan.xyz = xyz
    vertices = np.rec.fromarrays(np.float32(xyz).T, names="x,y,z")
    plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")]).write("scan.ply")
    pypcd4.PointCloud.from_xyz_points(np.float32(xyz)).save("scan.pcd")

    def read_las(name: str) -> list[np.ndarray]:
        points = laspy.read(name)
        names = [*"xyz", *list(points.point_format.dimension_names)[3:]]
        return [np.array(points[name]) for name in names]

    def write_las(name: str) -> None:
        copy = laspy.LasData(deepcopy(scan.header), scan.points)
        copy.add_extra_dim(laspy.ExtraBytesParams("cluster", np.int32))
        copy.write(name)

    def write_ply() -> None:
        labelled = np.rec.fromarrays([vertices[a] for a in "xyz"] + [np.full(n_rows, 7, "i4")])
        plyfile.PlyData([plyfile.PlyElement.describe(labelled, "vertex")]).write("peer.ply")

    def read_columns(records: np.ndarray) -> list[np.ndarray]:
        return [np.array(records[axis]) for axis in "xyz"]

    cases = {}
    for name in ("scan.las", "scan.laz"):
        scan.write(name)
        cases[name] = (
            "laspy",
            partial(read_las, name),
            partial(write_las, f"peer{Path(name).suffix}"),
        )
    return cases | {
        "scan.ply": (
            "plyfile",
            lambda: read_columns(plyfile.PlyData.read("scan.ply")["vertex"].data),
            write_ply,
        ),
        "scan.pcd": (
            "pypcd4",
            lambda: read_columns(pypcd4.PointCloud.from_path("scan.pcd").pc_data),
            None,
        ),
    }
