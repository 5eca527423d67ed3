"""The Dask entry, on a cluster of two processes."""

import datetime
import os

import numpy as np
import pandas as pd
import pytest

import covey
from covey.engines.plan import Plan
from covey.snn.job import fit as job
from covey.snn.params import SNNParams
from tests.awkward import awkward
from tests.cases import every_case
from tests.engines.support import predict_snn, split

distributed = pytest.importorskip("distributed")

import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402

import covey.dask  # noqa: E402
from covey.engines.dask import DaskEngine, local_cluster  # noqa: E402

pytestmark = [pytest.mark.usefixtures("client"), pytest.mark.xdist_group("dask")]

ROWS = awkward("rounded", 3000, 2)
METHODS = [
    ("CFPlus", {}),
    ("CFPlus", {"threshold": 0.4, "min_samples": 5, "n_clusters": 2}),
    ("CFPlus", {"max_radius": "100km", "metric": "geo", "min_cluster_size": 20}),
    ("SNN", {}),
    ("SNN", {"n_clusters": 2, "min_cluster_size": 9, "search": "approximate"}),
]


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, distributed.Client(cluster) as client:
        yield client


def test_the_cluster_listens_on_loopback_only(client):
    psutil = pytest.importorskip("psutil")
    processes = [os.getpid(), *client.run(os.getpid).values()]
    sockets = [each for pid in processes for each in psutil.Process(pid).net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize(("method", "params"), METHODS)
def test_a_frame_keeps_its_rows_and_gets_the_labels_of_memory(method, params):
    table = pd.DataFrame(ROWS, columns=["x", "y"]).assign(id=np.arange(3000))
    table.index = table.id.to_numpy() // 10
    table.iloc[[2990, 2999], 0] = np.nan, np.inf
    fine = np.isfinite(table.x).to_numpy()
    frame = dd.from_pandas(table, npartitions=4)
    model = getattr(covey.dask, method)(columns=["x", "y"], **params).fit(frame)
    found = model.transform(frame).compute()
    expected = getattr(covey, method)(**params).fit(table.loc[fine, ["x", "y"]])
    pd.testing.assert_frame_equal(found.drop(columns="cluster"), table)
    np.testing.assert_array_equal(found.cluster.isna(), ~fine)
    np.testing.assert_array_equal(found.cluster[fine], expected.labels_)
    np.testing.assert_array_equal(model.sizes_, expected.clusters_["size"])
    pd.testing.assert_series_equal(model.predict(frame).compute(), found.cluster)


@pytest.mark.parametrize("partitions", [1, 16])
def test_an_array_of_many_columns_with_empty_chunks(partitions, either_home):
    rows, new_rows = awkward("blobs", 600, 64), awkward("blobs", 640, 64)[560:]
    array = da.from_array(rows, chunks=((300, 0, 300), (32, 32)))
    model, expected = covey.dask.SNN(partitions=partitions), covey.SNN().fit(rows)
    np.testing.assert_array_equal(model.fit_predict(array).compute(), expected.labels_)
    found = model.predict(da.from_array(new_rows, chunks=(30, 64))).compute()
    np.testing.assert_array_equal(found, expected.predict(new_rows))


def test_an_array_masks_rows_that_have_no_label():
    array = da.from_array(np.vstack([ROWS, [[np.nan, 0]]]), chunks=(1000, 2))
    labels = covey.dask.CFPlus(threshold=0.4, partitions=3).fit_predict(array).compute()
    assert np.flatnonzero(labels.mask).tolist() == [3000]


@pytest.mark.parametrize("method", ["CFPlus", "SNN"])
def test_a_frame_from_parquet_keeps_its_partitions_and_its_values(method, tmp_path, on_workers):
    others = {"tags": [["a", "b"]] * 3000, "day": datetime.date(2020, 1, 2), "unread": 0}
    table = pd.DataFrame(ROWS, columns=["x", "y"]).assign(**others)
    for number in range(6):
        table[500 * number :][:500].to_parquet(tmp_path / f"{number}.parquet", index=False)
    frame = dd.read_parquet(tmp_path).drop(columns="unread")
    model = getattr(covey.dask, method)(columns=frame.columns[:2]).fit(frame)
    found = model.transform(frame).compute()
    pd.testing.assert_frame_equal(found.drop(columns="cluster"), frame.compute())
    np.testing.assert_array_equal(found.cluster, getattr(covey, method)().fit_predict(ROWS))
    assert model.predict(frame).npartitions == frame.npartitions
    np.testing.assert_array_equal(model.predict(frame).compute(), found.cluster)


@pytest.mark.slow
@every_case
def test_the_right_result(case, method, params):
    rows, estimator = case.rows(), {"cfplus": covey.dask.CFPlus, "snn": covey.dask.SNN}[method]
    array = da.from_array(rows, chunks=(len(rows) // 3 + 1, -1))
    case.check(method, estimator(partitions=2, **params).fit_predict(array).compute())


def test_mistakes_are_named():
    frame = dd.from_pandas(pd.DataFrame({"lon": [1.0], "lat": [2.0], "name": ["a"]}), 1)
    for params, message in [
        ({}, '"name" is not numeric'),
        ({"metric": "precomputed"}, "works only in memory"),
        ({"columns": ["x"]}, 'no column "x"'),
        ({"columns": ["lon"], "metric": "geo"}, "latitude then longitude"),
    ]:
        with pytest.raises(covey.CoveyError, match=message):
            covey.dask.SNN(**params).fit(frame)
    with pytest.raises(covey.CoveyError, match="window works only in memory"):
        covey.dask.CFPlus(threshold=1, window="1d")
    with pytest.raises(covey.CoveyError, match="data in memory"):
        covey.dask.CFPlus().fit(ROWS)
    for call in covey.dask.CFPlus().transform, covey.dask.CFPlus().predict:
        with pytest.raises(covey.CoveyError, match="not fitted"):
            call(frame)
        with pytest.raises(covey.CoveyError, match="data in memory"):
            call(frame.compute())


def test_a_worker_that_dies_changes_nothing(tmp_path):
    marker = tmp_path / "died"

    class Deadly(DaskEngine):
        rounds = 0

        def exchange(self, work, parts, inputs):
            self.rounds += 1

            def die_once(part, packets):
                if part == 0 and not marker.exists():
                    marker.touch()
                    os._exit(1)
                return work(part, packets)

            return super().exchange(die_once if self.rounds == 5 else work, parts, inputs)

    model = job.cluster(split(ROWS, 3, Deadly()), SNNParams(n_neighbors=20), Plan(4)).model
    labels = predict_snn(model, ROWS, engine=DaskEngine())
    assert marker.exists()
    np.testing.assert_array_equal(labels, covey.SNN(n_neighbors=20).fit_predict(ROWS))


@pytest.mark.parametrize("method", ["CFPlus", "SNN"])
def test_a_model_saves_and_loads_with_x_as_longitude(method, either_home, tmp_path):
    table = pd.DataFrame(ROWS / 100 + [120, 60], columns=["x", "y"])
    frame = dd.from_pandas(table, npartitions=3)
    expected = getattr(covey, method)(metric="geo").fit_predict(table.to_numpy()[:, ::-1])
    model = getattr(covey.dask, method)(metric="geo").fit(frame)
    model.save(tmp_path / "model")
    loaded = covey.dask.load(tmp_path / "model")
    assert (type(loaded), loaded.chosen_) == (type(model), model.chosen_)
    np.testing.assert_array_equal(loaded.sizes_, model.sizes_)
    np.testing.assert_array_equal(loaded.predict(frame).compute(), expected)
    np.testing.assert_array_equal(covey.load(tmp_path / "model").predict(table), expected)


def test_times_and_vectors_are_read_as_in_memory(tmp_path):
    times = pd.Series(pd.to_datetime(ROWS[:, 0].round(3), unit="s")).mask(np.arange(3000) == 7)
    table = pd.DataFrame({"time": times, "vector": list(ROWS)})
    table.to_parquet(tmp_path / "rows.parquet")
    frame = dd.read_parquet(tmp_path / "rows.parquet")
    found = covey.dask.CFPlus(threshold=0.4, columns="time").fit_predict(frame).compute()
    assert found.isna().tolist() == times.isna().tolist()
    assert found.dropna().tolist() == [*covey.CFPlus(0.4).fit_predict(table[["time"]].dropna())]
    covey.dask.SNN(columns="vector").fit(frame).save(tmp_path / "model")
    found = covey.dask.load(tmp_path / "model").predict(frame).compute()
    np.testing.assert_array_equal(found, covey.SNN().fit_predict(ROWS))


def test_hotspots_in_metres():
    places = pd.DataFrame(
        np.random.default_rng(0).normal(50, 0.01, (900, 2)), columns=["lon", "lat"]
    )
    params = {"max_radius": "300m", "n_clusters": 4}
    found = covey.dask.CFPlus(**params).fit_predict(dd.from_pandas(places, npartitions=3))
    np.testing.assert_array_equal(found.compute(), covey.CFPlus(**params).fit_predict(places))
    with pytest.raises(covey.CoveyError, match="window works only in memory"):
        covey.dask.CFPlus(threshold=1, window="1d")
