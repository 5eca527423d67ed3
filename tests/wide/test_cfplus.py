"""CFPlus's sample and microclusters in many dimensions: streams, merges, saved models and jobs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covey
from covey.cfplus.fit import cluster_batches
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.sample import Sample
from covey.io.models import read_model
from covey.neighbors.hashes import fingerprints
from covey.neighbors.search import nearest
from covey.neighbors.tree import build_tree
from tests.engines.support import fit_cfplus
from tests.support import same_partition
from tests.wide.inputs import groups


@pytest.fixture(scope="module")
def many():
    """More rows than the sample holds, group by group, and their model."""
    rows, truth = groups(np.arange(3000, 4200, 100), 256, lone=40)
    rows = rows.astype(np.float32)
    return rows, truth, covey.CFPlus(metric="cosine").fit(rows)


@pytest.mark.parametrize("batch", [1, 37, 1000])
def test_the_sample_is_the_points_of_lowest_hash_with_all_their_weight(batch):
    r = np.random.default_rng(0)
    points, taken, weights = (
        r.normal(size=(300, 9)),
        r.integers(300, size=1000),
        r.integers(3, size=1000),
    )
    sample = Sample("euclidean", size=50)
    for start in range(0, 1000, batch):
        span = slice(start, start + batch)
        sample = sample.plus(points[taken[span]], weights[span].astype(float))
    totals, order = np.bincount(taken, weights, 300), np.argsort(fingerprints(points))
    lowest, (part,) = order[totals[order] > 0][:50], sample.compact().parts
    assert_array_equal(part.points, points[lowest])
    assert_array_equal(part.weights, totals[lowest])


def test_a_stream_batches_a_merge_and_a_job_give_the_model_of_one_fit(many):
    rows, truth, model = many
    assert same_partition(model.labels_, truth)
    stream, batches = covey.CFPlus(metric="cosine"), np.array_split(rows, 17)
    for batch in batches:
        stream.partial_fit(batch)
    first, second = (covey.CFPlus(metric="cosine").fit(half) for half in np.array_split(rows, 2))
    models = [
        stream.model_,
        first.merge(second).model_,
        cluster_batches(lambda: batches, CFPlusParams(metric="cosine"))[0],
        fit_cfplus(rows, metric="cosine").model,
    ]
    for other in models:
        assert_array_equal(other.entries.means, model.model_.entries.means)
        assert same_partition(other.predict(rows[::20]), truth[::20])
    assert_allclose(stream.microclusters_.weights.sum(), len(rows))


@pytest.mark.parametrize("size", [30, 300, 3500])
def test_a_saved_model_holds_no_row_and_goes_on(size, tmp_path):
    rows, truth = groups([size] * 8, 32, noise=0.3)
    covey.CFPlus().fit(rows[: 5 * size : 2]).save(tmp_path / "model.covey")
    arrays = read_model(tmp_path / "model.covey").model.to_state().arrays
    (held,) = (array for array in arrays.values() if array.shape[1:] == (32,))
    assert nearest(build_tree(rows), held)[1].min() > 0.1
    rest = np.r_[rows[1 : 5 * size : 2], rows[5 * size :]]
    resumed = covey.load(tmp_path / "model.covey").partial_fit(rest)
    merged = covey.CFPlus().fit(rest).merge(covey.load(tmp_path / "model.covey"))
    for model in resumed, merged:
        assert same_partition(model.predict(rows), truth)
        assert_allclose(model.microclusters_.weights.sum(), len(rows))


def test_a_model_does_not_hold_its_only_lone_row():
    rows, truth = groups([100] * 3, lone=1)
    model = covey.CFPlus().fit(rows)
    assert same_partition(model.labels_, truth)
    assert nearest(build_tree(rows), model.microclusters_.centers)[1].min() > 1


def test_groups_too_small_for_the_first_points_are_found_among_all():
    rows, truth = groups([6] * 2500, 48, noise=0.3)
    assert same_partition(covey.CFPlus().fit_predict(rows), truth)


def test_a_pile_counts_wherever_its_hash_falls():
    rows, truth = groups([4000] * 4, 20, noise=0.1)
    piles = np.random.default_rng(1).normal(size=(6, 20)).repeat(50, axis=0)
    labels = covey.CFPlus().fit_predict(np.r_[rows, piles])
    assert same_partition(labels, np.r_[truth, np.arange(4, 10).repeat(50)])


def test_weights_act_as_copies():
    rows, _ = groups([60] * 5, lone=20)
    weights = np.random.default_rng(0).integers(4, size=len(rows))
    weighted = covey.CFPlus().fit(rows, sample_weight=weights)
    repeated = covey.CFPlus().fit(rows.repeat(weights, axis=0))
    assert_array_equal(weighted.predict(rows), repeated.predict(rows))
    assert_allclose(weighted.table_.sizes, repeated.table_.sizes)


def test_a_small_threshold_finds_near_duplicates():
    rows, _ = groups([300] * 3)
    twins = rows[:1] + np.random.default_rng(1).normal(0, 0.02, (10, 128))
    labels = covey.CFPlus(0.01, metric="cosine").fit_predict(np.r_[rows[1:], twins])
    assert_array_equal(labels, [-1] * 899 + [0] * 10)


@pytest.mark.parametrize("most", [3, 20])
def test_max_microclusters_holds(most):
    rows, _ = groups([100] * 6)
    model = covey.CFPlus(max_microclusters=most).fit(rows)
    assert len(model.microclusters_.weights) == most
    assert model.n_clusters_ == min(most, 6)
