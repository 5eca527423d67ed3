"""What holds for both methods with their defaults, with a background and without."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from covey import SNN, CFPlus, load
from covey.cli.main import main
from covey.datasets import blobs
from covey.engines.plan import Plan
from covey.scores import adjusted_rand_index
from tests.engines.support import fit_cfplus
from tests.support import in_background

INPUTS = {
    "blobs": lambda: blobs(3_000, 3, 8).rows,
    "a background": lambda: in_background()[0],
    "a rounded background": lambda: in_background(6_000)[0].round(1),
    "a large background": lambda: in_background(50_000)[0],
}
pytestmark = pytest.mark.parametrize("name", INPUTS)
both_methods = pytest.mark.parametrize("method", [CFPlus, SNN])


@cache
def fitted(name, method):
    rows = INPUTS[name]()
    return rows, method().fit(rows)


def agreement(first, second):
    return adjusted_rand_index(first, second, noise="alone")


@both_methods
def test_the_clusters_are_found_and_predict_repeats_them(name, method):
    rows, model = fitted(name, method)
    assert model.n_clusters_ == (8 if name == "blobs" else 5)
    assert (np.mean(model.labels_ == -1) > 0.75) == (name != "blobs")
    assert_array_equal(model.predict(rows), model.labels_)
    assert_array_equal(model.predict(rows[:7]), model.labels_[:7])
    assert model.clusters_["size"].tolist() == sorted(np.bincount(model.labels_ + 1)[1:])[::-1]


@both_methods
def test_identical_rows_share_a_label(name, method):
    rows = INPUTS[name]()
    labels = method().fit_predict(np.r_[rows, rows[::7]])
    assert_array_equal(labels[len(rows) :], labels[: len(rows) : 7])


@both_methods
def test_threads_change_no_label(name, method):
    rows, model = fitted(name, method)
    for n_jobs in 1, 3:
        assert_array_equal(method(n_jobs=n_jobs).fit_predict(rows), model.labels_)


def test_row_order_changes_no_snn_label_and_no_node(name):
    rows, model = fitted(name, SNN)
    for order in np.argsort(rows[:, 1]), np.arange(len(rows))[::-1]:
        other = SNN().fit(rows[order])
        assert_array_equal(other.labels_, model.labels_[order])
        assert other.hierarchy_.equals(model.hierarchy_)
        assert_array_equal(other.cut(2).labels_, model.cut(2).labels_[order])


@both_methods
def test_the_chosen_values_give_the_same_labels(name, method):
    rows, model = fitted(name, method)
    automatic = [key for key, value in model.get_params().items() if value == "auto"]
    again = clone(model).set_params(**{key: getattr(model, f"{key}_") for key in automatic})
    assert_array_equal(again.fit_predict(rows), model.labels_)


@both_methods
def test_assign_all_leaves_no_noise_and_moves_no_other_row(name, method):
    rows, model = fitted(name, method)
    full, kept = method(assign_all=True).fit(rows), model.labels_ >= 0
    assert full.labels_.min() == full.predict(rows[:50] * 1e3).min().clip(max=0) == 0
    assert agreement(model.labels_[kept], full.labels_[kept]) == 1
    assert_array_equal(full.predict(rows), full.labels_)
    assert full.clusters_["size"].sum() == len(rows)


def test_min_samples_says_whether_there_is_a_background(name):
    rows, model = fitted(name, CFPlus)
    assert (model.min_samples_ == 1) == (name == "blobs")
    assert CFPlus(model.threshold_, valley=0).fit(rows).min_samples_ == 1
    assert np.mean(CFPlus(20, min_samples=1).fit_predict(rows) == -1) < 0.02


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("way", ["partial_fit", "fit and go on", "load and go on", "merge"])
def test_cfplus_in_parts_has_the_same_defaults(name, way, given, tmp_path):
    rows, model = fitted(name, CFPlus)
    threshold, (first, second) = model.threshold_ if given else "auto", np.array_split(rows, 2)
    half = getattr(CFPlus(threshold), "partial_fit" if way == "partial_fit" else "fit")(first)
    if way == "load and go on":
        half.save(tmp_path / "m")
        half = load(tmp_path / "m")
    whole = (
        half.merge(CFPlus(threshold).fit(second)) if way == "merge" else half.partial_fit(second)
    )
    assert whole.n_clusters_ == model.n_clusters_
    assert agreement(model.labels_, whole.predict(rows)) > 0.9


@pytest.mark.parametrize("plan", [Plan(), Plan(4), Plan(regions=3, sample_size=200)], ids=str)
def test_the_cfplus_job_has_the_same_defaults(name, plan):
    rows, model = fitted(name, CFPlus)
    found = fit_cfplus(rows, plan).model
    assert (found.chosen, found.n_clusters) == (model.model_.chosen, model.n_clusters_)
    assert agreement(model.labels_, found.predict(rows)) > 0.99


@both_methods
@pytest.mark.parametrize("engine", [[], ["--engine", "local"]], ids=str)
def test_the_command_has_the_same_defaults(name, method, engine, tmp_path):
    rows, model = fitted(name, method)
    pd.DataFrame(rows).add_prefix("c").to_parquet(source := tmp_path / "in.parquet")
    flags = ["--method", method.__name__.lower(), *engine, "-o", str(tmp_path / "out.parquet")]
    assert main(["cluster", str(source), *flags]) == 0
    labels = pd.read_parquet(tmp_path / "out.parquet")["cluster"]
    assert agreement(model.labels_, labels) >= (0.99 if engine and method is CFPlus else 1)
