"""What the estimators make of the tables, times, masks and mistakes that users pass."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covey
from covey import SNN, CFPlus, CoveyError
from covey.core.columns import longitude_first
from covey.core.inputs import read_rows

both = pytest.mark.parametrize("method", [CFPlus, SNN])
random = np.random.default_rng(0)
ROWS = np.concatenate([random.normal(center, 1, (100, 3)) for center in (0, 30)])
PLACES = pd.DataFrame(ROWS[:, :2] / 100 + [120, 60], columns=["x", "y"])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("x y", True),
        ("POINT_X POINT_Y", True),
        ("xcoord ycoord", True),
        ("lng lat", True),
        ("reclong reclat", True),
        ("x lat", True),
        ("lon lat time", True),
        ("y x", False),
        ("a b", False),
        ("lat_x lon_y", False),
        ("max day", False),
    ],
)
def test_names_say_which_axis_comes_first(names, expected):
    assert longitude_first(names.split()) == expected


@both
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_x_is_longitude(method, tmp_path):
    plain = method(metric="geo").fit(PLACES[["y", "x"]].to_numpy())
    model = method(metric="geo").fit(PLACES)
    assert plain.n_clusters_ == 2
    assert_array_equal(model.labels_, plain.labels_)
    assert_allclose(model.clusters_["center_x"], plain.clusters_["center_lon"])
    model.save(tmp_path / "model")
    for fitted in (model, covey.load(tmp_path / "model")):
        assert_array_equal(fitted.predict(PLACES.to_numpy()), plain.labels_)
    for fitted in (plain, model, covey.load(tmp_path / "model")):
        for frame in (PLACES, PLACES[["y", "x"]]):
            assert_array_equal(fitted.predict(frame), plain.labels_)


def test_suggest_reads_axes_by_name():
    tables = [covey.suggest(X, metric="geo").table for X in (PLACES, PLACES.to_numpy()[:, ::-1])]
    pd.testing.assert_frame_equal(*tables)


def test_two_columns_of_one_axis_are_refused():
    with pytest.raises(CoveyError, match="same axis"):
        CFPlus(metric="geo").fit(PLACES.set_axis(["start_lat", "end_lat"], axis=1))


TIMES = np.array(["2024-01-01T00:00:01.250", "NaT", "1969-12-31T23:59:59.500"], "M8[ms]")
SECONDS = [1704067201.25, np.nan, -0.5]


@pytest.mark.parametrize(
    "X",
    [
        TIMES[:, None],
        TIMES.astype("M8[ns]")[:, None],
        (TIMES - np.datetime64(0, "s"))[:, None],
        TIMES.astype(object)[:, None],
        pd.DataFrame({"t": TIMES}),
        pd.DataFrame({"t": pd.DatetimeIndex(TIMES, tz="UTC").tz_convert("Asia/Tokyo")}),
        pl.DataFrame({"t": TIMES}),
        pa.table({"t": TIMES}),
    ],
)
def test_times_are_seconds_and_nat_is_nan(X):
    assert_array_equal(read_rows(X)[0][:, 0], SECONDS)


@both
def test_the_unit_of_a_time_changes_nothing(method):
    times = (1_700_000_000 + 100 * ROWS[:, :1]).astype(int).astype("M8[s]")
    model = method(**{"threshold": 200} if method is CFPlus else {})
    expected = model.fit_predict(times.astype(float))
    for unit in ("s", "ns"):
        assert_array_equal(model.fit_predict(times.astype(f"M8[{unit}]")), expected)
    times[7] = "NaT"
    with pytest.raises(CoveyError, match="Row 7 holds NaN"):
        model.fit(times)


def test_columns_of_mixed_types_are_read():
    frame = pd.DataFrame(
        {
            "day": [dt.date(1970, 1, 2), None],
            "price": [Decimal("1.5"), None],
            "flag": pd.array([True, None], "boolean"),
            "count": pd.array([3, None], "Int64"),
            "vector": [[1, 2], None],
        }
    )
    rows, names = read_rows(frame)
    assert_array_equal(rows, [[86400, 1.5, 1, 3, 1, 2], [np.nan] * 6])
    assert names == ["day", "price", "flag", "count", "vector_0", "vector_1"]


@both
def test_what_is_masked_is_nan(method):
    rows = ROWS.copy()
    model = method().fit(np.ma.masked_equal(rows, -9999))
    rows[5:20] = -9999
    for use in (model.fit, model.predict):
        with pytest.raises(CoveyError, match="Row 5 holds NaN"):
            use(np.ma.masked_equal(rows, -9999))


def test_a_masked_weight_is_nan():
    with pytest.raises(CoveyError, match="nan in row 9"):
        CFPlus().fit(ROWS, sample_weight=np.ma.masked_equal(np.arange(200), 9))


@both
@pytest.mark.parametrize(
    "X",
    [
        pd.Series(list(ROWS)),
        pd.Series(ROWS.tolist()),
        pd.DataFrame({"vector": list(ROWS)}),
        pl.Series(ROWS.tolist()),
        pl.DataFrame({"vector": ROWS}),
        pa.chunked_array([ROWS[:50].tolist(), ROWS[50:].tolist()]),
    ],
)
def test_a_column_of_vectors_is_a_matrix(method, X):
    model = method().fit(X)
    assert_array_equal(model.labels_, method().fit_predict(ROWS))
    assert_array_equal(model.predict(X), model.labels_)


@both
def test_a_failed_refit_leaves_the_old_model_whole(method):
    frame = pd.DataFrame(ROWS, columns=["a", "b", "c"])
    model = method().fit(frame)
    labels = model.labels_
    with pytest.raises(CoveyError, match="NaN"):
        model.fit(frame[["c", "b", "a"]] * np.nan)
    with pytest.raises(CoveyError, match="same order"):
        model.predict(frame[["c", "b", "a"]])
    assert_array_equal(model.predict(frame), labels)


@both
@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (ROWS[:, 0], "must be 2-D"),
        (ROWS[None], "must be 2-D"),
        (None, "must be 2-D"),
        (ROWS[:0], "nothing to cluster"),
        ([], "nothing to cluster"),
        ([[1, 2], [3]], "differ in length"),
        (pd.Series([[1, 2], [3]]), "differ in length"),
        (pd.DataFrame({"x": [1, 2], "city": ["Oslo", "Rome"]}), 'column "city"'),
        (pl.DataFrame({"x": [1, 2], "city": ["Oslo", "Rome"]}), 'column "city"'),
        ([["a", "b"]], "numbers"),
    ],
)
def test_mistakes_raise_covey_errors(method, X, cause):
    with pytest.raises(CoveyError, match=cause):
        method().fit(X)


@both
def test_predict_takes_no_rows_but_not_other_columns(method):
    model = method().fit(ROWS)
    assert model.predict(ROWS[:0]).shape == (0,)
    with pytest.raises(CoveyError, match="2 features"):
        model.predict(ROWS[:, :2])


def test_an_empty_batch_adds_nothing():
    model = CFPlus(2.0)
    for batch in ([], ROWS[:0], ROWS[:150], ROWS[:0], ROWS[150:], []):
        assert len(model.partial_fit(batch).labels_) == len(batch)
    assert_array_equal(model.predict(ROWS), CFPlus(2.0).partial_fit(ROWS).labels_)


@pytest.mark.parametrize("name", ["labels_", "n_clusters_", "threshold_", "model_"])
def test_results_are_documented_attributes_that_need_a_fit(name):
    assert getattr(CFPlus, name).__doc__
    assert not hasattr(CFPlus(), name)
    assert hasattr(CFPlus(2.0).partial_fit(ROWS), name)


@both
def test_geometry_is_read_in_its_crs_and_a_row_without_is_skipped(method, tmp_path):
    geopandas = pytest.importorskip("geopandas")
    points = geopandas.GeoSeries.from_xy(PLACES.x, PLACES.y, crs=4326).to_crs(3857)
    frame = geopandas.GeoDataFrame({"price": range(201)}, geometry=[None, *points], crs=3857)
    plain = method(metric="geo").fit(PLACES)
    model, expected = method().fit(frame), [-2, *plain.labels_]
    assert model.get_params() == method().get_params()
    assert model.labels_.tolist() == method().fit_predict(frame.geometry).tolist() == expected
    assert_allclose(model.clusters_["radius"], plain.clusters_["radius"], 1e-6)
    assert_array_equal(model.clusters_["representative"], plain.clusters_["representative"] + 1)
    assert len(model.outlines(frame)) == 2
    model.save(tmp_path / "model")
    for fitted in (model, plain, covey.load(tmp_path / "model")):
        assert fitted.predict(frame).tolist() == expected
    with pytest.raises(CoveyError, match="plain coordinates"):
        model.fit(ROWS[:, :2]).predict(frame)


def test_geometry_takes_weights_and_comes_in_batches():
    geopandas = pytest.importorskip("geopandas")
    points = geopandas.GeoSeries([None, *geopandas.points_from_xy(PLACES.x, PLACES.y)], crs=4326)
    weighted = CFPlus(2000.0).fit(points, sample_weight=np.arange(201))
    plain = CFPlus(2000.0, metric="geo").fit(PLACES, sample_weight=np.arange(1, 201))
    assert weighted.clusters_["size"].tolist() == plain.clusters_["size"].tolist()
    streamed = CFPlus(2000.0).partial_fit(points[150:]).partial_fit(points[:150])
    assert (streamed.n_clusters_, streamed.labels_[0], len(streamed.labels_)) == (2, -2, 150)
