import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from covey import CoveyError
from covey.scores import adjusted_rand_index, inverse_purity, purity


@pytest.mark.parametrize("seed", range(10))
def test_scores_match_the_dense_table(seed):
    random = np.random.default_rng(seed)
    truth = random.integers(-1, 6, 200)
    labels = np.where(random.random(200) < 0.6, truth, random.integers(-1, 9, 200))
    table = contingency_matrix(truth, labels)
    assert purity(truth, labels) == table.max(axis=0).sum() / 200
    assert inverse_purity(truth, labels) == table.max(axis=1).sum() / 200
    assert adjusted_rand_index(truth, labels) == pytest.approx(adjusted_rand_score(truth, labels))
    alone = np.where(labels < 0, 100 + np.arange(200), labels)
    assert adjusted_rand_index(truth, labels, noise="singletons") == pytest.approx(
        adjusted_rand_score(truth[truth >= 0], alone[truth >= 0])
    )


@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize("seed", range(5))
def test_noise_alone_is_a_cluster_for_each_row_and_unknown_rows_are_left_out(seed, kind):
    random = np.random.default_rng(seed)
    truth = random.integers(-2, 6, 200)
    labels = np.where(random.random(200) < 0.6, truth.clip(-1), random.integers(-1, 9, 200))
    alone = [
        np.where(each == -1, 100 + np.arange(200), each)[truth != -2] for each in (truth, labels)
    ]
    found = adjusted_rand_index(truth.astype(kind), labels, noise="alone")
    assert found == pytest.approx(adjusted_rand_score(*alone))
    assert purity(truth, labels, noise="alone") == purity(*alone)


@pytest.mark.parametrize("truth", [["a", "a", "b"], [10**15, 10**15, -7], [0.5, 0.5, 2.0]])
def test_classes_may_be_any_values(truth):
    assert adjusted_rand_index(truth, [1, 1, 0]) == 1
    assert purity(truth, [0, 0, 0]) == 2 / 3


def test_many_classes_need_no_dense_table():
    rows = np.arange(300_000)
    assert purity(rows, rows // 2) == 0.5
    assert inverse_purity(rows, rows // 2) == 1


def test_pair_counts_do_not_overflow():
    rows = np.arange(400_000)
    assert adjusted_rand_index(rows % 2, rows % 4) == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(
    ("truth", "labels", "message"),
    [
        ([0, 1], [0], "2 rows"),
        ([], [], "no rows"),
        ([0, np.nan], [0, 1], "Row 1 of truth"),
        ([[0, 1]], [0], "one value"),
    ],
)
def test_bad_input_is_named(truth, labels, message):
    with pytest.raises(CoveyError, match=message):
        purity(truth, labels)
