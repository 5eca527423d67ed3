"""Spark in one JVM, both directly and through Connect. The test bed has separate executors."""

import socket

import pytest

pyspark = pytest.importorskip("pyspark")

from covey.engines.spark.session import start_session  # noqa: E402

SPARK_4 = not pyspark.__version__.startswith("3.")  # before it, Connect is a separate download


@pytest.fixture(scope="package")
def connect_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="package")
def classic(java, connect_port, tmp_path_factory):
    home = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.codegen.wholeStage": "false",  # compiling each plan costs more than it saves
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin" if SPARK_4 else "",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(connect_port),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")  # short runs
        session = start_session("local[2,2]", settings)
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
