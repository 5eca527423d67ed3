"""Saving and loading through Spark."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.errors import AnalysisException
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler

import covey
from covey.engines.spark.tasks import PIECE_BYTES
from covey.spark import SNN, CFPlus, CFPlusModel, SNNModel
from tests.awkward import awkward
from tests.engines.spark.support import (
    MARKS,
    NEW_ROWS,
    ROWS,
    XY,
    frame_of,
    mostly_on_connect,
    predictions,
)

pytestmark = MARKS


@pytest.mark.parametrize(
    ("estimator", "local"),
    [
        (lambda: CFPlus(featuresCol="v"), covey.CFPlus()),
        (lambda: SNN(featuresCol="v", numPartitions=3), covey.SNN()),
    ],
    ids=["CFPlus", "SNN"],
)
@mostly_on_connect
def test_a_saved_pipeline_gives_the_labels_of_memory(spark, tmp_path, estimator, local):
    stages = [VectorAssembler(inputCols=XY, outputCol="v"), estimator()]
    Pipeline(stages=stages).fit(frame_of(spark, ROWS)).save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))
    found = predictions(loaded.transform(frame_of(spark, np.vstack([ROWS, NEW_ROWS]))))
    assert found == [*local.fit(ROWS).labels_, *local.predict(NEW_ROWS)]
    np.testing.assert_array_equal(loaded.stages[1].clusterSizes, local.clusters_["size"])


def test_saving_over_an_earlier_save(spark, tmp_path):
    path, frame = str(tmp_path / "saved"), frame_of(spark, ROWS[:100])
    estimator = CFPlus(threshold=np.float32(2), featuresCols=XY)
    estimator.save(path)
    assert CFPlus.load(path).extractParamMap() == estimator.extractParamMap()
    estimator.fit(frame).write().overwrite().save(path)
    least = covey.CFPlus(2).fit(ROWS[:100]).min_samples_
    assert CFPlusModel.load(path).chosen == {"threshold": 2.0, "minSamples": least}
    with pytest.raises(covey.CoveyError, match="holds CFPlusModel, not SNNModel"):
        SNNModel.load(path)


def test_a_saved_snn_model_is_kept_whole(classic, on_workers, tmp_path):
    path, cached = str(tmp_path / "saved"), classic.sparkContext._jsc.getPersistentRDDs
    before = len(cached())
    model = SNN(nNeighbors=5, featuresCols=XY, numPartitions=2).fit(frame_of(classic, ROWS[:100]))
    assert len(cached()) == before + 1
    model.save(path)
    model.unpersist()
    assert len(cached()) == before
    max(Path(path, "data").glob("*.parquet")).unlink()
    with pytest.raises(covey.CoveyError, match="files are missing"):
        SNNModel.load(path)


def test_a_pipeline_saved_over_itself_loads_again(classic, either_home, tmp_path):
    path, frame = str(tmp_path / "saved"), frame_of(classic, ROWS[:200])
    Pipeline(stages=[SNN(nNeighbors=9, featuresCols=XY, numPartitions=2)]).fit(frame).save(path)
    loaded = PipelineModel.load(path)
    loaded.write().overwrite().save(path)
    expected = covey.SNN(n_neighbors=9).fit_predict(ROWS[:200]).tolist()
    for model in (loaded, PipelineModel.load(path)):
        assert predictions(model.transform(frame)) == expected


def test_a_model_outlives_its_files_where_spark_keeps_no_copy(
    connect, on_workers, tmp_path, monkeypatch
):
    def refuse(*_, **__):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] CHECKPOINT is not supported")

    path, frame = str(tmp_path / "saved"), frame_of(connect, ROWS[:200])
    SNN(nNeighbors=9, featuresCols=XY, numPartitions=2).fit(frame).save(path)
    monkeypatch.setattr(type(frame), "localCheckpoint", refuse)
    loaded = SNNModel.load(path)
    shutil.rmtree(path)  # as a pipeline does before it saves its stages
    loaded.save(path)
    expected = covey.SNN(n_neighbors=9).fit_predict(ROWS[:200]).tolist()
    assert predictions(SNNModel.load(path).transform(frame)) == expected


def test_a_pipeline_of_format_1_predicts_as_it_did(classic, tmp_path):
    """covey 0.1.0 wrote the pipeline and the labels. It took x, the first column, as latitude."""
    folder = Path(__file__).parent / "version1"
    table = pd.read_csv(folder / "rows.csv")
    old = PipelineModel.load(str(folder / "pipeline"))
    old.save(str(tmp_path / "again"))
    for model in (old, PipelineModel.load(str(tmp_path / "again"))):
        found = model.transform(frame_of(classic, table[XY].to_numpy()))
        for stage, column in zip(model.stages, ["cfplus", "snn"], strict=True):
            assert predictions(found, column) == table[column].tolist()
            assert stage.clusterSizes.tolist() == [40, 40, 40]


def test_a_model_that_travels_in_many_stretches(classic, tmp_path, monkeypatch):
    monkeypatch.setattr("covey.engines.spark.tasks._BATCH_BYTES", PIECE_BYTES)
    monkeypatch.setattr("covey.engines.spark.engine._UPLOADED_BATCHES", 2)
    monkeypatch.setattr("covey.api.spark.saving._FETCHED_PIECES", 1)
    model = SNN(featuresCols=XY).fit(frame_of(classic, awkward("blobs", 2000, 2)))
    model.save(str(tmp_path / "model"))
    assert len(pd.read_parquet(tmp_path / "model" / "data")) > 2
    loaded = SNNModel.load(str(tmp_path / "model"))
    np.testing.assert_array_equal(loaded.model.predict(ROWS), model.model.predict(ROWS))
