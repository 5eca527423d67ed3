"""Values, types and metadata come through unchanged, and no column is left out unsaid."""

import json
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

SPARK = b"org.apache.spark.sql.parquet.row.metadata"


@pytest.mark.parametrize(
    ("cell", "stays_text"),
    [
        *((cell, True) for cell in ("-007", "-01.5", "1700000000.123456789", "1e-400")),
        *((cell, True) for cell in ("0.1234567890123456789", "-0x1F")),
        *((cell, False) for cell in ("-0.5", "0.30000000000000004", "0.10000000000000001")),
        *((cell, False) for cell in ("1.000000000000000056e-01", "1.500000000000000000", "0.000")),
    ],
)
@pytest.mark.parametrize("output", ["o.parquet", "o.jsonl"])
def test_text_becomes_a_number_only_if_every_digit_stays(covey, blobs, cell, stays_text, output):
    blobs.assign(value=["1"] * 119 + [cell]).to_csv("in.csv", index=False)
    covey.summary("cluster", "in.csv", "--columns", "x,y", "-o", output)
    if output == "o.jsonl":
        last = json.loads(Path(output).read_text().splitlines()[-1])
    else:
        last = pq.read_table(output).to_pylist()[-1]
    assert last["value"] == (cell if stays_text else float(cell))


@pytest.mark.parametrize(
    "cells",
    [["$12.50"], ["12%"], ["3,5 kg"], ["EUR 1,200.00"], ["1.5", "high", "low"], ["2024-01-31"]],
)
@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_a_column_of_near_numbers_is_named(covey, blobs, cells, save):
    getattr(blobs.assign(price=(cells * 120)[:120], name="Ann"), save)("in", index=False)
    summary = covey.summary("cluster", "in")
    assert summary["columns"] == ["x", "y"]
    assert "Left out price (" in summary["notes"][0]
    assert "name" not in summary["notes"][0]


def test_a_flag_that_is_given_twice(covey, blobs):
    blobs.assign(a=[*"pq"] * 60, b=[*"rst"] * 40).to_parquet("in.parquet")
    assert covey.summary("cluster", "in.parquet", "--by", "a", "--by", "b")["groups"] == 6
    twice = ("--columns", "y", "--columns", "x")
    assert covey.summary("cluster", "in.parquet", *twice)["columns"] == ["y", "x"]
    for flags in (
        "--threshold 1 --threshold 2",
        "-o a.csv --output b.csv",
        "--weight x --weight y",
    ):
        assert "given twice" in covey.refusal("cluster", "in.parquet", *flags.split())


def as_spark_writes(frame, path):
    kinds = {"x": "double", "y": "double", "n": "long"}
    fields = [{"name": n, "type": kinds[n], "nullable": True, "metadata": {"k": n}} for n in frame]
    table = pa.Table.from_pandas(frame, preserve_index=False)
    note = json.dumps({"type": "struct", "fields": fields})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.replace_schema_metadata({SPARK: note, "owner": "me"}), path)


def test_sparks_note_lists_every_column(covey, blobs):
    as_spark_writes(blobs[:50], "t/day=1/a.parquet")
    as_spark_writes(blobs[50:].assign(n=1), "t/day=2/a.parquet")
    for inputs in ("t/day=1/a.parquet", "t"):
        covey.labels("cluster", inputs, "--columns", "x,y")
        metadata = pq.read_metadata("labels.parquet").metadata
        fields = json.loads(metadata[SPARK])["fields"]
        assert [field["name"] for field in fields] == pq.read_schema("labels.parquet").names
        assert (fields[0]["metadata"], fields[-1]["type"]) == ({"k": "x"}, "integer")
        assert metadata[b"owner"] == b"me"


def test_several_pandas_files_keep_their_index_and_types(covey, blobs, towns):
    frame = blobs.assign(n=pd.array([1, None] * 60, "Int64"), kind=pd.Categorical([*"ab"] * 60))
    frame.index = pd.Index([f"r{number}" for number in range(120)], name="key")
    frame[:50].to_parquet("a.parquet")
    frame[50:].to_parquet("b.parquet")
    covey.labels("cluster", "a.parquet", "b.parquet", "--columns", "x,y", "--threshold", 2)
    expected = frame.assign(cluster=np.int32(towns))
    pd.testing.assert_frame_equal(pd.read_parquet("labels.parquet"), expected)


