import numpy as np
import pytest
from scipy.spatial.distance import pdist

from covey import CoveyError
from covey.datasets import LAYOUTS, Pattern, blobs


def test_defaults_are_the_papers_three_sets():
    grid, random, sine = (Pattern(layout).clusters() for layout in LAYOUTS)
    assert grid.sizes.sum() == sine.sizes.sum() == 4_000_000
    assert pdist(grid.centers).min() == pytest.approx(4 * np.sqrt(2))
    assert len(np.unique(grid.centers[:, 0])) == 10
    assert sine.centers[:25, 1] == pytest.approx(sine.centers[75:, 1])
    assert 24_000 <= random.sizes.min() < random.sizes.max() <= 56_000
    assert 0 <= random.radii.min() < random.radii.max() <= 4


@pytest.mark.parametrize("columns", [2, 5])
def test_discs_are_evenly_filled(columns):
    pattern = Pattern("random", n_rows=20_000, n_columns=columns)
    (rows, labels), (centers, radii, _) = pattern.generate(), pattern.clusters()
    volume = (np.linalg.norm(rows - centers[labels], axis=1) / radii[labels]) ** columns
    assert np.quantile(volume, [0.25, 0.5, 1]) == pytest.approx([0.25, 0.5, 1], abs=0.02)


def test_gaussians_have_the_stated_width():
    pattern = Pattern(n_rows=20_000, shape="gaussian")
    rows, labels = pattern.generate()
    assert (rows - pattern.clusters().centers[labels]).std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("shuffle", [True, False])
def test_batches_add_up_to_the_whole(shuffle):
    pattern = Pattern("random", n_rows=20_001, n_columns=100, shuffle=shuffle)
    rows, labels = pattern.generate()
    batches = list(pattern.batches())
    assert len(batches) > 1
    assert len(rows) == 20_001
    assert np.array_equal(np.concatenate([batch.rows for batch in batches]), rows)
    assert np.array_equal(np.bincount(labels), pattern.clusters().sizes)
    assert (np.diff(labels) < 0).any() == shuffle


def test_one_end_of_a_range_pulls_the_other():
    assert set(Pattern(max_size=10).clusters().sizes) == {10}
    assert set(Pattern(min_radius=3).clusters().radii) == {3}


def test_blobs_are_separated():
    rows, labels = blobs(20_000, 9, 10, separation=5)
    centers = np.array([rows[labels == label].mean(axis=0) for label in range(10)])
    assert pdist(centers).min() == pytest.approx(5 + 2 * 3, abs=0.2)


@pytest.mark.parametrize(
    "options", [{"n_clusters": 0}, {"shape": "box"}, {"min_size": 9, "max_size": 3}, {"n_rows": 0}]
)
def test_bad_parameters_are_named(options):
    with pytest.raises(CoveyError, match=next(iter(options))):
        Pattern(**options)
