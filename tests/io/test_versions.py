"""Files of every format load, predict as they did, and resume. make_fixtures.py writes them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score

import covey
from covey.io.models import VERSION
from covey.scores import adjusted_rand_index, inverse_purity
from tests.io.make_fixtures import COLUMNS

HERE = Path(__file__).parent
CFPLUS = ["cfplus_automatic", "cfplus_geo", "cfplus_stream", "cfplus_weighted"]
every_model = pytest.mark.parametrize("name", [*CFPLUS, "snn_automatic", "snn_geo"])


@pytest.fixture(params=range(1, VERSION + 1))
def folder(request):
    return HERE / f"version{request.param}"


@pytest.fixture
def table(folder):
    return pd.read_csv(folder / "predictions.csv")


@every_model
def test_a_file_predicts_as_it_did_also_when_saved_again(folder, table, name, tmp_path):
    covey.load(folder / f"{name}.covey").save(tmp_path / "again")
    fitted = table[name][table.truth >= 0]
    for model in map(covey.load, [folder / f"{name}.covey", tmp_path / "again"]):
        assert_array_equal(model.predict(table[COLUMNS]), table[name])
        assert_array_equal(model.labels_, fitted[100:] if name == "cfplus_stream" else fitted)
        assert model.n_clusters_ == len(model.clusters_) == 4


@every_model
def test_a_file_can_be_cut_and_gives_scores(folder, table, name):
    model, rows = covey.load(folder / f"{name}.covey"), table[COLUMNS]
    assert sorted(model.hierarchy_.query("cluster >= 0").cluster) == [0, 1, 2, 3]
    halves = model.cut(2).predict(rows)
    assert (halves.max(), inverse_purity(table[name], halves)) == (1, 1)
    assert roc_auc_score(table.truth >= 0, model.score_samples(rows)) > 0.85


@pytest.mark.parametrize("way", ["partial_fit", "merge"])
@pytest.mark.parametrize("name", CFPLUS)
def test_a_file_resumes(folder, table, name, way):
    model, towns = covey.load(folder / f"{name}.covey"), table.query("truth >= 0")
    before, moved = model.microclusters_.weights.sum(), towns[COLUMNS] + 0.03
    getattr(model, way)(
        moved if way == "partial_fit" else covey.CFPlus(**model.get_params()).fit(moved)
    )
    assert model.microclusters_.weights.sum() == pytest.approx(before + len(towns))
    labels = model.predict(pd.concat([towns[COLUMNS], moved]))
    assert adjusted_rand_index(np.r_[towns.truth, towns.truth + 4], labels) > 0.97


@pytest.mark.parametrize("name", CFPLUS)
def test_a_few_more_rows_leave_a_files_clusters_as_they_were(folder, table, name):
    towns = table.query("truth >= 0")
    model = covey.load(folder / f"{name}.covey").partial_fit(towns[COLUMNS][:3])
    assert adjusted_rand_index(towns[name], model.predict(towns[COLUMNS])) > 0.97


@pytest.mark.parametrize("method", ["cfplus", "snn"])
def test_version_1_files_from_the_command_load(method):
    folder = HERE / "version1"
    rows, model = pd.read_csv(folder / "rows.csv"), covey.load(folder / f"{method}.covey")
    assert adjusted_rand_index(rows.label, model.labels_) == 1
    assert_array_equal(model.predict(rows[["x", "y"]]), model.labels_)
