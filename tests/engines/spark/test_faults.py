"""Failed tasks, changed input, refusals and limits."""

import gc
import shutil

import numpy as np
import pandas as pd
import pyspark
import pytest
from pyspark.errors import AnalysisException

import covey
from covey.engines.job import DRIVER, Job
from covey.engines.plan import Plan
from covey.engines.spark.engine import SparkEngine
from covey.engines.spark.failures import task_errors
from covey.snn.job import fit as job
from covey.snn.params import SNNParams
from covey.spark import SNN, CFPlus
from tests.engines.spark.support import MARKS, NEW_ROWS, ROWS, XY, frame_of, predictions
from tests.engines.support import fit_cfplus, split

pytestmark = MARKS


def test_a_large_snn_model_whose_input_changed_gives_no_wrong_labels(classic, on_workers, tmp_path):
    path = str(tmp_path / "rows")
    frame_of(classic, ROWS[:100]).write.parquet(path)
    model = SNN(nNeighbors=5, featuresCols=XY).fit(classic.read.parquet(path))
    frame_of(classic, NEW_ROWS).write.mode("append").parquet(path)  # Spark drops what it cached
    with pytest.raises(covey.CoveyError, match="input has changed"), task_errors():
        model.transform(frame_of(classic, ROWS[:100])).collect()


def unlucky_engine(session, marker):
    """Return an engine whose part 1 fails once in each round, after it has sent a packet."""

    class Unlucky(SparkEngine):
        def exchange(self, work, parts, inputs):
            def stumble(part, packets):
                for packet in work(part, packets):
                    yield packet
                    if part == 1 and pyspark.TaskContext.get().attemptNumber() == 0:
                        marker.touch()
                        raise OSError("a passing fault")

            return super().exchange(stumble, parts, inputs)

    return Unlucky(session)


@pytest.mark.slow
def test_failed_tasks_change_nothing_in_snn(classic, tmp_path):
    engine = unlucky_engine(classic, tmp_path / "failed")
    model = job.cluster(split(ROWS, 2, engine), SNNParams(n_neighbors=20), Plan(2)).model
    assert (tmp_path / "failed").exists()
    labels = model.gathered().predict(ROWS)
    np.testing.assert_array_equal(labels, covey.SNN(n_neighbors=20).fit_predict(ROWS))


@pytest.mark.slow
def test_failed_tasks_change_nothing_in_cfplus(classic, tmp_path):
    engines = unlucky_engine(classic, tmp_path / "failed"), None
    found, calm = (fit_cfplus(ROWS, Plan(2), 2, each, threshold=0.5).model for each in engines)
    assert (tmp_path / "failed").exists()
    np.testing.assert_array_equal(found.predict(ROWS), calm.predict(ROWS))


def test_a_small_snn_model_keeps_the_order_of_rows_and_outlives_its_input(classic, tmp_path):
    frame_of(classic, ROWS).write.parquet(str(tmp_path / "rows"))
    model = SNN(featuresCols=XY, numPartitions=2).fit(classic.read.parquet(str(tmp_path / "rows")))
    shutil.rmtree(tmp_path / "rows")
    found = model.transform(frame_of(classic, ROWS)).select("prediction").collect()
    assert [label for (label,) in found] == covey.SNN().fit_predict(ROWS).tolist()


@pytest.mark.parametrize(
    ("estimator", "local", "has_folder"),
    [
        (CFPlus, covey.CFPlus, True),
        (SNN, covey.SNN, False),
        pytest.param(CFPlus, covey.CFPlus, False, marks=pytest.mark.slow),
        pytest.param(SNN, covey.SNN, True, marks=pytest.mark.slow),
    ],
)
def test_a_spark_that_refuses_to_persist(
    connect, monkeypatch, tmp_path, estimator, local, has_folder
):
    def refuse(*_, **__):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

    frame = frame_of(connect, ROWS[:300]).coalesce(1)
    for name in ("persist", "unpersist", "cache", "checkpoint", "localCheckpoint"):
        monkeypatch.setattr(type(frame), name, refuse)
    unfitted = estimator(featuresCols=XY, numPartitions=2 if has_folder else None)
    if has_folder:
        model = unfitted.setWorkDir(str(tmp_path)).fit(frame)
        left = list(tmp_path.rglob("*.parquet"))
        assert left
        assert not any(len(pd.read_parquet(path)) for path in left)
    else:
        with pytest.warns(UserWarning, match="workDir"):
            model = unfitted.fit(frame)
    assert predictions(model.transform(frame)) == local().fit_predict(ROWS[:300]).tolist()


def test_a_model_too_large_for_the_heap_is_refused(classic, monkeypatch):
    assert SparkEngine(classic).largest_shared < (1 << 30) / 4  # the heaps hold 1 GB
    monkeypatch.setattr(SparkEngine, "largest_shared", 1000)
    with pytest.raises(covey.CoveyError, match="Raise threshold"):
        CFPlus(threshold=0.01, featuresCols=XY).fit(frame_of(classic, ROWS))


def test_a_task_leaves_the_garbage_collector_alone(classic):
    def report(*_):
        yield DRIVER, gc.get_freeze_count()

    splits = split(ROWS, 2, SparkEngine(classic))
    with Job(splits.engine) as rounds:
        for _ in range(2):
            assert rounds.collect("", rounds.scan(splits, report), int).all(int) == [0, 0]
