import os
import subprocess
import sys
import threading

import joblib
import pytest

from covey.jit.threads import parallel_map, thread_count, use_threads


def test_results_keep_their_order_and_nested_maps_finish():
    with use_threads(3):
        found = parallel_map(lambda row: parallel_map(lambda n: row * n, range(4)), range(50))
    assert found == [[row * n for n in range(4)] for row in range(50)]


def test_one_thread_means_the_callers_own():
    before = thread_count()
    with use_threads(1):
        assert set(parallel_map(lambda _: threading.get_ident(), range(9))) == {
            threading.get_ident()
        }
    assert thread_count() == before


def test_an_error_cancels_the_rest():
    started = []

    def fail(item):
        started.append(item)
        raise KeyError(item)

    with use_threads(2), pytest.raises(KeyError, match="0"):
        parallel_map(fail, range(1000))
    assert len(started) < 10


@pytest.mark.parametrize("quota", ["LOKY_MAX_CPU_COUNT", "SLURM_CPUS_PER_TASK"])
def test_a_quota_of_cores_counts(quota):
    code = "from covey.jit.threads import thread_count; print(thread_count())"
    found = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {quota: "1"})
    assert int(found) == 1


def test_joblib_workers_share_the_cores():
    counts = joblib.Parallel(2)(joblib.delayed(thread_count)() for _ in range(2))
    assert counts == [max(joblib.cpu_count() // 2, 1)] * 2
