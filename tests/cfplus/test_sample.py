import numpy as np
import pytest

from covey.cfplus.summary.sample import empty_sample, sample_positions
from covey.core.metrics import embed
from covey.core.table import NO_WEIGHTS
from covey.neighbors.distinct import hashes_of


@pytest.mark.parametrize("dimensions", [2, 9])
def test_each_sample_holds_the_next_and_shuns_periods(dimensions):
    for n_rows in (1000, 9000, 262_144, 300_000, 3_000_000):
        now, later = (sample_positions(n, dimensions) for n in (n_rows, 3 * n_rows))
        assert np.isin(later[later < n_rows], now).all()
        assert np.bincount(later % 16, minlength=16).min() > len(later) / 20


def weighed(sample):
    means, weights, _ = sample.entries
    return dict(zip(map(bytes, means), weights.tolist(), strict=True))


@pytest.mark.parametrize("n_places", [300, 200_000])
def test_places_are_sampled_by_their_hashes_however_the_rows_come(n_places):
    random = np.random.default_rng(n_places)
    places, place_of = (
        random.uniform(-80, 80, (n_places, 2)),
        random.integers(n_places, size=500_000),
    )
    rows, weights = places[place_of], random.integers(3, size=len(place_of)).astype(float)
    totals = np.bincount(place_of, weights, n_places)
    points, totals = embed(places, "geo")[totals > 0], totals[totals > 0]
    hashes = hashes_of(points)
    kept = hashes < (64 * np.sort(hashes)[1024] if n_places > 1024 else np.inf)
    expected = dict(zip(map(bytes, points[kept]), totals[kept].tolist(), strict=True))

    empty = empty_sample(2, "geo")
    assert weighed(empty.plus(rows[::-1], weights[::-1])) == expected
    first, rest = empty.plus(rows[:1000], weights[:1000]), (rows[1000:], weights[1000:])
    assert weighed(first.plus(*rest)) == expected
    assert weighed(empty.plus(*rest).joined(first)) == expected


def test_a_short_stream_of_places_is_kept_whole():
    rows = np.random.default_rng(0).uniform(-80, 80, (150_000, 2))
    sample = empty_sample(2, "geo").plus(rows, NO_WEIGHTS)
    assert np.array_equal(sample.entries.means, embed(rows, "geo"))
