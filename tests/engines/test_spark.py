"""The Spark estimators, on two executor processes, both directly and through Connect."""

import datetime
import socket
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import covey
from covey.engines.plan import Plan
from covey.snn.job import fit as job
from covey.snn.params import SNNParams
from tests.awkward import awkward
from tests.cases import every_case
from tests.engines.support import fit_cfplus, predict_snn, split

pyspark = pytest.importorskip("pyspark")

from pyspark.ml import Pipeline, PipelineModel  # noqa: E402
from pyspark.ml.feature import VectorAssembler  # noqa: E402
from pyspark.ml.linalg import Vectors  # noqa: E402

from covey.api.spark.params import in_spark_spelling  # noqa: E402
from covey.engines.spark.engine import SparkEngine, task_errors  # noqa: E402
from covey.engines.spark.session import check_java, start_session  # noqa: E402
from covey.spark import SNN, CFPlus, CFPlusModel, SNNModel  # noqa: E402

pytestmark = [
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.xdist_group("spark"),
]

XY = ["x", "y"]
ROWS, NEW_ROWS = awkward("rounded", 2000, 2), awkward("blobs", 2300, 2)[2000:] * 1.05
SPARK_4 = not pyspark.__version__.startswith("3.")  # before it, Connect is a separate download


@pytest.fixture(scope="module")
def connect_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def classic(java, connect_port, tmp_path_factory):
    home = tmp_path_factory.mktemp("spark")  # its workers write their logs in Spark's home
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    settings = {
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin" if SPARK_4 else "",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(connect_port),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # short runs, so compile less
        session = start_session("local-cluster[2,1,1024]", settings)
        yield session
        session.stop()


@pytest.fixture
def connect(classic, connect_port, monkeypatch):
    if not SPARK_4:
        pytest.skip("needs Spark 4")
    # The server runs in the classic session's JVM, which a client of Connect must not see.
    monkeypatch.setattr(pyspark.SparkContext, "_active_spark_context", None)
    monkeypatch.setattr(pyspark.sql.SparkSession, "_instantiatedSession", None)
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    session = start_session(f"sc://127.0.0.1:{connect_port}")
    yield session
    session.stop()


@pytest.fixture(params=["classic", "connect"])
def spark(request):
    return request.getfixturevalue(request.param)


def frame_of(spark, rows):
    table = [(number, *map(float, row)) for number, row in enumerate(rows)]
    return spark.createDataFrame(table, "id long, x double, y double")


def predictions(frame, column="prediction"):
    return [label for _, label in sorted(frame.select("id", column).collect())]


def test_spark_listens_on_loopback_only(classic):
    assert classic.range(4, numPartitions=2).count() == 4
    processes = psutil.Process().children(recursive=True)
    sockets = [each for process in processes for each in process.net_connections()]
    addresses = {each.laddr.ip for each in sockets if each.status == "LISTEN"}
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@pytest.mark.parametrize(
    ("estimator", "local"),
    [
        (lambda: CFPlus(featuresCol="v"), covey.CFPlus()),
        (lambda: SNN(featuresCol="v", numPartitions=3), covey.SNN()),
    ],
    ids=["CFPlus", "SNN"],
)
def test_a_saved_pipeline_gives_the_labels_of_memory(spark, tmp_path, estimator, local):
    stages = [VectorAssembler(inputCols=XY, outputCol="v"), estimator()]
    Pipeline(stages=stages).fit(frame_of(spark, ROWS)).save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))
    found = predictions(loaded.transform(frame_of(spark, np.vstack([ROWS, NEW_ROWS]))))
    assert found == [*local.fit(ROWS).labels_, *local.predict(NEW_ROWS)]
    np.testing.assert_array_equal(loaded.stages[1].clusterSizes, local.clusters_["size"])


