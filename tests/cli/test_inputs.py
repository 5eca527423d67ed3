"""Files as people save them give the labels of a clean file, and keep their text."""

import codecs
import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import covey as library


def text(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def with_line(frame, number, line):
    lines = text(frame).splitlines()
    return "\n".join([*lines[:number], line, *lines[number:]]) + "\n"


def typed_with_spaces(frame):
    quoted = frame.assign(name='"' + frame.name.str.replace('"', '""') + '"').astype(str)
    return "\n".join(map(", ".join, [quoted.columns, *quoted.to_numpy()]))


SAVED = {
    "semicolons": lambda f: text(f, sep=";", decimal=","),
    "tabs": lambda f: text(f, sep="\t"),
    "bars": lambda f: text(f, sep="|"),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "all quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "all quoted, semicolons": lambda f: text(f, sep=";", decimal=",", quoting=csv.QUOTE_ALL),
    "only a minus sign is not ASCII": lambda f: text(f[["lat", "lon"]]).replace("-", "−"),
    "index": lambda f: text(f, index=True),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "cr": lambda f: text(f, lineterminator="\r"),
    "mixed line ends": lambda f: text(f).replace("\n", "\r\n", 50),
    "no last line end": lambda f: text(f).rstrip(),
    "capitals": lambda f: text(f.rename(columns={"lat": "LATITUDE ", "lon": " Lng"})),
    "longitude first": lambda f: text(f[f.columns[::-1]]),
    "longitude to 360": lambda f: text(f.assign(lon=f.lon % 360)),
    "hemispheres": lambda f: text(f.assign(lat=[f"{abs(v)}° {'NS'[v < 0]}" for v in f.lat])),
    "minus sign": lambda f: text(f).replace("-", "−"),
    "title": lambda f: "Report, final\n\n" + text(f),
    "padded title": lambda f: "Report,,,\n,,,\nRows,120,,\n" + text(f),
    "comments": lambda f: "# Made: today, by us\n# Source: x\n" + text(f),
    "separator hint": lambda f: "sep=;\n" + text(f, sep=";"),
    "two header rows": lambda f: "Details,,Place,\n" + text(f),
    "empty lines": lambda f: with_line(f, 9, "") + "\n\n",
    "line of spaces": lambda f: with_line(f, 9, "   "),
    "trailing separators": lambda f: text(f).replace("\n", ",\n").replace("lon,", "lon"),
    "spaces after separators": typed_with_spaces,
    "line breaks in cells": lambda f: text(f.assign(name=f.name + "\nsecond,line")),
    "R row names": lambda f: text(f.set_axis(f.code), index=True, index_label=False, quoting=2),
    "utf-8 mark": lambda f: text(f).encode("utf-8-sig"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "utf-16 big-endian": lambda f: codecs.BOM_UTF16_BE + text(f).encode("utf-16-be"),
    "utf-16 unmarked": lambda f: text(f).encode("utf-16-le"),
    "cp1252": lambda f: text(f).encode("cp1252"),
    "mac": lambda f: text(f).encode("mac_roman"),
    "shift-jis": lambda f: text(f.assign(name="東京都の表ソ")).encode("cp932"),
}


def save(content, name="in.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@pytest.mark.parametrize("way", SAVED)
def test_ordinary_ways_of_saving_give_the_same_labels(covey, places, towns, way):
    assert covey.labels("cluster", save(SAVED[way](places)), "--threshold", "1km") == towns


@pytest.mark.parametrize("way", SAVED)
def test_batch_edges_change_nothing(covey, places, way, request):
    covey.summary("cluster", save(SAVED[way](places)), "--threshold", "1km", "-o", "whole.tsv")
    request.getfixturevalue("tiny_batches")
    covey.summary("cluster", "in.csv", "--threshold", "1km", "-o", "parts.tsv")
    assert Path("parts.tsv").read_bytes() == Path("whole.tsv").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp850"])
def test_csv_to_csv_keeps_every_byte(covey, places, towns, encoding):
    def saved(frame):
        return text(frame, sep=";", decimal=",", lineterminator="\r\n").encode(encoding)

    summary = covey.summary("cluster", save(saved(places)), "--threshold", "1km", "-o", "out.csv")
    assert Path("out.csv").read_bytes() == saved(places.assign(cluster=towns))
    assert ("guessed" in " ".join(summary["notes"])) == encoding.startswith("cp")


@pytest.mark.parametrize(
    ("name", "encoding"), [("São João", "cp1252"), ("Москва", "cp1251"), ("5 − 3", "utf-8")]
)
def test_one_accent_far_down_the_file_is_decoded(covey, places, name, encoding):
    frame = pd.concat([places.assign(name="plain")] * 30 + [places[:1].assign(name=name)])
    covey.labels("cluster", save(text(frame).encode(encoding)))
    assert pd.read_parquet("labels.parquet").name.iloc[-1] == name


def test_encoding_flag_overrules_the_guess(covey, places):
    covey.labels("cluster", save(text(places).encode("cp850")), "--encoding", "cp850")
    assert pd.read_parquet("labels.parquet").name.tolist() == places.name.tolist()
    assert "--encoding" in covey.refusal(
        "cluster", "in.csv", "--encoding", "utf-8", "-o", "x.parquet"
    )
    assert "not known" in covey.refusal("cluster", "in.csv", "--encoding", "rot13")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_input(covey, places, towns, suffix):
    places.to_csv(f"in.csv.{suffix}", index=False)
    assert covey.labels("cluster", f"in.csv.{suffix}", "--threshold", "1km") == towns
    save(Path(f"in.csv.{suffix}").read_bytes()[:-30], f"cut.csv.{suffix}")
    assert f"Cannot read cut.csv.{suffix}" in covey.refusal("cluster", f"cut.csv.{suffix}")


def test_standard_input_and_output(covey, places, towns, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text(places).encode())))
    outcome = covey("cluster", "-", "-o", "-", "--threshold", "1km")
    assert outcome.out == text(places.assign(cluster=towns))
    assert "3 clusters" in outcome.err


@pytest.mark.parametrize(
    "write",
    [
        lambda f: f.to_csv("in.csv", index=False, header=False),
        lambda f: f.to_csv("in.csv", index=False, header=False, sep=";", decimal=","),
        lambda f: f.set_axis([0, 1], axis=1).to_csv("in.csv"),
        lambda f: f.set_axis([0, 1], axis=1).to_csv("in.csv", index=False),
        lambda f: f.assign(name="a").to_csv(
            "in.csv", index=False, header=False, sep="\t", decimal=","
        ),
        lambda f: np.savetxt("in.csv", f),
        lambda f: np.savetxt("in.csv", f, "%10.3f", header="x y"),
        lambda f: np.savetxt("in.csv", f, delimiter=",", header="x,y"),
        lambda f: (f + 5000).map("{:,.2f}".format).to_csv("in.csv", index=False),
    ],
)
def test_bare_numbers(covey, blobs, towns, write):
    write(blobs)
    assert covey.labels("cluster", "in.csv", "--threshold", 2) == towns


@pytest.mark.parametrize(
    "form", [np.ascontiguousarray, np.asfortranarray, lambda a: a.astype(">f4")]
)
def test_npy_in_and_out(covey, blobs, towns, form):
    np.save("in.npy", rows := form(blobs.to_numpy()))
    covey.summary("cluster", "in.npy", "--threshold", 2, "-o", "out.npy")
    assert np.array_equal(np.load("out.npy"), np.column_stack([rows, towns]))


def test_rows_without_coordinates_keep_their_place(covey, places, towns):
    odd = ["a,x,,", "b,x,n/a,3", "c,x,inf,3", "d,x,91,3", "e,x,about 5,3", "short,row", ",,,"]
    save(with_line(places, 1, "\n".join(odd)) + "End of report\n")
    assert covey.labels("cluster", "in.csv", "--threshold", "1km") == [-2] * 7 + towns + [-2]
    assert pd.read_parquet("labels.parquet").code.tolist()[:6] == [*"abcde", "short"]
    summary = covey.summary("cluster", "in.csv")
    assert (summary["rows"], summary["skipped_rows"]) == (128, 8)
    assert "row 1," in summary["notes"][0]


def test_a_long_stretch_at_the_top_can_be_empty_or_skipped(covey, blobs, towns):
    header, rows = text(blobs).split("\n", 1)
    save(header + "\n" + ",\n" * 3000 + rows)
    assert covey.labels("cluster", "in.csv", "--threshold", 2) == [-2] * 3000 + towns
    save("a remark\n" * 300 + text(blobs))
    assert covey.labels("cluster", "in.csv", "--threshold", 2, "--skip-lines", 300) == towns


def test_a_row_of_units_is_not_the_header(covey, places, towns):
    save(with_line(places, 1, "text,text,degrees_north,degrees_east"))
    assert covey.labels("cluster", "in.csv", "--threshold", "1km") == [-2, *towns]


def test_several_files_line_up_by_name(covey, places, towns):
    Path("parts").mkdir()
    save(text(places[:50]), "parts/a.csv")
    other = places[50:].rename(columns=str.upper).assign(extra="é")
    save(text(other[other.columns[::-1]], sep=";", decimal=",").encode("utf-16"), "parts/b.csv")
    for inputs in (["parts"], ["parts/*.csv"], ["parts/a.csv", "parts/b.csv"]):
        covey.summary("cluster", *inputs, "--threshold", "1km", "-o", "out.csv")
        out = pd.read_csv("out.csv", dtype={"code": str})
        assert out[["code", "name", "cluster"]].equals(
            places[["code", "name"]].assign(cluster=towns)
        )
        assert out.extra.notna().tolist() == [False] * 50 + [True] * 70


def test_a_partitioned_parquet_folder_keeps_its_partition_column(covey, places, towns):
    places.assign(part=["a"] * 50 + ["b c"] * 70).to_parquet("folder", partition_cols=["part"])
    save("", "folder/_SUCCESS")
    assert covey.labels("cluster", "folder", "--threshold", "1km") == towns
    assert pd.read_parquet("labels.parquet").part.tolist() == ["a"] * 50 + ["b c"] * 70


def test_parquet_and_csv_together(covey, places, towns):
    places[:50].to_parquet("a.parquet")
    assert (
        covey.labels("cluster", "a.parquet", save(text(places[50:])), "--threshold", "1km") == towns
    )


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.list_(pa.float64(), 2), pa.large_list(pa.float64()), None]
)
def test_a_column_of_embeddings(covey, blobs, towns, kind):
    vectors = [*blobs.to_numpy().tolist(), None]
    if kind is None:
        name = save(text(pd.DataFrame({"score": 1.5, "embedding": vectors})))
    else:
        pq.write_table(
            pa.table({"score": [1.5] * 121, "embedding": pa.array(vectors, kind)}),
            name := "in.parquet",
        )
    if kind and pa.types.is_fixed_size_list(kind) and int(pa.__version__.split(".")[0]) < 26:
        assert 'pip install "pyarrow>=26"' in covey.refusal("cluster", name)
        return
    assert covey.labels("cluster", name, "--threshold", 2, "--save", "m.covey") == [*towns, -2]
    assert covey.labels("predict", "m.covey", name) == [*towns, -2]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("lat,lon\n", "no rows"),
        ("a,b\nx,y\nz,w\n", "no numeric column"),
        ("lat,lon\n100,5\n200,6\n", "latitude from -90 to 90"),
        ("x,y\n" + "1.5,2.5\n" * 20 + "1,5,2,5\n", "row 21 has 4 cells"),
        ("x,y,name\n" + "1.5,2.5,a\n" * 20 + '1,2,"open\n3,4,b\n', "row 21 is never closed"),
        ('x,y\n"1,234","2,345"\n"3,456","4,567"\n', "--decimal"),
        ("lat,lon\n" + "50,1,6,2\n" * 9, "2 names, but the rows have 4 cells"),
        ("x,y\n1.5 m,2.5\n3.5 m,4.5\n", "Remove the units"),
        ("0,1\n5,6\n7,9\n", "--no-header"),
        ("a_lat,a_lon,b_lat,b_lon\n1.5,2,3,4\n", "--lat"),
        ('v\n"[1, 2]"\n"[1, 2, 3]"\n', "differ in length"),
        (b"PAR1 cut short", "Cannot read in.csv"),
        (b"\x93NUMPY cut short", "Cannot read in.csv"),
        ('[{"lat": 1, "lon": 2}]', "JSON Lines"),
    ],
)
def test_unreadable_or_ambiguous_input_gets_a_message(covey, content, words):
    assert words in covey.refusal("cluster", save(content), "-o", "out.csv")
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_flags_settle_what_is_ambiguous(covey):
    save('x\n"1,234"\n')
    for mark, value in ((",", 1.234), (".", 1234)):
        summary = covey.summary("cluster", "in.csv", "--decimal", mark, "--min-cluster-size", 1)
        assert summary["largest"][0]["center"] == [value]
    save("0,1\n5,6\n7,9\n")
    assert covey.summary("cluster", "in.csv", "--header")["rows"] == 2
    assert covey.summary("cluster", "in.csv", "--no-header")["rows"] == 3
    save("a:b\n1:2\n2020:2021\n1.5:2.5\n")
    summary = covey.summary("cluster", "in.csv", "--separator", ":", "--skip-lines", 2, "--header")
    assert (summary["columns"], summary["rows"]) == (["2020", "2021"], 1)


