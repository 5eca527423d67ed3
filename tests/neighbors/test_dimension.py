import numpy as np
import pytest

from covey.neighbors.dimension import extent_of, hash_sample


@pytest.mark.parametrize("columns", [1, 3, 7, 8, 20, 300])
def test_only_more_than_seven_filled_columns_are_wide(columns):
    points = np.random.default_rng(0).normal(size=(1000, columns))
    assert extent_of(points).is_wide == (columns > 7)


@pytest.mark.parametrize("noise", [0, 0.01, 0.05])
def test_padding_does_not_widen_rings(noise):
    r = np.random.default_rng(0)
    angles = r.uniform(0, 2 * np.pi, 20_000)
    rings = np.c_[np.cos(angles), np.sin(angles)] * r.choice([1, 2], (20_000, 1))
    points = np.c_[rings + r.normal(0, 0.1, rings.shape), r.normal(0, noise, (20_000, 8))]
    assert not extent_of(points).is_wide


def test_far_blobs_a_pile_and_a_wild_row_hide_no_dimension():
    r = np.random.default_rng(0)
    blobs = r.normal(size=(600, 30)) + 1000 * r.integers(3, size=(600, 1))
    assert extent_of(np.r_[blobs, np.zeros((5000, 30)), np.full((1, 30), 1e30)]).is_wide


def test_samples_of_parts_give_the_answer_of_the_whole():
    points = np.random.default_rng(0).normal(size=(3000, 12))
    parts = [hash_sample(part) for part in np.array_split(points[::-1], 3)]
    assert extent_of(np.concatenate(parts)) == extent_of(points)


def test_one_point_fills_nothing():
    assert extent_of(np.ones((5, 20))).dimension == 0