@pytest.mark.parametrize(
    "estimator",
    [
        lambda: CFPlus(threshold=1.0, minClusterSize=2, numPartitions=2),
        lambda: SNN(nNeighbors=3, minShared=1, minDensity=2, numPartitions=64),
    ],
    ids=["CFPlus", "SNN"],
)
def test_every_row_comes_out_once_and_intact(spark, estimator):
    features = [(0.0, 1)] * 5 + [(-0.0, 1)] * 5 + [(50.0, 50)]
    features += [(None, 1), (1.0, None), (float("nan"), 1), (float("inf"), 1)]
    others = ("007", Decimal("1.10"), datetime.date(2020, 1, 2), {"a": [1, None]})
    schema = "id long, `x.1` float, y int, code string, price decimal(3,2), day date, more map<string,array<int>>"  # noqa: E501
    frame = spark.createDataFrame([(i, *xy, *others) for i, xy in enumerate(features)], schema)
    model = (
        estimator().setFeaturesCols(["x.1", "Y"]).setPredictionCol("c").fit(frame.repartition(7))
    )
    result = model.transform(frame.repartition(7))
    assert result.schema.fields[:-1] == frame.schema.fields
    rows = sorted(result.collect(), key=lambda row: row.id)
    assert repr([row[:-1] for row in rows]) == repr([tuple(row) for row in frame.collect()])
    assert [row.c for row in rows] == [0] * 10 + [-1] + [None] * 4 == predictions(result, "c")


@pytest.mark.parametrize(("estimator", "local"), [(CFPlus, covey.CFPlus), (SNN, covey.SNN)])
def test_skewed_arrays_of_many_columns(classic, estimator, local):
    rows = np.zeros((2000, 64), np.float32)
    rows[::10] = awkward("blobs", 200, 64)
    table = [*enumerate(rows.tolist()), (2000, None), (2001, [None] * 64)]
    frame = classic.createDataFrame(table, "id long, features array<float>")
    model = estimator(numPartitions=2 if estimator is SNN else None).fit(frame)
    assert predictions(model.transform(frame)) == [*local().fit_predict(rows), None, None]


@every_case
def test_the_right_result(classic, case, method, params):
    table = pd.DataFrame(case.rows()).add_prefix("x")
    frame = classic.createDataFrame(table.reset_index(names="id")).coalesce(2)
    given = {in_spark_spelling(name): value for name, value in params.items()}
    estimator = {"cfplus": CFPlus, "snn": SNN}[method](featuresCols=list(table), **given)
    case.check(method, predictions(estimator.fit(frame).transform(frame)))


def test_real_places(classic, shared_data):
    table = pd.read_parquet(shared_data / "geo" / "montgomery_911.parquet")[["lat", "lon"]]
    frame = classic.createDataFrame(table.reset_index(names="id")).coalesce(2)
    estimator = SNN(nNeighbors=30, minShared=13, minDensity=18, metric="geo", numPartitions=8)
    model = estimator.setFeaturesCols(["lat", "lon"]).fit(frame)
    expected = covey.SNN(n_neighbors=30, min_shared=13, min_density=18, metric="geo")
    assert predictions(model.transform(frame)) == expected.fit_predict(table).tolist()


@pytest.mark.parametrize(("estimator", "local"), [(CFPlus, covey.CFPlus), (SNN, covey.SNN)])
def test_places_in_mostly_empty_partitions(classic, estimator, local):
    frame = frame_of(classic, ROWS[:40]).repartition(5, pyspark.sql.functions.lit(0))
    model = estimator(featuresCols=XY, metric="geo").fit(frame)
    expected = local(metric="geo").fit_predict(ROWS[:40])
    assert predictions(model.transform(frame)) == expected.tolist()


def test_sparse_and_null_vectors(classic):
    vectors = [Vectors.sparse(3, {0: 9.0}), Vectors.dense(9, 0, 0), Vectors.sparse(3, {}), None]
    frame = classic.createDataFrame(list(enumerate(vectors)), ["id", "features"])
    model = CFPlus(threshold=1.0, minClusterSize=1).fit(frame)
    assert predictions(model.transform(frame)) == [0, 0, 1, None]
    np.testing.assert_array_equal(model.clusterCenters(), [[9, 0, 0], [0, 0, 0]])


