import numpy as np
import pytest

from covey.core.arrays import distinct_values, for_kernel, is_among, regrouped


@pytest.mark.parametrize("seed", range(10))
def test_distinct_values_and_membership_are_numpys(seed):
    random = np.random.default_rng(seed)
    first, second = random.integers(-9, 9, (seed, 2)), random.integers(-20, 20, seed % 3 * 5)
    assert np.array_equal(distinct_values(first, second), np.union1d(first, second))
    assert np.array_equal(is_among(first, np.sort(second)), np.isin(first, second))


def test_regrouped_keeps_the_rows_in_order():
    rows = np.arange(46).reshape(23, 2)
    batches = list(regrouped(np.split(rows, [1, 1, 3, 16]), 5))
    assert [len(batch) for batch in batches] == [5, 5, 5, 5, 3]
    assert np.array_equal(np.concatenate(batches), rows)


def test_an_array_is_copied_for_a_kernel_only_if_it_must_be():
    ready = np.ones((3, 2))
    assert for_kernel(ready, np.float64) is ready
    for awkward in (ready.T, ready.astype("f4"), np.frombuffer(bytes(16))):
        converted = for_kernel(awkward, np.float64)
        assert converted.flags.carray
        assert converted.dtype == np.float64
        assert np.array_equal(converted, awkward)