RAW = {
    "brazil_prf_accidents_2021": ("latitude", "longitude", ";", ","),
    "db_stations_2017": ("BREITE", "LAENGE", ";", ","),
    "nasa_meteorite_landings": ("reclat", "reclong", ",", "."),
    "sncf_stations": ("Y_WGS84", "X_WGS84", ";", "."),
    "usgs_earthquakes_2020": ("latitude", "longitude", ",", "."),
}


@pytest.mark.parametrize("name", RAW)
def test_raw_exports(covey, shared_data, name):
    lat, lon, separator, decimal = RAW[name]
    path = shared_data / "raw" / f"{name}.csv"
    covey.summary("cluster", path, "--lat", lat, "--lon", lon, "-o", "out.csv")
    lines = [
        line.rpartition(separator.encode()) for line in Path("out.csv").read_bytes().splitlines()
    ]
    assert [line[0] for line in lines] == path.read_bytes().splitlines()
    clean = pd.read_csv(path, sep=separator, decimal=decimal, encoding="latin-1")
    expected = library.CFPlus(metric="geo").fit_predict(clean[[lat, lon]].dropna())
    assert [int(line[2]) for line in lines[1:] if line[2]] == expected.tolist()


def test_the_meteorites_at_zero_are_pointed_out(covey, shared_data):
    summary = covey.summary("cluster", shared_data / "raw" / "nasa_meteorite_landings.csv")
    assert {"at": [0, 0], "rows": 760} in summary["piles"]
    assert summary["skipped_rows"] == 605