def test_saving_over_an_earlier_save(spark, tmp_path):
    path, frame = str(tmp_path / "saved"), frame_of(spark, ROWS[:100])
    estimator = CFPlus(threshold=np.float32(2), featuresCols=XY)
    estimator.save(path)
    assert CFPlus.load(path).extractParamMap() == estimator.extractParamMap()
    estimator.fit(frame).write().overwrite().save(path)
    assert CFPlusModel.load(path).chosen == {"threshold": 2.0}
    with pytest.raises(covey.CoveyError, match="holds CFPlusModel, not SNNModel"):
        SNNModel.load(path)


def test_a_saved_snn_model_is_kept_whole(classic, tmp_path):
    path, cached = str(tmp_path / "saved"), classic.sparkContext._jsc.getPersistentRDDs
    before = len(cached())
    model = SNN(nNeighbors=5, featuresCols=XY, numPartitions=2).fit(frame_of(classic, ROWS[:100]))
    assert len(cached()) == before + 1
    model.save(path)
    model.unpersist()
    assert len(cached()) == before
    with pytest.raises(covey.CoveyError, match="Save it elsewhere"):
        SNNModel.load(path).write().overwrite().save(path)
    max(Path(path, "data").glob("*.parquet")).unlink()
    with pytest.raises(covey.CoveyError, match="files are missing"):
        SNNModel.load(path)


def test_an_snn_model_whose_input_changed_gives_no_wrong_labels(classic, tmp_path):
    path = str(tmp_path / "rows")
    frame_of(classic, ROWS[:100]).write.parquet(path)
    model = SNN(nNeighbors=5, featuresCols=XY).fit(classic.read.parquet(path))
    frame_of(classic, NEW_ROWS).write.mode("append").parquet(path)  # Spark drops what it cached
    with pytest.raises(covey.CoveyError, match="input has changed"), task_errors():
        model.transform(frame_of(classic, ROWS[:100])).collect()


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
        ({"featuresCols": ["x", "latitude"], "metric": "geo"}, "latitude then longitude"),
        ({"featuresCols": ["x"], "minClusterSize": 0}, "minClusterSize must be"),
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
    assert len(cached()) == before + (estimator is SNN)
    local = getattr(covey, estimator.__name__)().fit(rows)
    np.testing.assert_array_equal(model.clusterSizes, local.clusters_["size"])


def unlucky_engine(session, marker, deadly_round):
    """Return an engine whose part 1 fails once in each round, and that loses an executor."""

    class Unlucky(SparkEngine):
        rounds = 0

        def exchange(self, work, parts, inputs):
            self.rounds += 1
            deadly = self.rounds == deadly_round

            def stumble(part, packets):
                first_try = pyspark.TaskContext.get().attemptNumber() == 0
                for packet in work(part, packets):
                    yield packet
                    if deadly and part == 0 and not marker.exists():
                        marker.touch()
                        parents = psutil.Process().parents()
                        next(each for each in parents if each.name() == "java").kill()
                    if first_try and part == 1:
                        raise OSError("a passing fault")

            return super().exchange(stumble, parts, inputs)

    return Unlucky(session)


def test_failed_tasks_and_a_killed_executor_change_nothing_in_snn(classic, tmp_path):
    engine = unlucky_engine(classic, tmp_path / "killed", 5)
    model = job.cluster(split(ROWS, 2, engine), SNNParams(n_neighbors=20), Plan(3)).model
    labels = predict_snn(model, ROWS, 2, SparkEngine(classic))
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(labels, covey.SNN(n_neighbors=20).fit_predict(ROWS))


def test_failed_tasks_and_a_killed_executor_change_nothing_in_cfplus(classic, tmp_path):
    engines = unlucky_engine(classic, tmp_path / "killed", 2), None
    found, calm = (fit_cfplus(ROWS, Plan(3), 2, each, threshold=0.5).model for each in engines)
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(found.predict(ROWS), calm.predict(ROWS))
