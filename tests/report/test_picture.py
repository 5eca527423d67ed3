import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import covey
from covey.report.canvas import Canvas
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
