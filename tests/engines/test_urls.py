"""With --master, workers read and write Parquet at a URL. The S3 server runs on loopback."""

import json
import os

import numpy as np
import pandas as pd
import pytest

import covey
from covey.cli.main import main
from tests.awkward import awkward
from tests.cli.test_urls import SECRET, bucket, endpoint  # noqa: F401

distributed = pytest.importorskip("distributed")

from covey.engines.dask import local_cluster  # noqa: E402

pytestmark = pytest.mark.xdist_group("dask")

TABLE = pd.DataFrame(awkward("rounded", 3000, 2), columns=["x", "y"]).assign(code="007")
TABLE.loc[1000:1999, "x"] = np.nan  # all of one file


@pytest.fixture(scope="module")
def master():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with local_cluster(2) as cluster:
            yield ["--engine", "dask", "--master", cluster.scheduler_address]


@pytest.fixture
def store(bucket, monkeypatch):  # noqa: F811
    """Three files, each of which is a task."""
    monkeypatch.setattr("covey.cli.distributed.inputs._split_rows", lambda *_: 1000)
    for number in range(3):
        bucket.put(f"in/{number}.parquet", TABLE[1000 * number :][:1000].to_parquet(index=False))
    return bucket


def cluster(capsys, source, output, *flags):
    code = main(["cluster", source, "--columns", "x,y", "-o", str(output), "--json", *flags])
    said = capsys.readouterr()
    assert SECRET not in said.out + said.err
    return json.loads(said.out) if code == 0 else said.err


def fetched(store, name):
    return pd.read_parquet(f"{store.name}/{name}", filesystem=store.files)


@pytest.mark.parametrize("method", ["cfplus", "snn"])
def test_workers_write_what_one_machine_does(store, master, method, tmp_path, capsys, monkeypatch):
    flags = ["--method", method, "--where", "y > -5"]
    expected = cluster(capsys, store.url("in"), tmp_path / "out.parquet", *flags)
    store.put("out.parquet/part-00007.parquet", b"of an earlier run")
    monkeypatch.setattr("covey.cli.features.Features.block", None)  # the driver reads no row
    saving = ["--save", str(tmp_path / "model")]
    found = cluster(capsys, store.url("in"), store.url("out.parquet"), *flags, *master, *saving)
    table = pd.read_parquet(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(fetched(store, "out.parquet"), table)
    written = {name for name in store.contents() if not name[0].isdigit()}
    assert written == {"_SUCCESS", *(f"part-0000{number}.parquet" for number in range(3))}
    for name in ("rows", "skipped_rows", "noise_rows", "clusters", "parameters"):
        assert found[name] == expected[name]
    for ours, theirs in zip(found["largest"], expected["largest"], strict=True):
        assert ours == {name: pytest.approx(value) for name, value in theirs.items()}
    labelled = table.dropna()
    assert SECRET.encode() not in (tmp_path / "model").read_bytes()
    assert [*covey.load(tmp_path / "model").predict(labelled[["x", "y"]])] == [*labelled.cluster]


@pytest.mark.parametrize(("source", "output"), [("in", "out.csv"), ("in.csv", "out.parquet")])
def test_other_formats_need_no_shared_folder(store, master, source, output, tmp_path, capsys):
    store.put("in.csv", TABLE.to_csv(index=False).encode())
    before = set(store.contents())
    cluster(capsys, store.url(source), tmp_path / output, "--method", "snn")
    cluster(capsys, store.url(source), store.url(output), "--method", "snn", *master)
    assert set(store.contents()) - before == {output}
    assert store.contents()[output] == (tmp_path / output).read_bytes()


def test_no_other_file_is_replaced(store, master, capsys):
    store.put("kept.parquet/notes.txt", b"mine")
    store.put("old.parquet/part-00000.parquet", TABLE.to_parquet())
    before, kept, old = store.contents(), store.url("kept.parquet"), store.url("old.parquet")
    assert "such as notes.txt" in cluster(capsys, store.url("in"), kept, *master)
    assert "is an input" in cluster(capsys, old, old, *master)
    assert store.contents() == before


def test_a_failure_leaves_the_earlier_output(store, master, capsys):
    store.put("out.parquet", b"earlier")
    before, saving = store.contents(), ["--save", os.devnull]
    with pytest.MonkeyPatch.context() as patch:  # the last step, when every part is written
        patch.setattr("covey.cli.distributed.workers.write_model", lambda *_: os.close(-1))
        said = cluster(capsys, store.url("in"), store.url("out.parquet"), *master, *saving)
    assert "Bad file descriptor" in said
    assert store.contents() == before
