import numpy as np
import pytest

from covey import CFPlus, CoveyError, load
from covey.cfplus.fit import cluster, cluster_batches
from covey.cfplus.params import CFPlusParams
from covey.datasets import blobs
from covey.scores import adjusted_rand_index

LONG = [(1_100_000, 2, 0.5), (150_000, 5, 2.5), (1_100_000, 2, "auto"), (150_000, 5, "auto")]


def streamed(rows, size, threshold):
    model = CFPlus(threshold)
    for start in range(0, len(rows), size):
        model.partial_fit(rows[start : start + size])
    return model


@pytest.mark.parametrize("threshold", [1.0, "auto"])
@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("n_columns", [2, 5])
def test_a_short_stream_is_a_fit(n_columns, size, threshold):
    rows, _ = blobs(1000, n_columns, 5)
    model, expected = streamed(rows, size, threshold), CFPlus(threshold).fit(rows)
    assert np.array_equal(model.predict(rows), expected.labels_)
    assert np.array_equal(model.labels_, expected.labels_[999 // size * size :])
    assert model.clusters_.equals(expected.clusters_)


@pytest.mark.parametrize(("n_rows", "n_columns", "threshold"), LONG)
def test_batching_changes_nothing_in_a_long_stream(n_rows, n_columns, threshold):
    rows, truth = blobs(n_rows, n_columns, 5)
    small, large = streamed(rows, 9973, threshold), streamed(rows, n_rows, threshold)
    assert np.array_equal(small.microclusters_.centers, large.microclusters_.centers)
    assert np.array_equal(small.predict(rows), large.labels_)
    assert small.microclusters_.weights.sum() == n_rows
    assert adjusted_rand_index(truth, large.labels_) > 0.95


@pytest.mark.parametrize(("n_rows", "n_columns", "threshold"), LONG)
def test_batches_read_again_give_the_fit_in_memory(n_rows, n_columns, threshold):
    rows, params = blobs(n_rows, n_columns, 5)[0], CFPlusParams(threshold)
    model, totals = cluster_batches(lambda: np.split(rows, [0, 5, 5, 9000, 100_000]), params)
    expected = cluster(rows, params)
    assert model.threshold == expected.model.threshold
    assert np.array_equal(model.predict(rows), expected.labels)
    assert np.array_equal(totals.sizes, expected.table.sizes)


@pytest.mark.parametrize(("n_rows", "n_columns", "threshold"), LONG)
def test_a_loaded_model_resumes_as_if_never_saved(n_rows, n_columns, threshold, tmp_path):
    rows, _ = blobs(n_rows, n_columns, 5)
    first, second = np.split(rows, [n_rows // 2])
    streamed(first, n_rows, threshold).save(tmp_path / "half.covey")
    resumed = load(tmp_path / "half.covey")
    expected = streamed(rows, n_rows, threshold)
    # Saving joins the trees of the chunks, and leaves out the sample of an automatic threshold.
    agreement = adjusted_rand_index(resumed.partial_fit(second).predict(rows), expected.labels_)
    assert agreement >= (0.999 if threshold == "auto" or n_columns > 3 else 1)


@pytest.mark.parametrize("threshold", [2.0, "auto"])
@pytest.mark.parametrize("n_columns", [2, 5])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_merged_halves_give_the_clusters_of_the_whole(method, n_columns, threshold):
    truth = np.arange(3000) // 1000
    rows = np.random.default_rng(0).uniform(-1, 1, (3000, n_columns)) + 20.0 * truth[:, None]
    first, second = CFPlus(threshold).fit(rows[:1500]), CFPlus(threshold)
    getattr(second, method)(rows[1500:])
    assert adjusted_rand_index(truth, first.merge(second).predict(rows)) == 1
    assert first.clusters_["size"].tolist() == [1000] * 3
    assert second.microclusters_.weights.sum() == 1500


def test_unlike_models_do_not_merge():
    rows, _ = blobs(100, 3, 2)
    with pytest.raises(CoveyError, match="threshold"):
        CFPlus(1).fit(rows).merge(CFPlus(2).fit(rows))
    with pytest.raises(CoveyError, match="columns"):
        CFPlus(1).fit(rows).merge(CFPlus(1).fit(rows[:, :2]))


def test_a_bad_batch_loses_nothing_and_a_reused_buffer_changes_nothing():
    rows, _ = blobs(500, 2, 3)
    buffer = rows.copy()
    model = CFPlus(1.0).partial_fit(buffer)
    buffer[3] = np.nan
    with pytest.raises(CoveyError, match="Row 3"):
        model.partial_fit(buffer)
    assert np.array_equal(model.labels_, CFPlus(1.0).fit_predict(rows))


def test_automatic_models_merge_at_the_larger_threshold():
    fine = CFPlus().fit(blobs(5000, 2, 20)[0])
    coarse = CFPlus().fit(np.random.default_rng(0).normal(0, 1000, (50, 2)))
    assert fine.threshold_ < coarse.threshold_ <= fine.merge(coarse).threshold_


@pytest.mark.parametrize("n_more", [1, 3, 30])
@pytest.mark.parametrize("way", ["fit", "partial_fit", "load"])
def test_a_few_more_rows_leave_automatic_clusters_as_they_were(way, n_more, tmp_path):
    rows, _ = blobs(5000, 2, 20)
    model = CFPlus().partial_fit(rows) if way == "partial_fit" else CFPlus().fit(rows)
    labels, threshold = model.labels_, model.threshold_
    if way == "load":
        model.save(tmp_path / "m")
        model = load(tmp_path / "m")
    model.partial_fit(rows[:n_more] + 0.01)
    assert model.threshold_ == pytest.approx(threshold, rel=0.2)
    assert adjusted_rand_index(labels, model.predict(rows)) > 0.98
