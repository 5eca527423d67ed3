"""The command on the test bed, from S3 to S3."""

import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import FileSelector, S3FileSystem

import covey
from covey.cli.main import main
from tests.testbed import hosts
from tests.testbed.clusters import fault_in_round


@pytest.fixture
def store(engine, shared_data):
    """A bucket that holds the mosaic, laid four times side by side in row groups."""
    for host in hosts.WORKERS:
        if not hosts.processes(host):
            hosts.start_worker(engine, host)
    address = f"{hosts.HEAD}:{hosts.S3_PORT}"
    files = S3FileSystem(endpoint_override=address, scheme="http", allow_bucket_creation=True)
    files.create_dir("bed")
    files.delete_dir_contents("bed")
    mosaic = pd.read_parquet(shared_data / "background" / "smlm_mosaic_s03.parquet")
    table = pd.concat([mosaic.assign(x=mosaic.x + 15_000 * n) for n in range(4)], ignore_index=True)
    pq.write_table(pa.table(table), "bed/in.parquet", 50_000, filesystem=files)
    return files


def arguments(engine, *flags):
    where = ["--columns", "x,y", "--engine", engine, "--master", hosts.MASTERS[engine]]
    return ["cluster", "s3://bed/in.parquet", "-o", "s3://bed/out.parquet", *where, *flags]


@pytest.mark.quick
def test_workers_read_and_write_s3(engine, store):
    command = [
        sys.executable,
        "-m",
        "covey",
        *arguments(engine, "--method", "snn"),
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    table, found = (
        pd.read_parquet(f"bed/{name}.parquet", filesystem=store) for name in ("in", "out")
    )
    expected = table.assign(cluster=covey.SNN().fit_predict(table[["x", "y"]]))
    pd.testing.assert_frame_equal(found, expected)
    logs = [text for host in hosts.WORKERS for text in hosts.logs(host)]
    assert not any(hosts.SECRET in text for text in [run.stdout, run.stderr, *logs])


def test_all_workers_lost_while_writing(engine, store, monkeypatch, capsys):
    monkeypatch.setenv("COVEY_WORKER_TIMEOUT", "3")
    command = arguments(engine, "--threshold", "30", "--quiet")
    with fault_in_round(None, None) as (every_round, _):
        assert main(command) == 0
    store.delete_dir("bed/out.parquet")
    with fault_in_round(len(every_round) - 1, lambda _: list(map(hosts.kill, hosts.WORKERS))):
        assert main(command) == 2
    assert "lost all its workers" in capsys.readouterr().err
    assert [info.base_name for info in store.get_file_info(FileSelector("bed"))] == ["in.parquet"]
