import numba
import numpy as np
from numpy.testing import assert_array_equal

from covey.jit import lanes


@numba.njit
def _exercise(values, out):
    vector, three = lanes.load(values, 0), lanes.splat(3)
    lanes.store(out, 0, lanes.choose(vector, three, lanes.lane_numbers(10.0), three))
    lanes.store(out, 8, lanes.pack(vector, vector <= 3.0))
    vector *= three
    vector -= 1.0
    return lanes.below(vector, three), lanes.least(vector), lanes.total(vector)


def test_lanes_act_as_scalars_do():
    values, out = np.array([5.0, 1, 4, 3, 9, 0, 7, 2]), np.zeros(16)
    assert _exercise(values, out) == (0b00100010, -1, (3 * values - 1).sum())
    assert_array_equal(out[:8], np.where(values < 3, 10 + np.arange(8), 3))
    assert_array_equal(out[8:12], [1, 3, 0, 2])
