"""Run kernels on all cores. Work is cut the same way at any thread count, so results are too."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from covey.jit.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

_count: ContextVar[int | None] = ContextVar("threads", default=None)
_SHARES = ("NUMBA_NUM_THREADS", "SLURM_CPUS_PER_TASK")  # joblib sets the first in its workers


def thread_count() -> int:
    """Return how many threads the caller may use."""
    return _count.get() or _cores()


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """In this block use `n_jobs` threads: None keeps the count, -1 is all cores, -2 one less."""
    count = thread_count() if n_jobs is None else n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs
    token = _count.set(max(count, 1))
    try:
        yield
    finally:
        _count.reset(token)


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into slices of `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
) -> list[Result]:
    """Return `function` of each item, in order. A call should last at most about 100 ms."""
    return list(parallel_stream(function, items, label))


def parallel_stream(
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
) -> Iterable[Result]:
    """Like `parallel_map`, but holds only a few results for each thread at a time."""
    threads = thread_count()
    if threads == 1 or len(items) < 2:
        return track(map(function, items), label, len(items))
    return track(_in_order(_pool(threads), function, items, 3 * threads), label, len(items))


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, making each on another thread while the caller uses the one before."""
    if thread_count() == 1:
        yield from items
        return
    context, boxed = copy_context(), ([item] for item in items)
    with ThreadPoolExecutor(1, "covey-reader") as reader:
        coming = reader.submit(context.run, lambda: next(boxed, []))
        while box := coming.result():
            coming = reader.submit(context.run, lambda: next(boxed, []))
            yield box.pop()


def _in_order(
    pool: ThreadPoolExecutor, function: Callable[[Item], Result], items: Sequence[Item], ahead: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:  # after Ctrl-C or an error, only the calls already running finish
        wait([future for future in pending if not future.cancel()])


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    # A worker that maps again does so by itself, as waiting on its own pool would deadlock.
    return ThreadPoolExecutor(threads, "covey", initializer=_count.set, initargs=(1,))


@cache
def _cores() -> int:
    """Count the cores within the affinity, the container's quota and the share of a job."""
    import joblib

    shares = [os.environ.get(name, "") for name in _SHARES]
    return min([joblib.cpu_count(), *(max(int(share), 1) for share in shares if share.isdigit())])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
    os.register_at_fork(after_in_child=_cores.cache_clear)
