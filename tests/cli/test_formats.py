"""Real files of every format, JSON Lines, and workbooks."""

import datetime as dt
import json
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

NEAR = ("--threshold", "1km")
REAL = {
    "Address_Points.zip": (100, "geo"),
    "MixedConifer.laz": (37_657, "euclidean"),
    "farm_locations.gpkg": (100, "geo"),
    "korita-zbevnica.gpx": (871, "geo"),
    "milk.pcd": (12_575, "euclidean"),
    "min_cut_segmentation_tutorial.pcd": (9311, "euclidean"),
    "natural-earth_cities_geo.parquet": (243, "geo"),
    "places.geojson": (163, "geo"),
    "volcanoes.xlsx": (1413, "geo"),
}


@pytest.mark.parametrize("name", REAL)
def test_a_real_file_needs_no_flag(covey, shared_data, name):
    n_rows, metric = REAL[name]
    for output, read in (("o.parquet", pd.read_parquet), ("o.csv", pd.read_csv)):
        summary = covey.summary("cluster", shared_data / "formats" / name, "-o", output)
        assert (summary["rows"], summary["metric"]) == (n_rows, metric)
        assert summary["skipped_rows"] == (name == "places.geojson")
        assert len(read(output)) == n_rows


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9])
@pytest.mark.parametrize("name", REAL)
def test_a_real_file_that_is_cut_off(covey, shared_data, name, share):
    content = (shared_data / "formats" / name).read_bytes()
    Path(name).write_bytes(content[: int(share * len(content))])
    assert f"Cannot read {name}: " in covey.refusal("cluster", name, "-o", "o.csv")
    assert not Path("o.csv").exists()


