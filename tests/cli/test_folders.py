"""Folders, globs, archives and table formats: every row is read once, or the run says why not."""

import gzip
import io
import os
import zipfile
from pathlib import Path

import pandas as pd
import pytest

NEAR = ("--threshold", "1km")


def put(name, content=b""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def archive(name, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(name, "w", method) as file:
        for member, content in members.items():
            file.writestr(member, content)
    return name


@pytest.mark.parametrize("inputs", ["h", "h/*", "h/**", "the shell's h/*"])
def test_every_part_of_a_folder_is_read(covey, places, towns, inputs):
    parts = [places[start : start + 24] for start in range(0, 120, 24)]
    put("h/a.csv", parts[0].to_csv(index=False))
    put("elsewhere/b.parquet", parts[1].to_parquet(index=False))
    Path("h/b").symlink_to("../elsewhere")
    Path("h/loop").symlink_to(".") if inputs == "h" else None
    put("h/c/000001_0.gz", gzip.compress(parts[2].to_csv(index=False).encode()))
    put("h/part-00001", parts[3].to_csv(index=False))
    put("h/part-00002", parts[4].to_csv(index=False, header=False))
    for name in ("part-00003", "part-00004.parquet", "_SUCCESS", ".a.csv.crc", "README.md"):
        put(f"h/{name}")
    put("h/_temporary/0/part-0.csv", parts[0].to_csv(index=False))
    words = sorted(Path("h").glob("[!.]*")) if "shell" in inputs else [inputs]
    assert covey.labels("cluster", *words, *NEAR) == towns
    assert pd.read_parquet("labels.parquet").name.tolist() == places.name.tolist()
    note = covey.summary("cluster", *words)["notes"][0]
    assert all(name in note for name in ("part-00003", "part-00004", "README", "_temporary"))
    assert "_SUCCESS" not in note


@pytest.mark.parametrize("inputs", ["h", "h/*", "h/*/*.parquet", "h/year=2020 h/year=2021"])
def test_partition_columns_do_not_depend_on_how_the_folder_is_named(covey, places, inputs):
    years = ["2020"] * 50 + ["2021"] * 70
    places.assign(year=years).to_parquet("h", partition_cols=["year"])
    covey.labels("cluster", *inputs.split())
    assert pd.read_parquet("labels.parquet").year.tolist() == years


def test_other_files_in_a_folder_are_named(covey, places):
    put("h/a.csv", places.to_csv(index=False))
    for name in ("_b.csv", "map.png", "clusters.geojson", "Makefile"):
        put(f"h/{name}", "x")
    summary = covey.summary("cluster", "h")
    assert summary["rows"] == 120
    assert summary["notes"] == ["Passed over h/Makefile, h/_b.csv, h/clusters.geojson, h/map.png."]
    for name in ("a.csv", "clusters.geojson", "Makefile"):
        Path("h", name).unlink()
    assert "map.png" in covey.refusal("cluster", "h")


@pytest.mark.parametrize(
    ("kind", "mark"),
    [
        ("Delta", "_delta_log/00000000000000000001.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/00001-5f2c-4e.metadata.json"),
        ("Iceberg", "metadata/v2.metadata.json"),
    ],
)
@pytest.mark.parametrize("inputs", ["lake", "lake/t", "lake/t/data", "lake/t/*/*.parquet", "link"])
def test_a_table_whose_log_says_what_is_live_is_refused(covey, places, kind, mark, inputs):
    put(f"lake/t/{mark}", '{"a": 1}')
    for name in ("deleted", "live"):
        put(f"lake/t/data/{name}.parquet", places.to_parquet())
    Path("link").symlink_to("lake/t/data")
    assert f"{kind} table" in covey.refusal("cluster", inputs)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("how", ["renamed", "rewritten"])
@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_an_input_that_is_replaced_between_passes(
    covey, places, monkeypatch, request, name, how, streamed
):
    from covey.cli.commands import cluster

    def save(frame, path):
        put(path, frame.to_csv(index=False) if "csv" in name else frame.to_parquet(index=False))

    def prepare_then_replace(*arguments, prepare=cluster.prepare):
        job, before = prepare(*arguments), Path(name).stat()
        save(places[::-1], "other" if how == "renamed" else name)
        Path("other").replace(name) if how == "renamed" else None
        os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))
        return job

    request.getfixturevalue("tiny_batches") if streamed else None
    save(places, name)
    monkeypatch.setattr(cluster, "prepare", prepare_then_replace)
    assert "changed while it was being read" in covey.refusal("cluster", name, "-o", "out.csv")
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("member", ["data.tsv", "d/data.txt", "data.parquet", "../../data.csv"])
def test_the_table_in_an_archive_is_found(covey, places, towns, member):
    table = places.to_parquet() if "parquet" in member else places.to_csv(index=False, sep="\t")
    archive("in.zip", {"README.txt": "1,2\n3,4\n", member: table, "__MACOSX/._data.tsv": "x"})
    assert covey.labels("cluster", "in.zip", *NEAR) == towns
    assert "README.txt" in covey.summary("cluster", "in.zip")["notes"][0]


def test_one_of_several_tables_in_an_archive_must_be_picked(covey, places):
    archive("in.zip", {"a.csv": places.to_csv(), "b.csv": places[:50].to_csv()})
    assert "a.csv, b.csv. Pick one with --layer" in covey.refusal("cluster", "in.zip")
    assert covey.summary("cluster", "in.zip", "--layer", "b")["rows"] == 50


@pytest.mark.parametrize(("offset", "value", "words"), [(8, 1, "encrypted"), (10, 9, "Deflate64")])
def test_archives_that_cannot_be_unpacked(covey, places, offset, value, words):
    content = bytearray(Path(archive("in.zip", {"a.csv": places.to_csv()})).read_bytes())
    content[content.index(b"PK\x01\x02") + offset] = value
    put("in.zip", bytes(content))
    assert words in covey.refusal("cluster", "in.zip")


@pytest.mark.parametrize("name", ["in.zip", "in.xlsx", "in.csv.gz", "in.geojson.gz"])
def test_a_small_file_that_unpacks_past_the_limit(covey, monkeypatch, name):
    monkeypatch.setattr("covey.io.compression.ALWAYS_UNPACKED", 1_000_000)
    start = b'{"type": "FeatureCollection",' if "json" in name else b"x,y\n"
    content = start + b"1.5,2.5\n" * 500_000
    if name.endswith("gz"):
        put(name, gzip.compress(content))
    else:
        archive(name, {"a.csv" if "zip" in name else "[Content_Types].xml": content})
    assert "unpacks to over 1 MB and over 100 times its size" in covey.refusal("cluster", name)


def test_an_archive_on_standard_input(covey, places, towns, monkeypatch):
    content = Path(archive("in.zip", {"a.csv": places.to_csv()})).read_bytes()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert covey.labels("cluster", "-", *NEAR) == towns
