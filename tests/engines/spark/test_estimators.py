"""The Spark estimators, both directly and through Connect."""

import datetime
from dataclasses import fields
from decimal import Decimal

import numpy as np
import pandas as pd
import psutil
import pyspark
import pytest
from pyspark.ml.linalg import Vectors

import covey
from covey.api.spark.features import feature_columns
from covey.api.spark.params import in_spark_spelling
from covey.engines.spark.session import check_java
from covey.spark import SNN, CFPlus
from tests.awkward import awkward
from tests.cases import every_case
from tests.engines.spark.support import MARKS, ROWS, XY, frame_of, mostly_on_connect, predictions

pytestmark = MARKS


def test_spark_listens_on_loopback_only(classic):
    assert classic.range(4, numPartitions=2).count() == 4
    processes = psutil.Process().children(recursive=True)
    sockets = [each for process in processes for each in process.net_connections()]
    addresses = {each.laddr.ip for each in sockets if each.status == "LISTEN"}
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@pytest.mark.parametrize(
    "estimator",
    [
        lambda: CFPlus(threshold=1.0, minClusterSize=2, numPartitions=2),
        lambda: SNN(nNeighbors=3, minShared=1, minDensity=2, numPartitions=5),
    ],
    ids=["CFPlus", "SNN"],
)
@mostly_on_connect
def test_every_row_comes_out_once_and_intact(spark, on_workers, estimator):
    features = [(0.0, 1)] * 5 + [(-0.0, 1)] * 5 + [(50.0, 50)]
    features += [(None, 1), (1.0, None), (float("nan"), 1), (float("inf"), 1)]
    others = ("007", Decimal("1.10"), datetime.date(2020, 1, 2), {"a": [1, None]})
    schema = "id long, `x.1` float, y int, code string, price decimal(3,2), day date, more map<string,array<int>>"  # noqa: E501
    frame = spark.createDataFrame([(i, *xy, *others) for i, xy in enumerate(features)], schema)
    model = (
        estimator().setFeaturesCols(["x.1", "Y"]).setPredictionCol("c").fit(frame.repartition(3))
    )
    result = model.transform(frame.repartition(3))
    assert result.schema.fields[:-1] == frame.schema.fields
    rows = sorted(result.collect(), key=lambda row: row.id)
    assert repr([row[:-1] for row in rows]) == repr([tuple(row) for row in frame.collect()])
    assert [row.c for row in rows] == [0] * 10 + [-1] + [None] * 4 == predictions(result, "c")


@pytest.mark.parametrize(("estimator", "local"), [(CFPlus, covey.CFPlus), (SNN, covey.SNN)])
def test_skewed_arrays_of_many_columns(classic, on_workers, estimator, local):
    rows = np.zeros((2000, 64), np.float32)
    rows[::10] = awkward("blobs", 200, 64)
    table = [*enumerate(rows.tolist()), (2000, None), (2001, [None] * 64)]
    frame = classic.createDataFrame(table, "id long, features array<float>")
    model = estimator(numPartitions=2 if estimator is SNN else None).fit(frame)
    assert predictions(model.transform(frame)) == [*local().fit_predict(rows), None, None]


@pytest.mark.slow
@every_case
def test_the_right_result(classic, case, method, params):
    table = pd.DataFrame(case.rows()).add_prefix("x")
    frame = classic.createDataFrame(table.reset_index(names="id")).coalesce(2)
    given = {in_spark_spelling(name): value for name, value in params.items()}
    estimator = {"cfplus": CFPlus, "snn": SNN}[method](featuresCols=list(table), **given)
    case.check(method, predictions(estimator.fit(frame).transform(frame)))


@pytest.mark.slow
def test_real_places(classic, shared_data):
    table = pd.read_parquet(shared_data / "geo" / "montgomery_911.parquet")[["lat", "lon"]]
    frame = classic.createDataFrame(table.reset_index(names="id")).coalesce(2)
    estimator = SNN(nNeighbors=30, minShared=13, minDensity=18, metric="geo", numPartitions=8)
    model = estimator.setFeaturesCols(["lat", "lon"]).fit(frame)
    expected = covey.SNN(n_neighbors=30, min_shared=13, min_density=18, metric="geo")
    assert predictions(model.transform(frame)) == expected.fit_predict(table).tolist()


@pytest.mark.parametrize(
    ("estimator", "local", "params"),
    [
        (CFPlus, covey.CFPlus, {"threshold": "40km", "min_samples": 5, "n_clusters": 2}),
        (CFPlus, covey.CFPlus, {"max_radius": "100km", "min_cluster_size": 20}),
        (SNN, covey.SNN, {"n_clusters": 2, "min_cluster_size": 9, "search": "approximate"}),
    ],
)
def test_parameters_act_as_in_memory(classic, estimator, local, params):
    given = {in_spark_spelling(name): value for name, value in params.items()}
    frame = frame_of(classic, ROWS).coalesce(1).toDF("id", "lat", "lon")
    model = estimator(featuresCols=["lat", "lon"], **given).fit(frame)
    expected = local(**params).fit_predict(ROWS)
    assert expected.max() > 0
    assert predictions(model.transform(frame)) == expected.tolist()


