"""The order of hashes, against plain sorting."""

import numpy as np
import pytest

from covey.neighbors.hashes import lowest_runs, sorted_by_hash
from tests.support import SEEDS


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_keys_are_sorted_by_their_upper_halves_and_else_keep_their_order(seed):
    random = np.random.default_rng(seed)
    uppers = random.choice(random.integers(1 << 32, size=300, dtype=np.uint64), 40 * seed)
    keys = (uppers << 32 | random.integers(1 << 32, size=len(uppers), dtype=np.uint64)).view(int)
    assert sorted_by_hash(keys.copy()).tolist() == keys[np.argsort(uppers, kind="stable")].tolist()


@pytest.mark.parametrize("seed", SEEDS[::3])
@pytest.mark.parametrize("bits", [32, 64])
def test_the_lowest_runs_hold_every_place_of_the_lowest_hashes(seed, bits):
    random = np.random.default_rng(seed)
    values = random.integers(1 << bits, size=random.integers(1, 2000), dtype=np.uint64)
    hashes = random.choice(values, 100 * seed)
    hashes ^= random.integers(3, size=len(hashes), dtype=np.uint64)  # equal in their leading bits
    size = int(random.integers(1, 500))
    order, starts = lowest_runs(hashes, size)
    runs = [np.flatnonzero(hashes == value).tolist() for value in sorted(set(hashes))[:size]]
    assert [run.tolist() for run in np.split(order, starts)[1:]] == runs
