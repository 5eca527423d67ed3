"""Spark's standalone master and Dask wait for workers without end. A job gives up instead."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from covey.core.errors import CoveyError

PATIENCE_SECONDS = 60.0  # workers that restart, or that the network cut off, are back by then
_SETTING = "COVEY_WORKER_TIMEOUT"
_POLL_SECONDS = 0.5


class Watchdog:
    """Cancels work once a cluster that had workers has been without any for too long."""

    def __init__(self, has_workers: Callable[[], bool]) -> None:
        self._has_workers = has_workers
        self._had_workers = False
        try:
            self._patience = float(os.environ.get(_SETTING, PATIENCE_SECONDS))
        except ValueError:
            raise CoveyError(f"{_SETTING} must be a number of seconds, or inf.") from None

    @contextmanager
    def watching(self, cancel: Callable[[], object]) -> Iterator[None]:
        """Watch a block that waits for the cluster. `cancel` must make it raise."""
        done, gave_up = threading.Event(), threading.Event()
        self._had_workers = self._had_workers or self._has_workers()

        def watch() -> None:
            last_seen = time.monotonic()
            while not done.wait(_POLL_SECONDS):
                if self._has_workers():
                    self._had_workers, last_seen = True, time.monotonic()
                elif self._had_workers and time.monotonic() - last_seen > self._patience:
                    gave_up.set()
                    cancel()

        thread = threading.Thread(target=watch, name="covey-watchdog", daemon=True)
        thread.start()
        try:
            yield
        except BaseException:  # a cancelled future raises no Exception
            if not gave_up.is_set():
                raise
            raise CoveyError(
                f"The cluster lost all its workers, and none came back in {self._patience:g} s. "
                f"Start them again, or set {_SETTING} to wait longer."
            ) from None
        finally:
            done.set()
