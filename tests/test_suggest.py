import json

import numpy as np
import pandas as pd
import pytest

import covey
from benchmarks.families import draw
from covey.cfplus.params import CFPlusParams
from covey.cfplus.suggest import scales, scales_of_batches
from covey.cli.main import main
from covey.core.stability import stabilities
from covey.datasets import blobs

ESTIMATORS = {"cfplus": covey.CFPlus, "snn": covey.SNN}


@pytest.fixture(scope="module")
def rows():
    return draw("many_gaussians").rows


@pytest.mark.parametrize("method", ESTIMATORS)
def test_each_line_is_what_its_parameters_give(rows, method):
    rows = np.vstack([rows, rows[:100]])
    suggestion = covey.suggest(rows, method)
    assert len(suggestion.table) >= 9
    assert suggestion.table.iloc[:, 0].is_monotonic_increasing
    for scale in suggestion.scales:
        fit = ESTIMATORS[method](**{name: scale[name] for name in suggestion.chosen}).fit(rows)
        assert scale["n_clusters"] == fit.n_clusters_
        assert scale["noise_share"] == pytest.approx((fit.labels_ == -1).mean())
        assert scale["largest_share"] == pytest.approx((fit.labels_ == 0).mean())


@pytest.mark.parametrize("count", [1, 7, 1_500, 13_000])
@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("cfplus", {}),
        ("cfplus", {"threshold": 0.7}),
        ("snn", {}),
        ("snn", {"n_neighbors": 17}),
        ("snn", {"min_shared": 9}),
    ],
)
def test_the_marked_line_is_what_fit_takes(method, params, count):
    rows = blobs(count, 2, 5).rows
    suggestion = covey.suggest(rows, method, **params)
    assert suggestion.table["chosen"].sum() == 1
    fit = ESTIMATORS[method](**params).fit(rows)
    assert suggestion.chosen.items() <= fit.model_.chosen.items()
    assert np.array_equal(ESTIMATORS[method](**suggestion.chosen).fit_predict(rows), fit.labels_)


def test_thresholds_that_need_too_many_microclusters_are_left_out(rows):
    most = len(covey.CFPlus(threshold=2).fit(rows).microclusters_.weights)
    table = covey.suggest(rows, threshold=2, max_microclusters=2 * most).table
    assert 0.5 < table["threshold"].min() <= 2
    assert table["threshold"].max() == 8


def test_batches_give_the_same_table(rows):
    streamed = scales_of_batches(lambda: np.array_split(rows, 7), CFPlusParams(), rows, len(rows))
    assert streamed == scales(rows, CFPlusParams())


def test_stability_is_the_squared_overlap_with_the_labels_beside():
    halves, whole, holed = np.array([[0, 0, 1, 1], [0, 0, 0, 0], [0, 0, 0, -1]], np.int32)
    assert stabilities([halves, halves, whole]).tolist() == [1, (1 + 0.25) / 2, 0.25]
    assert stabilities([whole, holed]).tolist() == [0.75**2, 0.75**3]


@pytest.mark.parametrize("method", ESTIMATORS)
def test_text_and_plot_mark_the_chosen_scale(rows, method, tmp_path):
    suggestion = covey.suggest(rows, method)
    value = next(iter(suggestion.chosen.values()))
    (marked,) = (line for line in str(suggestion).splitlines() if "chosen" in line)
    assert float(marked.split()[0]) == pytest.approx(value, rel=1e-5)
    counts, _ = suggestion.plot(tmp_path / "scales.png").axes
    assert list(counts.lines[0].get_ydata()) == suggestion.table["n_clusters"].tolist()
    assert counts.lines[1].get_xdata()[0] == value
    assert (tmp_path / "scales.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "kmeans"}, "method"),
        ({"threshold": -1}, "threshold"),
        ({"metric": "manhattan"}, "metric"),
    ],
)
def test_mistakes_are_named(rows, options, message):
    with pytest.raises(covey.CoveyError, match=message):
        covey.suggest(pd.DataFrame(rows, columns=["lon", "lat"]), **options)


@pytest.fixture
def points_file(rows, tmp_path):
    pd.DataFrame(rows, columns=["x", "y"]).to_parquet(tmp_path / "points.parquet")
    return str(tmp_path / "points.parquet")


@pytest.mark.parametrize("method", ESTIMATORS)
def test_the_command_gives_the_same_table(rows, points_file, method, tmp_path, capsys):
    table, plot = tmp_path / "scales.csv", tmp_path / "scales.svg"
    flags = ["--method", method, "-o", str(table), "--plot", str(plot), "--json"]
    assert main(["suggest", points_file, *flags]) == 0
    expected = covey.suggest(rows, method)
    assert json.loads(capsys.readouterr().out)["scales"] == expected.scales
    pd.testing.assert_frame_equal(pd.read_csv(table), expected.table, check_dtype=False)
    assert "<svg" in plot.read_text()


def test_the_command_streams_cfplus_and_refuses_too_many_rows_for_snn(
    rows, points_file, monkeypatch, capsys
):
    monkeypatch.setattr("covey.cli.pipeline.most_rows_held", lambda *_: 10)
    assert main(["suggest", points_file, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["chosen"] == covey.suggest(rows).chosen
    assert main(["suggest", points_file, "--method", "snn"]) == 2
    assert "too many" in capsys.readouterr().err


def test_a_bad_picture_name_stops_the_command_before_any_output(points_file, tmp_path):
    table = tmp_path / "scales.csv"
    assert main(["suggest", points_file, "-o", str(table), "--plot", "scales.bmp"]) == 2
    assert not table.exists()
