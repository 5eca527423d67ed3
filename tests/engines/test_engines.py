"""What jobs rely on in the local engine and in the layer above all engines."""

import subprocess
import sys
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np
import pytest

from covey import CoveyError
from covey.cli.distributed.inputs import read_stretch
from covey.engines.extras import needs_extra
from covey.engines.job import DRIVER, Job, of
from covey.engines.local import LocalEngine
from covey.engines.plan import Plan, engine_settings, task_count
from covey.engines.rows import even_blocks
from covey.engines.watchdog import Watchdog
from covey.io.locations import locate
from tests.engines.support import split


def send_sums(number, batches):
    for batch in batches:
        yield number % 2, float(batch.sum())
    yield 0, "not asked for"


def report(part, inbox):
    yield DRIVER, (part, inbox.all(float), inbox.all(str))


def test_blocks_arrive_by_kind_in_the_order_of_their_senders():
    splits = split(np.arange(6.0)[:, None], 3)
    with Job(splits.engine) as job:
        reported = job.exchange(report, 5, of(job.scan(splits, send_sums), float))
        assert job.collect("sum", reported, tuple).all(tuple) == [
            (0, [0, 1, 4, 5], []),
            (1, [2, 3], []),
        ]
    (cost,) = job.costs
    assert [task.part for task in cost.tasks] == [0, 1]
    assert cost.imbalance == pytest.approx(4 / 3)


def test_blocks_stream_to_the_driver_a_few_parts_at_a_time(monkeypatch):
    monkeypatch.setattr("covey.engines.job._STREAMED_BYTES", 1)
    splits = split(np.arange(6.0)[:, None], 3)
    with Job(splits.engine) as job:
        job.collect("sum", sent := job.scan(splits, send_sums))
        before = job.costs[0].collected
        assert list(job.stream(sent, float, 2)) == [0, 1, 4, 5, 2, 3]
        assert job.costs[0].collected == before + of(sent, float).size()
        assert len(job.fetch(sent, float)) == 6


def test_a_failed_job_leaves_nothing_behind(tmp_path):
    def fail(*_):
        yield 0, np.ones(1000)
        raise ZeroDivisionError

    splits = split(np.ones((6, 1)), 3, LocalEngine(str(tmp_path), spill_bytes=1))
    job = Job(splits.engine)
    sent = job.scan(splits, send_sums)
    with pytest.raises(ZeroDivisionError), job:
        job.exchange(fail, 2, sent)
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="closed file"):
        sent.fetch()


@pytest.mark.parametrize("sizes", [[1] * 30, [30], [0, 7, 0, 23], [9, 21]])
def test_even_blocks_keep_every_row_within_the_bound(sizes):
    rows = np.arange(60).reshape(30, 2)
    blocks = list(even_blocks(np.split(rows, np.cumsum(sizes)[:-1]), 16, None))
    np.testing.assert_array_equal(np.concatenate(blocks), rows)
    assert max(block.size for block in blocks) <= 16


@pytest.mark.parametrize(("size", "tasks"), [(0, 1), (25, 2), (50, 4), (400, 4), (401, 8)])
def test_tasks_come_in_whole_waves(size, tasks):
    assert task_count(size, 10, 100, workers=4) == tasks


@pytest.mark.parametrize("name", ["partitions", "regions", "sample_size"])
def test_a_plan_names_its_bad_setting(name):
    with pytest.raises(CoveyError, match=name):
        Plan(**{name: 0})


def test_a_worker_that_cannot_see_the_rows_says_so(tmp_path):
    with pytest.raises(CoveyError, match="folder that every worker has"):
        next(read_stretch(locate(tmp_path / "rows"), 2, slice(0, 5)))


def test_a_missing_library_names_its_extra():
    with pytest.raises(ModuleNotFoundError, match=r"covey\[spark\]"), needs_extra("spark"):
        import a_library_that_nobody_has  # noqa: F401


def test_workers_import_no_more_than_they_need():
    code = "import sys, covey.cfplus.job.fit, covey.snn.job.fit; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"sklearn", "pyspark", "dask"}.isdisjoint(loaded)


def test_engines_refuse_local_parameters_by_name():
    @dataclass(frozen=True)
    class Params:
        size: int = 1
        window: float | None = field(default=None, metadata={"local": True})

    assert engine_settings(Params, {"size": 2, "window": None, "seed": 3}) == (
        Params(2),
        Plan(seed=3),
    )
    with pytest.raises(CoveyError, match="window works only in memory"):
        engine_settings(Params, {"window": 5.0})


def test_the_watchdog_gives_up_on_a_cluster_that_lost_its_workers(monkeypatch):
    monkeypatch.setenv("COVEY_WORKER_TIMEOUT", "0")
    answers, waiting = iter([True]), Future()
    watchdog = Watchdog(lambda: next(answers, False))
    with pytest.raises(CoveyError, match="lost all its workers"), watchdog.watching(waiting.cancel):
        waiting.result(30)