@pytest.mark.parametrize(
    ("output", "library", "extra"),
    [("o.xlsx", "xlsxwriter", "excel"), ("o.gpkg", "pyogrio", "geo"), ("o.laz", "laspy", "clouds")],
)
def test_a_missing_extra_gives_the_install_line(covey, places, monkeypatch, output, library, extra):
    for name in [name for name in sys.modules if name.startswith("covey.io.formats.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    assert f'pip install "covey[{extra}]"' in covey.refusal("cluster", "places.csv", "-o", output)


def records(name):
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


@pytest.mark.parametrize("block", [1 << 20, 300])
def test_json_lines_keep_their_values(covey, places, towns, monkeypatch, block):
    monkeypatch.setattr("covey.io.formats.jsonl.BLOCK_BYTES", block)
    rows = places.assign(day="2024-01-31", hash=2**64 - 1).to_dict("records")
    rows[-1] |= {"late": {"tags": ["a\nb"], "at": "2024-01-31"}}
    Path("in.json").write_text("\n".join(map(json.dumps, [*rows, {}])))
    covey.summary("cluster", "in.json", *NEAR, "-o", "o.jsonl")
    labelled = [row | {"cluster": town} for row, town in zip(rows, towns, strict=True)]
    assert records("o.jsonl") == [*labelled, {"cluster": None}]
    covey.labels("cluster", "in.json", *NEAR)
    assert pq.read_table("labels.parquet").to_pylist()[119] == labelled[-1]


def test_any_column_becomes_json(covey, blobs):
    cells = {
        "text": ('a "b" \\ é', 'a "b" \\ é'),
        "lines": ("a\n\x01", "a\n\x01"),
        "whole": (2.0, 2.0),
        "nan": (float("nan"), None),
        "nested": ({"k": [1.5, None, float("inf")]}, {"k": [1.5, None, None]}),
        "time": (dt.datetime(2024, 1, 31, 8, tzinfo=dt.UTC), "2024-01-31T08:00:00.000000Z"),
        "zoned": (
            pd.Timestamp("2024-01-31", tz="Asia/Kolkata"),
            "2024-01-31T00:00:00.000000+05:30",
        ),
        "blob": (b"\xff", "ff"),
    }
    columns = {name: [given] * 119 + [None] for name, (given, _) in cells.items()}
    pq.write_table(pa.table({**blobs, **columns}), "in.parquet")
    covey.summary("cluster", "in.parquet", "--columns", "x,y", "-o", "o.jsonl")
    first, *_, last = records("o.jsonl")
    assert {name: first[name] for name in cells} == {name: to for name, (_, to) in cells.items()}
    assert isinstance(first["whole"], float)
    assert [last[name] for name in cells] == [None] * len(cells)


@pytest.mark.parametrize("block", [1 << 20, 300])
def test_json_lines_as_python_writes_them(covey, places, towns, monkeypatch, block):
    monkeypatch.setattr("covey.io.formats.jsonl.BLOCK_BYTES", block)
    odd = [{"lat": float("nan"), "lon": 1, "big": 10**30}, {"lat": 1, "lon": "n/a", "code": 7}]
    rows = [*places.to_dict("records"), *odd]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert covey.labels("cluster", "in.jsonl", *NEAR) == [*towns, -2, -2]
    out = pd.read_parquet("labels.parquet")
    assert (out.code[0], out.code[121], out.big[120]) == ("00000", "7", str(10**30))


@pytest.mark.parametrize("last", [b'{"lat": 1, "lo', b"[1, 2]", b'{"name": "Zo\xeb"}'])
def test_a_bad_json_line_is_named(covey, last):
    Path("in.jsonl").write_bytes(b'{"lat": 1.5, "lon": 2.5}\n' * 9 + last)
    assert "line 10 is not" in covey.refusal("cluster", "in.jsonl")


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("in.xlsx")
    return "in.xlsx"


def test_a_workbook_with_a_title_and_several_sheets(covey, places, towns):
    rows = [[None, *row] for row in [list(places), *places.to_numpy().tolist()]]
    workbook(
        {
            "Notes": [["About this file"], ["Made in", 2024]],
            "All": [["Report, final"], ["Rows", 120], [], *rows[:9], [], *rows[9:]],
            "Some": rows[:51],
        }
    )
    assert covey.labels("cluster", "in.xlsx", *NEAR) == towns
    assert pd.read_parquet("labels.parquet").drop(columns="cluster").equals(places)
    assert "Notes, Some" in covey.summary("cluster", "in.xlsx")["notes"][0]
    assert covey.summary("cluster", "in.xlsx", "--sheet", "some")["rows"] == 50
    assert 'Did you mean "Some"' in covey.refusal("cluster", "in.xlsx", "--sheet", "Somme")
    assert "no workbook" in covey.refusal("cluster", "places.csv", "--sheet", "All")


def test_a_workbook_keeps_its_cells(covey, places, towns):
    odd = [dt.datetime(2024, 1, 31), dt.datetime(2024, 1, 31, 8, 30)]
    frame = places.assign(when=odd * 60, open=True, mixed=[1.5, "n/a"] * 60, n=3, digits="12")
    rows = [list(frame), *frame.astype(object).to_numpy().tolist()]
    rows[1][2] = "unknown"
    covey.summary("cluster", workbook({"a": rows}), *NEAR, "-o", "o.xlsx")
    labels = ["cluster", None, *towns[1:]]
    written = list(map(list, openpyxl.load_workbook("o.xlsx").active.values))
    assert written == [[*row, label] for row, label in zip(rows, labels, strict=True)]


def test_text_stays_text_in_a_workbook(covey, blobs):
    texts = ["=1+1", "{=A1}", "007", "https://a.example", "<r><t>x</t></r>", "@x"]
    blobs.assign(**{"=note": texts * 20, "long": 2**62 + 1}).to_csv("in.csv", index=False)
    covey.summary("cluster", "in.csv", "--columns", "x,y", "-o", "o.xlsx")
    sheet = openpyxl.load_workbook("o.xlsx").active
    assert [cell.value for cell in sheet["C"][:7]] == ["=note", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["C"]} == {("s", None)}
    assert (sheet["A2"].data_type, sheet["D2"].value) == ("n", str(2**62 + 1))


def test_what_a_workbook_cannot_hold_is_refused(covey, blobs, monkeypatch):
    blobs.assign(note="a" * 40_000).to_parquet("in.parquet")
    assert "32,767 characters" in covey.refusal("cluster", "in.parquet", "-o", "o.xlsx")
    monkeypatch.setattr("covey.io.formats.excel.writer.MOST_ROWS", 100)
    assert "100 rows" in covey.refusal("cluster", "blobs.parquet", "-o", "o.xlsx")
    assert not Path("o.xlsx").exists()


def test_a_stray_cell_in_the_far_corner_is_refused(covey):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("in.xlsx")
    assert "XFD1048576" in covey.refusal("cluster", "in.xlsx")
