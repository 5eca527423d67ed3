"""The SNN job gives the labels of a fit in memory, numbers included."""

import numpy as np
import pandas as pd
import pytest

from covey import CoveyError
from covey.datasets import blobs
from covey.engines.job import Inbox, pack
from covey.hierarchy.valleys import merge_basins
from covey.snn.fit import cluster
from covey.snn.job.cells import Cells
from covey.snn.job.search import Piles, gather
from covey.snn.params import SNNParams
from tests.awkward import KINDS, awkward, random_rows, random_settings
from tests.engines.support import fit_snn, predict_snn
from tests.support import SEEDS, in_background

GIVEN = {"n_neighbors": 12, "min_shared": 4, "min_density": 6}


def check(rows, partitions, new_rows=None, count=3, **params):
    expected = cluster(rows, SNNParams(**params))
    fit = fit_snn(rows, partitions, count, **params)
    assert fit.model.chosen == expected.model.chosen
    np.testing.assert_array_equal(predict_snn(fit.model, rows), expected.labels)
    np.testing.assert_array_equal(fit.model.sizes, expected.table.sizes)
    if new_rows is not None:
        found = predict_snn(fit.model, new_rows)
        np.testing.assert_array_equal(found, expected.model.predict(new_rows))
    return fit


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("columns", "partitions"), [(1, 5), (2, 1), (2, 7), (3, 16), (64, 4)])
@pytest.mark.parametrize("valley", [0, 0.8])
def test_awkward_points(kind, columns, partitions, valley):
    rows, new_rows = awkward(kind, 700, columns), awkward(kind, 200, columns, seed=1)
    check(rows, partitions, new_rows, valley=valley, **GIVEN)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_cases(seed):
    random = np.random.default_rng(seed)
    rows, settings = random_rows(random), random_settings(random)
    params = {name: value for name, value in settings.items() if random.random() < 0.8}
    partitions, count = int(30 ** random.random()), int(random.integers(1, 9))
    check(rows[: len(rows) * 3 // 4 + 1], partitions, rows, count, **params)


@pytest.mark.parametrize("partitions", [3, 64])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"min_shared": 5},
        {"assign_all": True},
        {"metric": "cosine"},
        {**GIVEN, "assign_all": True, "min_density": 10},
        {**GIVEN, "density": "sum", "min_density": 50},
        {**GIVEN, "min_density": 0},
        {**GIVEN, "min_shared": 0},
        {"n_neighbors": 70},
        {"n_clusters": 2},
        {"n_clusters": 40},
        {"min_cluster_size": 310},
        {**GIVEN, "min_cluster_size": 30},
        {**GIVEN, "n_clusters": 3},
        {**GIVEN, "min_density": 13, "n_clusters": 3},  # no point has enough links to be core
    ],
    ids=str,
)
def test_parameters(params, partitions):
    rows = awkward("rounded", 1500, 3)
    check(rows, partitions, rows[:300] + 0.05, **params)


@pytest.mark.parametrize("assign_all", [False, True])
def test_strays_of_many_columns(assign_all):
    random = np.random.default_rng(0)
    rows = blobs(1500, 12, 6)[0] + random.standard_t(2, (1500, 12))
    check(rows, 7, assign_all=assign_all, min_density=5, n_neighbors=14)


def test_lists_are_shortened_as_in_memory():
    rows = blobs(1_500, 2, 100)[0]
    assert cluster(rows, SNNParams()).model.chosen["n_neighbors"] == 12
    check(rows, 4)


def test_automatic_parameters_of_many_points():
    check(blobs(30_000, 2, 12)[0].round(2), 6)


@pytest.mark.parametrize("count", [1, 2, 10, 12, 13, 14])
@pytest.mark.parametrize("params", [{}, GIVEN, {**GIVEN, "valley": 0.6, "assign_all": True}])
def test_few_rows_in_many_partitions(count, params):
    rows = awkward("uniform", count, 2)
    check(rows, 64, awkward("uniform", 20, 2, seed=1), **params)


def test_ties_in_prediction_go_to_the_smaller_coordinates():
    square = np.indices((6, 6)).reshape(2, -1).T.astype(float)
    rows = np.random.default_rng(0).permutation(np.vstack([square, np.add(square, (7, 0))]))
    between = np.indices((28, 12)).reshape(2, -1).T / 2
    check(rows, 9, between, n_neighbors=3, min_shared=0, min_density=2)