@pytest.mark.parametrize(("estimator", "local"), [(CFPlus, covey.CFPlus), (SNN, covey.SNN)])
def test_places_in_mostly_empty_partitions(classic, estimator, local):
    frame = frame_of(classic, ROWS[:40]).repartition(5, pyspark.sql.functions.lit(0))
    model = estimator(featuresCols=XY, metric="geo").fit(frame)
    expected = local(metric="geo").fit_predict(ROWS[:40, ::-1])  # x is longitude
    assert predictions(model.transform(frame)) == expected.tolist()


def test_sparse_and_null_vectors(classic):
    vectors = [Vectors.sparse(3, {0: 9.0}), Vectors.dense(9, 0, 0), Vectors.sparse(3, {}), None]
    frame = classic.createDataFrame(list(enumerate(vectors)), ["id", "features"])
    model = CFPlus(threshold=1.0, minClusterSize=1).fit(frame)
    assert predictions(model.transform(frame)) == [0, 0, 1, None]
    np.testing.assert_array_equal(model.clusterCenters(), [[9, 0, 0], [0, 0, 0]])


def test_ragged_arrays(spark):
    frame = spark.createDataFrame([([1.0, 2.0],), ([1.0],)], "features array<double>").coalesce(1)
    with pytest.raises(covey.CoveyError, match="differ in length"):
        SNN().fit(frame)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"featuresCols": ["x", "lattitude"]}, 'no column "lattitude". Did you mean "latitude"'),
        ({}, 'no column "features"'),
        ({"featuresCols": ["x", "name"]}, '"name" holds string'),
        ({"featuresCols": ["x"], "featuresCol": "x"}, "either by featuresCol"),
        ({"featuresCols": ["x"], "predictionCol": "X"}, 'already has a column "X"'),
        ({"featuresCols": ["x"] * 3, "metric": "geo"}, "latitude then longitude"),
        ({"featuresCols": ["x"], "minClusterSize": 0}, "minClusterSize must be"),
        ({"featuresCols": ["x"], "threshold": 1, "window": "1d"}, "window works only in memory"),
        ({"featuresCols": ["x"], "numPartitions": 0}, "numPartitions must be"),
        ({"featuresCols": ["x"], "threshold": 0.1, "maxMicroclusters": 1}, "maxMicroclusters=1"),
    ],
)
def test_mistakes_are_named(classic, params, message):
    table = [(1.0, 2.0, "a"), (5.0, 6.0, "b")]
    frame = classic.createDataFrame(table, "x double, latitude double, name string")
    with pytest.raises(covey.CoveyError, match=message):
        CFPlus(**params).fit(frame)


def test_a_misspelt_parameter():
    with pytest.raises(TypeError, match='Did you mean "nNeighbors"'):
        SNN(n_neighbors=3)


def test_missing_java(monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(covey.CoveyError, match="Spark needs Java"):
        check_java()


@pytest.mark.parametrize("estimator", [CFPlus, SNN])
def test_a_fit_computes_its_input_once_and_frees_it(classic, estimator):
    rows, cached = awkward("blobs", 30_000, 3), classic.sparkContext._jsc.getPersistentRDDs
    seen, before = classic.sparkContext.accumulator(0), len(cached())

    def counted(batches):
        for batch in batches:
            seen.add(len(batch))
            yield batch

    frame = classic.createDataFrame(pd.DataFrame(rows, columns=[*"xyz"])).coalesce(1)
    model = estimator(featuresCols=[*"xyz"]).fit(frame.mapInArrow(counted, frame.schema))
    assert seen.value == len(rows)
    assert len(cached()) == before
    local = getattr(covey, estimator.__name__)().fit(rows)
    np.testing.assert_array_equal(model.clusterSizes, local.clusters_["size"])


@pytest.mark.parametrize(("estimator", "local"), [(CFPlus, covey.CFPlus), (SNN, covey.SNN)])
def test_every_parameter_of_the_method_is_one_of_sparks(estimator, local):
    for field in fields(local._kind):
        name = in_spark_spelling(field.name)
        assert getattr(estimator(), f"get{name[0].upper()}{name[1:]}")() == field.default
        assert in_spark_spelling(field.metadata.get("help", "")) in estimator().explainParam(name)


def test_times_count_in_seconds(classic):
    frame = classic.sql(
        "select timestamp'1970-01-02 00:00:01.5Z' a, timestamp_ntz'1970-01-02 00:00:01.5' b, "
        "date'1970-01-02' c, cast(null as timestamp) d"
    )
    (row,) = frame.select(*feature_columns(frame, [*"abcd"])).collect()
    assert tuple(row) == (86401.5, 86401.5, 86400, None)


def test_hotspots_in_metres(classic, tmp_path):
    places = np.random.default_rng(0).normal([50, 8], 0.01, (900, 2))
    rows = [(i, *place, place) for i, place in enumerate(places.tolist())]
    frame = classic.createDataFrame(rows, "id long, lat double, lon double, features array<double>")
    expected = covey.CFPlus(max_radius="300m", n_clusters=4).fit_predict(places).tolist()
    for columns in {}, {"featuresCols": ["lon", "lat"]}:
        model = CFPlus(maxRadius="300m", nClusters=4, **columns).fit(frame)
        assert predictions(model.transform(frame)) == expected
    model.save(str(tmp_path / "m"))
    assert predictions(type(model).load(str(tmp_path / "m")).transform(frame)) == expected
    with pytest.raises(covey.CoveyError, match="window works only in memory"):
        CFPlus(threshold=1, window="1d").fit(frame)
