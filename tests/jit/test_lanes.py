import numba
import numpy as np
import pytest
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


@numba.njit
def _pack_by_every_mask(values, out):
    for mask in range(256):
        lanes.store(out, 8 * mask, lanes.pack(lanes.load(values, 0), mask))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4"])
def test_pack_is_right_for_every_mask_without_llvms_own(dtype):
    values, out = np.arange(10, 18, dtype=dtype), np.zeros((256, 8), dtype)
    _pack_by_every_mask(values, out.ravel())
    for mask, packed in enumerate(out):
        wanted = [value for lane, value in enumerate(values) if mask >> lane & 1]
        assert packed[: len(wanted)].tolist() == wanted
    code = _pack_by_every_mask.inspect_llvm(_pack_by_every_mask.signatures[-1])
    assert "vector.compress" not in code  # which is wrong on ARM with SVE
