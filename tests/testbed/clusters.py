"""One way to drive either engine of the test bed, and to spring a fault in a chosen round."""

import socket
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import pytest

from covey.engines.job import Job
from tests.testbed import hosts

SPLITS = 6


class Cluster:
    engine: str

    def restore(self):
        """Start the workers that are down, and wait for all three."""
        for host in hosts.WORKERS:
            if not hosts.processes(host):
                hosts.start_worker(self.engine, host)
        hosts.wait_for(lambda: self.count_workers() == len(hosts.WORKERS))

    def fit(self, method, rows, **params):
        """Return a function that labels the rows by a model of them."""
        return self._fit(method, pd.DataFrame(rows).add_prefix("f"), params)


class Spark(Cluster):
    engine = "spark"

    def __init__(self):
        from covey.engines.spark.session import start_session

        settings = {"spark.sql.shuffle.partitions": "3", "spark.default.parallelism": "3"}
        self.session = start_session(hosts.MASTERS["spark"], settings)
        self.close = self.session.stop

    def count_workers(self):
        return self.session.sparkContext._jsc.sc().getExecutorIds().size()

    def _fit(self, method, table, params):
        import covey.spark
        from covey.api.spark.params import in_spark_spelling

        frame = self.session.createDataFrame(table.reset_index(names="id"))
        frame = frame.repartitionByRange(SPLITS, "id") if len(table) > 100_000 else frame
        given = {in_spark_spelling(name): value for name, value in params.items()}
        model = getattr(covey.spark, method)(featuresCols=list(table), **given).fit(frame)

        def label():
            found = model.transform(frame).select("id", "prediction").toPandas()
            return found.sort_values("id")["prediction"].to_numpy()

        return label


class Dask(Cluster):
    engine = "dask"

    def __init__(self):
        import distributed

        self.client = distributed.Client(hosts.MASTERS["dask"])
        self.close = self.client.close

    def count_workers(self):
        return len(self.client.nthreads())

    def _fit(self, method, table, params):
        import dask.dataframe as dd

        import covey.dask

        frame = dd.from_pandas(table, npartitions=SPLITS)
        model = getattr(covey.dask, method)(**params).fit(frame)
        return lambda: model.predict(frame).compute().to_numpy(np.int32)


@contextmanager
def fault_in_round(wanted, fault):
    """Call `fault(host)` while the first task of a round, counted from 0, runs on that host.

    Yields two lists that fill up: the rounds that were begun, and the host that was struck.
    """
    rounds, struck = [], []
    trap = socket.create_server((hosts.ADDRESSES["driver"], 0))
    address = trap.getsockname()

    def spring():
        with suppress(OSError), trap.accept()[0] as caller:  # unless the trap is shut first
            peer = caller.getpeername()[0]
            trap.close()
            struck.extend(host for host in hosts.WORKERS if hosts.ADDRESSES[host] == peer)
            fault(struck[0])

    def wired(task):
        rounds.append(task)
        if len(rounds) - 1 != wanted:
            return task

        def call_in_midway(part, given):
            for number, block in enumerate([*task(part, given), None]):
                if block:
                    yield block
                if number == 0:
                    with suppress(OSError), socket.create_connection(address) as line:
                        line.recv(1)

        return call_in_midway

    scan, exchange = Job.scan, Job.exchange
    thread = threading.Thread(target=spring)
    thread.start()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Job, "scan", lambda job, splits, task: scan(job, splits, wired(task)))
            patch.setattr(Job, "exchange", lambda job, task, *on: exchange(job, wired(task), *on))
            yield rounds, struck
    finally:
        with suppress(OSError):
            trap.shutdown(socket.SHUT_RDWR)
        thread.join()
        trap.close()