def test_a_point_reaches_a_cell_that_can_only_tie():
    cells = Cells(0, 2, column=0, value=1.0, halves=(Cells(0, 1), Cells(1, 1)))
    ((cell, rows),) = cells.reached(0, np.zeros((2, 2)), np.array([0.99, 1.0]))
    assert (cell, rows.tolist()) == (1, [1])


def test_cells_add_up_to_the_very_basins_and_borders_of_memory(monkeypatch):
    seen = []

    def watched(basins, borders, *rules):
        seen.append([part.tolist() for part in (*basins, *borders)])
        return merge_basins(basins, borders, *rules)

    monkeypatch.setattr("covey.hierarchy.grow.merge_basins", watched)
    check(awkward("blobs", 1500, 2), 7, valley=0.6, **GIVEN)
    in_memory, in_cells = seen
    assert in_cells == in_memory
    assert all(in_memory)


@pytest.mark.parametrize("params", [{}, {"assign_all": True}, {"n_clusters": 3}], ids=str)
@pytest.mark.parametrize(("n_even", "partitions"), [(3_000, 2), (3_000, 23), (30_000, 5)])
def test_a_background(n_even, partitions, params):
    rows, _ = in_background(n_even)
    fit = check(rows, partitions, rows[:500] + 0.1, **params)
    assert fit.model.n_clusters == params.get("n_clusters", 5)
    assert fit.model.sizes.sum() < len(rows) / 2 or "assign_all" in params


def test_ids_do_not_depend_on_how_points_arrive():
    points = awkward("uniform", 200_000, 2)  # enough for some hashes to collide
    shuffled = np.random.default_rng(0).permutation(np.vstack([points, points[:50]]))
    first, second = (
        gather(Inbox([pack(0, Piles(each, np.ones(len(each))))])).tree.points
        for each in (points, shuffled)
    )
    np.testing.assert_array_equal(first, second)


def test_a_pile_travels_as_one_point():
    rows = np.zeros((20_000, 64))
    rows[::100] = awkward("blobs", 200, 64)
    fit = check(rows, 4, **GIVEN)
    assert max(task.received for cost in fit.costs for task in cost.tasks) < rows.nbytes / 20


def test_unusable_rows_are_left_out():
    rows = awkward("blobs", 500, 2)
    holed = np.insert(rows, [0, 250, 500], [[np.nan, 0], [1, np.inf], [np.nan, np.nan]], axis=0)
    labels = predict_snn(fit_snn(holed, 4, **GIVEN).model, holed)
    expected = np.insert(cluster(rows, SNNParams(**GIVEN)).labels, [0, 250, 500], -1)
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("rows", [np.empty((0, 2)), np.full((5, 2), np.nan)])
def test_no_usable_rows(rows):
    with pytest.raises(CoveyError, match="no rows to cluster"):
        fit_snn(rows)


def test_predict_refuses_another_width():
    model = fit_snn(awkward("blobs", 50, 2)).model
    with pytest.raises(CoveyError, match="some have 2 values and some 3"):
        predict_snn(model, np.ones((4, 3)))


@pytest.mark.parametrize(
    ("name", "partitions", "params"),
    [
        ("montgomery_911", 64, {"n_neighbors": 30, "min_shared": 13, "min_density": 18}),
        ("earthquakes_1965_2016", 13, {}),
        ("mopsi_finland", 5, {}),
    ],
)
def test_real_places(shared_data, name, partitions, params):
    rows = pd.read_parquet(shared_data / "geo" / f"{name}.parquet")[["lat", "lon"]].to_numpy()
    check(rows, partitions, metric="geo", **params)


def test_tasks_are_even_on_the_uber_file(shared_data):
    path = shared_data / "geo" / "uber_nyc_2014_04_to_06.parquet"
    rows = pd.read_parquet(path)[["lat", "lon"]].to_numpy()
    costs = {cost.name: cost for cost in fit_snn(rows, 16, metric="geo", **GIVEN).costs}
    assert costs["search"].imbalance < 2
    assert costs["link"].imbalance < 2
