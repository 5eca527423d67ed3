import numpy as np
import pytest

from covey import CoveyError
from covey.core.metrics import EARTH_RADIUS, embed, from_chord, to_chord, unembed, usable


def places(count):
    random = np.random.default_rng(0)
    return np.c_[random.uniform(-90, 90, count), random.uniform(-180, 360, count)]


def test_geo_points_are_those_of_the_library_sine():
    lat, lon = np.radians(places(5001)).T
    expected = np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    assert embed(places(5001), "geo") == pytest.approx(EARTH_RADIUS * expected, abs=1e-7)


def test_chords_convert_to_great_circle_metres_and_back():
    rows = places(400)
    (lat, lon), (other_lat, other_lon) = np.radians(rows[:200]).T, np.radians(rows[200:]).T
    across = np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    metres = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.sin((lat - other_lat) / 2) ** 2 + across))
    chords = np.linalg.norm(np.subtract(*np.split(embed(rows, "geo"), 2)), axis=1)
    assert from_chord(chords, "geo") == pytest.approx(metres)
    assert [to_chord(each, "geo") for each in metres] == pytest.approx(chords)


def test_one_place_is_one_point_however_it_is_written():
    for rows in ([[10, 180], [10, -180]], [[90, 0], [90, 123]], [[5, 270], [5, -90]]):
        first, second = embed(np.array(rows), "geo")
        assert first.tobytes() == second.tobytes()


def test_geo_points_turn_back_into_degrees():
    rows = places(100) / [1, 2]
    assert unembed(embed(rows, "geo"), "geo") == pytest.approx(rows)


@pytest.mark.parametrize("columns", [1, 3, 4, 9])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e100])
def test_cosine_points_have_unit_length_and_chords_are_cosine_distances(columns, scale):
    rows = np.random.default_rng(0).normal(size=(50, columns))
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    points = embed(rows * scale, "cosine")
    assert points == pytest.approx(unit)
    chords = np.linalg.norm(points - points[0], axis=1)
    assert from_chord(chords, "cosine") == pytest.approx(1 - unit @ unit[0])


@pytest.mark.parametrize(
    ("metric", "bad"),
    [
        ("euclidean", [0, np.nan]),
        ("cosine", [0, 0]),
        ("cosine", [np.inf, 1]),
        ("geo", [91, 0]),
        ("geo", [0, -181]),
    ],
)
def test_embed_refuses_just_the_rows_that_are_not_usable(metric, bad):
    rows = np.array([[1.0, 2], bad, [3, 4]])
    assert usable(rows, metric).tolist() == [True, False, True]
    with pytest.raises(CoveyError, match="Row 11 "):
        embed(rows, metric, first_row=10)
