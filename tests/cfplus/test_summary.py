"""The sample behind an automatic threshold, and the compaction of fine cells."""

import numpy as np
import pytest

from covey.cfplus.summary.compact import compacted
from covey.cfplus.summary.sample import Sample
from covey.cfplus.tree.entries import Entries
from covey.core.metrics import embed
from covey.neighbors.hashes import fingerprints
from tests.naive import cfplus as naive
from tests.support import SEEDS


@pytest.mark.parametrize("n_places", [300, 100_000])
def test_the_sample_is_the_places_of_lowest_hash_however_the_rows_come(n_places):
    random = np.random.default_rng(n_places)
    places, place_of = (
        random.uniform(-80, 80, (n_places, 2)),
        random.integers(n_places, size=300_000),
    )
    rows, weights = places[place_of], random.integers(2, size=len(place_of)).astype(float)
    points = embed(places[np.unique(place_of[weights > 0])], "geo")
    expected = points[np.argsort(fingerprints(points))[:1024]]

    empty = Sample("geo", size=1024)
    first, rest = empty.plus(rows[:1000], weights[:1000]), (rows[1000:], weights[1000:])
    backwards = empty.plus(rows[weights > 0][::-1])
    for sample in backwards, first.plus(*rest), empty.plus(*rest).merged(first):
        assert np.array_equal(sample.points, expected)


def random_cells(random):
    count, columns = random.integers(1, 300), random.integers(1, 6)
    means = random.normal(random.choice([0, 1e6]), 1, (count, columns))
    return Entries(means, random.uniform(0.1, 9, count), random.random(count))


def feature(entries):
    weight, mean, spread = naive.feature(entries.means, entries.weights)
    return [weight, *mean, spread + entries.spreads.sum()]


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_compaction_keeps_each_cells_label_and_each_leafs_totals(seed):
    random = np.random.default_rng(seed)
    fine = random_cells(random)
    leaves = naive.distances(fine.means, fine.means[:7]).argmin(axis=1).astype(np.int32) - 1
    leaves[random.random(fine.size) < 0.05] = -1
    labels = leaves // 2
    entries, kept = compacted(fine, leaves, labels, fine.means[::20].copy())
    assert np.array_equal(naive.row_labels(fine.means, entries.means, kept // 2, np.inf), labels)
    assert set(kept) == set(leaves)
    for leaf in set(leaves):
        before, after = (
            feature(each.take(np.flatnonzero(of == leaf)))
            for each, of in ((fine, leaves), (entries, kept))
        )
        assert after == pytest.approx(before, rel=1e-8)


@pytest.mark.parametrize("seed", SEEDS[::6])
def test_one_leaf_compacts_to_the_cells_nearest_each_centre(seed):
    fine = random_cells(np.random.default_rng(seed))
    centers, leaves = fine.means[::10].copy(), np.zeros(fine.size, np.int32)
    entries, _ = compacted(fine, leaves, leaves, centers)
    owners = naive.distances(fine.means, centers).argmin(axis=1)
    expected = [feature(fine.take(np.flatnonzero(owners == at))) for at in range(len(centers))]
    found = np.column_stack([entries.weights, entries.means, entries.spreads])
    assert found == pytest.approx(np.array(expected), rel=1e-8)
