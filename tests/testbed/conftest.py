import os

import pytest

from tests.testbed import clusters, hosts


@pytest.fixture(scope="session", params=["dask", "spark"])
def engine(request):
    """Run the head's services and the three workers of one engine."""
    if hosts.FOLDER not in os.environ:
        pytest.skip("runs on the test bed, as root: python -m tests.testbed")
    hosts.start_s3()
    hosts.start_master(request.param)
    for host in hosts.WORKERS:
        hosts.start_worker(request.param, host)
    yield request.param
    for host in (*hosts.WORKERS, "head"):
        hosts.kill(host)


@pytest.fixture(scope="module")
def connection(engine):
    cluster = {"spark": clusters.Spark, "dask": clusters.Dask}[engine]()
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(connection):
    connection.restore()
    return connection