def test_a_column_of_uuids(covey, blobs):
    ids = [uuid.UUID(int=number % 2) for number in range(120)]
    column = pa.array([each.bytes for each in ids], pa.uuid())
    pq.write_table(pa.table({**blobs, "key": column}), "in.parquet")
    flags = ("--by", "key", "--clusters", "c.csv")
    covey.summary("cluster", "in.parquet", "blobs.parquet", *flags, "-o", "o.parquet")
    assert pq.read_table("o.parquet")["key"].to_pylist() == ids + [None] * 120
    covey.summary("cluster", "in.parquet", *flags, "-o", "o.csv")
    assert pd.read_csv("o.csv").key.tolist() == list(map(str, ids))


def test_the_work_on_a_wide_file_grows_with_its_width(covey, monkeypatch):
    """Each slice of the first rows costs a step for every column, so it is taken once."""
    from covey.io.source import Source

    rows = np.random.default_rng(0).normal(size=(20, 300)).round(3)
    pd.DataFrame(rows).add_prefix("c").to_csv("in.csv", index=False)
    heads, head = [], Source.head
    watched = property(lambda source: heads.append(head.__get__(source)) or heads[-1])
    monkeypatch.setattr(Source, "head", watched)
    covey.labels("cluster", "in.csv")
    assert len(set(map(id, heads))) == 1
    assert np.array_equal(pd.read_parquet("labels.parquet").iloc[:, :300], rows)


@pytest.mark.parametrize("quote", ["", '"'])
def test_an_over_long_row_is_called_so(covey, tiny_batches, monkeypatch, quote):
    monkeypatch.setattr("covey.io.csv.blocks.LONGEST_ROW", 2000)
    long = f"1,2,{quote}{'a' * 5000}{quote}\n"
    Path("in.csv").write_text("x,y,note\n" + "1.5,2.5,a\n" * 20 + long)
    message = covey.refusal("cluster", "in.csv")
    assert "row 21 is longer than" in message
    assert "never closed" not in message


@pytest.mark.parametrize("columns", ["x,y", "y,x"])
def test_under_geo_x_is_longitude(covey, places, towns, columns):
    places.rename(columns={"lon": "x", "lat": "y"}).to_csv("in.csv", index=False)
    flags = ("--columns", columns, "--metric", "geo", "--threshold", 1000, "--save", "m")
    assert covey.labels("cluster", "in.csv", *flags) == towns
    assert covey.labels("predict", "m", "in.csv", "--columns", columns) == towns
    covey.summary("cluster", "places.csv", "--threshold", "1km", "--save", "m")
    assert covey.labels("predict", "m", "in.csv", "--columns", columns) == towns


@pytest.mark.parametrize("form", ["s", "ms", "ns", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M:%S %p"])
def test_times_are_seconds_and_an_empty_one_is_skipped(covey, towns, form):
    seconds = np.repeat([0, 43_200, 86_400], [60, 40, 20]) + np.arange(120) % 20
    times = pd.Series([*(pd.Timestamp("2024-03-30") + pd.to_timedelta(seconds, "s")), pd.NaT])
    times = times.dt.strftime(form) if "%" in form else times.dt.as_unit(form)
    times.to_frame("when").to_parquet("in.parquet")
    flags = ("--columns", "when", "--threshold", 60)
    assert covey.labels("cluster", "in.parquet", *flags) == [*towns, -2]
    center = covey.summary("cluster", "in.parquet", *flags)["largest"][1]["center"]
    assert center == [pd.Timestamp("2024-03-30 12:00:09.5").timestamp()]


def vectors(width, shift=0):
    """Three directions at lengths from 1 to 100."""
    random = np.random.default_rng(0)
    rows = np.repeat(random.normal(size=(3, width)), [60, 40, 20], axis=0)
    rows = (rows + random.normal(0, 0.05, rows.shape)) * random.uniform(1, 100, (120, 1))
    pq.write_table(pa.table({"embedding": list(np.float32(rows + shift))}), "in.parquet")
    return "in.parquet"


def test_embeddings_go_by_angle(covey):
    summary = covey.summary("cluster", vectors(64))
    assert (summary["metric"], summary["columns"]) == ("cosine", ["embedding"])
    assert "cosine" in summary["notes"][0]
    by_flags = covey.labels("cluster", "in.parquet", "--columns", "embedding", "--metric", "cosine")
    assert covey.labels("cluster", "in.parquet") == by_flags


def test_other_lists_and_given_distances_stay_euclidean(covey):
    for width, shift, flags in ((3, 0, ""), (64, 1e3, ""), (64, 0, "--threshold 50")):
        summary = covey.summary("cluster", vectors(width, shift), *flags.split())
        assert summary["metric"] == "euclidean"
