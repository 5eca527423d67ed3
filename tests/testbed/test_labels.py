"""Separate hosts give the labels of a fit in memory, whatever befalls a worker."""

import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import covey
from covey.scores import adjusted_rand_index
from tests.testbed import hosts
from tests.testbed.clusters import fault_in_round

pytestmark = [
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.filterwarnings("ignore:Sending large graph"),
]

SNN_VALUES = {"n_neighbors": 30, "min_shared": 13, "min_density": 18}
SETS = {  # the file, its metric, and a threshold
    "mosaic": ("background/smlm_mosaic_s03", "euclidean", 30.0),
    "uber": ("geo/uber_nyc_2014_04_to_06", "geo", 50.0),
    "text": ("text/tweet", "cosine", 0.35),
}


def read(shared_data, name):
    table = pd.read_parquet(shared_data / f"{SETS[name][0]}.parquet")
    return table.drop(columns=["label", "time"], errors="ignore").to_numpy(np.float64)


@pytest.fixture(params=["CFPlus", "SNN"])
def fit(request, cluster, shared_data, monkeypatch):
    """Fit a ninth of the mosaic, with every round. SNN's model stays where it can be lost."""
    monkeypatch.setattr("covey.api.resident.MOST_GATHERED_BYTES", -1)
    mosaic = read(shared_data, "mosaic")
    rows = mosaic[(mosaic < mosaic.max() / 3).all(axis=1)]
    return partial(cluster.fit, request.param, rows, partitions=3)


@pytest.mark.quick
def test_a_worker_has_its_own_covey_and_sees_no_file_of_the_drivers(engine, tmp_path):
    code = "import covey, os, sys; print(covey.__file__, *map(os.path.exists, sys.argv[1:]))"
    command = hosts.on("worker1", sys.executable, "-c", code, tmp_path, __file__)
    said = subprocess.check_output(command, env=hosts.environment("worker1"), text=True)
    assert said.split() == ["/tmp/site/covey/__init__.py", "False", "False"]


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("automatic", [True, False], ids=["automatic", "given"])
@pytest.mark.parametrize("kind", ["CFPlus", "SNN"])
def test_the_labels_of_memory(cluster, shared_data, kind, automatic, name):
    _, metric, threshold = SETS[name]
    given = {} if automatic else SNN_VALUES if kind == "SNN" else {"threshold": threshold}
    rows = read(shared_data, name)
    found = cluster.fit(kind, rows, metric=metric, partitions=None if automatic else 3, **given)()
    expected = getattr(covey, kind)(metric=metric, **given).fit_predict(rows)
    if kind == "SNN":
        assert_array_equal(found, expected)
    else:
        assert adjusted_rand_index(expected, found, noise="singletons") >= 0.98


def test_a_worker_killed_in_any_round(cluster, fit):
    check_every_round(cluster, fit)


@pytest.mark.parametrize(("kind", "given"), [("CFPlus", {}), ("SNN", {"search": "approximate"})])
def test_a_worker_killed_in_any_round_on_embeddings(cluster, shared_data, kind, given):
    table = pd.read_parquet(shared_data / "text" / "agnews.parquet")  # enough rows for many cells
    rows = table.drop(columns="label").to_numpy()[:, :32]
    given = given | {"metric": "cosine", "partitions": 3}
    check_every_round(cluster, partial(cluster.fit, kind, rows, **given))


def check_every_round(cluster, fit):
    with fault_in_round(None, None) as (every_round, _):
        calm = fit()()
    for number in range(len(every_round)):
        with fault_in_round(number, hosts.kill) as (_, struck):
            assert_array_equal(fit()(), calm)
        assert struck
        cluster.restore()


def test_a_worker_cut_off_for_30_seconds(fit):
    def cut_off(host):
        hosts.plug(host, False)
        time.sleep(30)
        hosts.plug(host, True)

    calm = fit()()
    with fault_in_round(3, cut_off) as (_, struck):
        assert_array_equal(fit()(), calm)
    hosts.kill(struck[0])  # Dask may be closing it, so the next test starts it afresh


@pytest.mark.quick
def test_two_workers_lost_between_fit_and_transform(fit):
    label = fit()
    calm = label()
    for host in hosts.WORKERS[1:]:
        hosts.kill(host)
    assert_array_equal(label(), calm)


def test_all_workers_lost(fit, monkeypatch):
    monkeypatch.setenv("COVEY_WORKER_TIMEOUT", "3")
    with (
        fault_in_round(3, lambda _: list(map(hosts.kill, hosts.WORKERS))),
        pytest.raises(covey.CoveyError, match="lost all its workers"),
    ):
        fit()
