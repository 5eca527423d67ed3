"""The manual's mappings from other tools give those tools' clusters."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN, HDBSCAN, Birch
from sklearn.datasets import make_moons

from benchmarks.families.stress import gaussians, grid
from covey import SNN, CFPlus
from covey.core.metrics import EARTH_RADIUS
from covey.scores import adjusted_rand_index
from tests.support import in_background

BLOBS = gaussians(np.random.default_rng(0), grid(7, 12), [600, 500, 400, 300, 200, 100, 40])[0]
MOONS = make_moons(2_000, noise=0.05, random_state=0)[0]


def agree(theirs, ours, rows):
    return (
        adjusted_rand_index(theirs.fit_predict(rows), ours.fit_predict(rows), noise="alone") > 0.95
    )


@pytest.mark.parametrize(
    ("rows", "eps", "least"),
    [(BLOBS, 0.5, 5), (BLOBS, 1.0, 40), (MOONS, 0.05, 10), (in_background()[0], 1.0, 12)],
)
def test_dbscan(rows, eps, least):
    ours = CFPlus(eps, min_samples=least, valley=0, min_cluster_size=1)
    assert agree(DBSCAN(eps, min_samples=least), ours, rows)


def test_dbscan_on_the_sphere():
    degrees = BLOBS / 1_000 + [60, 10]
    theirs = DBSCAN(50 / EARTH_RADIUS, min_samples=10, metric="haversine")
    ours = CFPlus(50, min_samples=10, valley=0, min_cluster_size=1, metric="geo")
    labels = theirs.fit_predict(np.radians(degrees)), ours.fit_predict(degrees)
    assert adjusted_rand_index(*labels, noise="alone") > 0.95


@pytest.mark.parametrize("rows", [BLOBS, MOONS], ids=["blobs", "moons"])
@pytest.mark.parametrize("size", [20, 60])
def test_hdbscan(rows, size):
    assert agree(HDBSCAN(size, copy=True), SNN(min_cluster_size=size), rows)
    assert agree(HDBSCAN(20, min_samples=size, copy=True), SNN(n_neighbors=size), rows)


@pytest.mark.parametrize("threshold", [0.5, 1.0])
def test_birch(threshold):
    assert agree(
        Birch(threshold=threshold, n_clusters=7), CFPlus(2 * threshold, n_clusters=7), BLOBS
    )
