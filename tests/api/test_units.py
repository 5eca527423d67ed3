"""Units and `window` in Python."""

import numpy as np
import pandas as pd
import pytest

import covey
from covey import CFPlus, CoveyError
from covey.core.units import read_distance, read_duration

RANDOM = np.random.default_rng(0)
VISITS = np.repeat([0, 1, 2], [60, 40, 20])  # the first two are at one place, a week apart
EVENTS = pd.DataFrame(
    np.array([[60, 10], [60, 10], [60.1, 10]])[VISITS] + RANDOM.uniform(0, 3e-4, (120, 2)),
    columns=["lat", "lon"],
).assign(
    time=pd.Timestamp(2024, 3, 1) + pd.to_timedelta(7 * (VISITS == 1) + RANDOM.random(120), "D")
)
PLACES, TOWNS = EVENTS[["lat", "lon"]], VISITS // 2
DISTANCES = pytest.mark.parametrize("name", ["threshold", "max_radius"])


def test_units_are_read():
    texts = "5mm", "5 cm", "5m", "0.5KM", "10ft", "1mi", "1e3"
    expected = 0.005, 0.05, 5, 500, 3.048, 1609.344, 1000
    assert [read_distance(text).value for text in texts] == pytest.approx(expected)
    texts = "500ms", "90", "90s", "30min", "6h", "1d", "2w"
    assert list(map(read_duration, texts)) == [0.5, 90, 90, 1800, 21_600, 86_400, 1_209_600]


@DISTANCES
@pytest.mark.parametrize("X", [PLACES, PLACES[["lon", "lat"]], PLACES.to_numpy()], ids=range(3))
def test_a_unit_implies_geo(name, X, tmp_path):
    model = CFPlus(**{name: "0.2km"}).fit(X)
    assert np.array_equal(model.labels_, TOWNS)
    assert model.clusters_.center_lat.round(1).tolist() == [60, 60.1]
    assert model.get_params()[name] == "0.2km"
    model.save(tmp_path / "m")
    assert np.array_equal(covey.load(tmp_path / "m").partial_fit(X).labels_, TOWNS)
    assert np.array_equal(model.merge(CFPlus(**{name: "200m"}).fit(X)).predict(X), TOWNS)


@DISTANCES
def test_on_a_scan_a_unit_is_a_straight_length(name):
    scan = RANDOM.uniform(0, 0.2, (120, 3)) + np.array([[0, 0, 0], [0, 0, 3]])[TOWNS]
    model = CFPlus(**{name: "200m"}).fit(PLACES)
    assert np.array_equal(model.set_params(**{name: "50cm"}).fit_predict(scan), TOWNS)
    assert model.model_.metric == "euclidean"


@DISTANCES
@pytest.mark.parametrize("order", [["lat", "lon", "time"], ["lon", "lat", "time"]])
def test_a_window_parts_visits_to_one_place(name, order, tmp_path):
    X, params = EVENTS[order], {name: "200m", "window": "1d"}
    model = CFPlus(**params).fit(X)
    assert np.array_equal(model.labels_, VISITS)
    middles = pd.to_datetime(model.clusters_.center_time, unit="s")
    assert middles.dt.day.tolist() == [1, 8, 1]
    assert model.clusters_.radius.max() < 30  # on the ground
    assert all(0 < shape.area < 1e-6 for shape in model.outlines(X))
    assert model.report(X).clusters["size"].tolist() == [60, 40, 20]
    assert model.plot(X, tmp_path / "p.png").get_xlabel() == "lon"
    model.save(tmp_path / "m")
    assert np.array_equal(covey.load(tmp_path / "m").predict(X), VISITS)
    assert np.array_equal(covey.load(tmp_path / "m").partial_fit(X).labels_, VISITS)
    halves = CFPlus(**params).fit(X[::2]).merge(CFPlus(**params).partial_fit(X[1::2]))
    assert np.array_equal(halves.predict(X), VISITS)
    assert np.array_equal(CFPlus(**params | {"window": "500w"}).fit_predict(X), TOWNS)


@DISTANCES
def test_a_window_is_a_scale_on_the_last_column(name):
    rows = RANDOM.normal(size=(600, 3)) + 4 * RANDOM.integers(3, size=(600, 3))
    timed = CFPlus(**{name: 1.0}, window=64).fit(rows * [1, 1, 64])
    assert np.array_equal(timed.labels_, CFPlus(**{name: 1.0}).fit_predict(rows))
    assert timed.n_clusters_ > 5


def test_geometry_with_a_time_and_in_suggest():
    geopandas = pytest.importorskip("geopandas")
    points = geopandas.points_from_xy(EVENTS.lon, EVENTS.lat, crs=4326)
    frame = geopandas.GeoDataFrame(EVENTS, geometry=points).to_crs(3857)
    frame.loc[0, "geometry"] = None
    timed = frame[["time", "geometry"]]
    model = CFPlus("200m", window="1d").fit(timed)
    assert model.labels_.tolist() == model.predict(timed).tolist() == [-2, *VISITS[1:]]
    with pytest.raises(CoveyError, match="geometry and a time"):
        model.fit(frame)
    for X, params, count in (frame, {}, 2), (timed, {"window": "1d"}, 3):
        found = covey.suggest(X, threshold="200m", **params)
        assert (found.metric, found.chosen) == ("geo", {"threshold": 200})
        assert found.table.query("chosen").n_clusters.item() == count


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"threshold": "100 yards"}, PLACES, "units are mm"),
        ({"threshold": "1m", "metric": "cosine"}, PLACES, "leave the unit out"),
        ({"threshold": "1m"}, PLACES.set_axis(["x", "y"], axis=1), "what x and y are"),
        ({"threshold": "1m"}, EVENTS, "3 columns"),
        ({"threshold": "1m", "window": "1m"}, EVENTS, "units are ms"),
        ({"threshold": "1m", "window": "1d", "metric": "geo"}, PLACES, "and then a time"),
        ({"window": "1d"}, EVENTS, "give threshold"),
        ({"threshold": "1m", "window": "1d"}, EVENTS.assign(time=pd.NaT), "NaN in column 2"),
        ({"threshold": "1m", "window": "1d"}, EVENTS.assign(lat=91), "from -90 to 90"),
    ],
    ids=range(9),
)
def test_mistakes(params, X, message):
    with pytest.raises(CoveyError, match=message):
        CFPlus(**params).fit(X)
