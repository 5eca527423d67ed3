import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from scipy.spatial import KDTree

import covey
from covey.report.canvas import Canvas
from covey.report.labelled import Labelled
from covey.report.sample import Sampler
from covey.report.style import NOISE_COLOR, PALETTE
from covey.report.view import choose_view


def pixels_of(path, color):
    return int((np.abs(imread(path)[..., :3] - to_rgb(color)).max(axis=2) < 0.01).sum())


@pytest.mark.parametrize(
    ("n_rows", "n_columns"), [(300, 1), (300, 2), (200_000, 2), (300, 3), (300, 64)]
)
def test_clusters_are_coloured_and_noise_is_grey(n_rows, n_columns, tmp_path):
    rows, labels = covey.datasets.blobs(n_rows, n_columns, 3)
    covey.plot(rows, labels - 1, path := tmp_path / "p.png")
    assert min(pixels_of(path, color) for color in (NOISE_COLOR, *PALETTE[:2])) > 200
    assert pixels_of(path, PALETTE[2]) == 0


@pytest.mark.parametrize("n_columns", [2, 10])
def test_far_off_rows_do_not_move_the_view(n_columns, tmp_path):
    rows, labels = covey.datasets.blobs(1000, n_columns, 4)
    before = covey.plot(rows, labels, tmp_path / "p.png")
    rows[0], rows[1] = 1e30, np.nan
    after = covey.plot(rows, labels, tmp_path / "p.png")
    assert np.ptp(after.get_xlim()) == pytest.approx(np.ptp(before.get_xlim()), rel=0.1)
    assert after.get_title("left") == "1 out of view"


def test_a_map_has_the_right_aspect_and_crosses_the_antimeridian(tmp_path):
    lat, lon = np.random.default_rng(0).uniform([59.5, 179], [60.5, 181], (500, 2)).T
    frame = pd.DataFrame({"lon": (lon + 180) % 360 - 180, "lat": lat})
    axes = covey.plot(frame, np.zeros(500, int), tmp_path / "p.svg")
    assert np.ptp(axes.get_xlim()) < 2.2
    assert axes.get_box_aspect() == pytest.approx(1, abs=0.02)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("lon", "lat")


def test_an_estimator_plots_itself(tmp_path):
    rows = covey.datasets.blobs(300, 2, 3).rows
    covey.CFPlus().fit(rows).plot(rows, path := tmp_path / "p.png")
    assert min(pixels_of(path, color) for color in PALETTE[:3]) > 200
    with pytest.raises(covey.CoveyError, match="shape"):
        covey.plot(rows, [0, 1], path)


def test_batches_change_neither_the_sample_nor_the_canvas():
    rows, labels = covey.datasets.blobs(200_000, 2, 5)
    view, results = choose_view(rows, "euclidean", "xy"), []
    for count in (1, 37):
        sampler, canvas = Sampler(2), Canvas(view)
        for part, own in zip(
            np.array_split(rows, count), np.array_split(labels, count), strict=True
        ):
            sampler.add(part)
            canvas.add(part, own)
        assert canvas.counts.sum() + canvas.outside == len(rows)
        results.append([sampler.rows, canvas.counts, canvas.labels])
    np.testing.assert_equal(*results)


def topics(n_topics, seed=0):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(-1, n_topics), 12)
    centers = random.normal(size=(n_topics + 1, 64))
    return centers[labels] + random.normal(0, 0.6, (len(labels), 64)), labels


@pytest.mark.parametrize("n_topics", [2, 40, 600])
def test_clusters_of_embeddings_can_be_told_apart(n_topics):
    labelled = Labelled.checked(*topics(n_topics), "cosine")
    view, kept = labelled.view(), labelled.labels >= 0
    places, labels = view.project(labelled.rows, labelled.labels)[kept], labelled.labels[kept]
    assert (labels[KDTree(places).query(places, [2])[1][:, 0]] == labels).mean() > 0.97
    assert ((places > view.low) & (places < view.high)).all()
    np.testing.assert_equal(labelled.view().project(labelled.rows, labelled.labels)[kept], places)


def test_similar_clusters_lie_near_each_other():
    rows, labels = topics(40)
    rows += np.random.default_rng(1).normal(size=(8, 64))[labels % 8]
    labelled = Labelled.checked(rows, labels, "cosine")
    places = labelled.view().project(labelled.rows, labelled.labels)
    middles = np.array([places[labels == label].mean(axis=0) for label in range(40)])
    assert (KDTree(middles).query(middles, [2])[1][:, 0] % 8 == np.arange(40) % 8).mean() > 0.9


def test_a_scan_is_seen_from_above(tmp_path):
    rows, labels = covey.datasets.blobs(300, 3, 3)
    axes = covey.plot(pd.DataFrame(rows, columns=["Z", "Y", "X"]), labels, tmp_path / "p.png")
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("X", "Y")


def test_the_command_draws_embeddings(covey):
    np.save("in.npy", topics(20)[0])
    covey.summary("cluster", "in.npy", "--n-neighbors", 8, "--plot", "a.png", "--save", "m")
    covey.summary("predict", "m", "in.npy", "--plot", "b.png")
    assert min(pixels_of(name, color) for name in ("a.png", "b.png") for color in PALETTE) > 50
