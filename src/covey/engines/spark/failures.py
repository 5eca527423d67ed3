"""Turn the failures of a Spark action that a user can mend into CoveyError."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from covey.core.errors import CoveyError
from covey.engines.watchdog import Watchdog


class ClusterWatch:
    """Watches the executors of a standalone cluster. YARN and Kubernetes give up by themselves."""

    def __init__(self, classic: SparkSession | None) -> None:
        self._context: Any = classic and classic.sparkContext
        is_watched = (
            classic is not None
            and str(classic.sparkContext.master).startswith("spark://")
            and classic.conf.get("spark.dynamicAllocation.enabled", "false") != "true"
        )
        self._watchdog = Watchdog(self._has_executors) if is_watched else None

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Wrap an action."""
        if self._watchdog is None:
            with task_errors():
                yield
            return
        self._context.addJobTag(tag := f"covey-{uuid.uuid4().hex}")
        cancel = partial(self._context.cancelJobsWithTag, tag)
        try:
            with self._watchdog.watching(cancel), task_errors():
                yield
        finally:
            self._context.removeJobTag(tag)

    def _has_executors(self) -> bool:
        return not self._context._jsc.sc().getExecutorIds().isEmpty()


@contextmanager
def task_errors() -> Iterator[None]:
    """Raise a CoveyError from a task as itself, without Spark's stack traces around it."""
    try:
        yield
    except Exception as error:  # Spark wraps a task's failure in one of several classes
        text = str(error)
        if found := re.search(r"^(?:covey\.\S+|CoveyError): (.+)$", text, re.MULTILINE):
            raise CoveyError(found[1]) from None
        if "spark.driver.maxResultSize" in text:
            raise CoveyError(
                "The model is larger than spark.driver.maxResultSize. Raise that setting."
            ) from error
        if "java.lang.OutOfMemoryError" in text or "unread block data" in text:  # which masks one
            raise CoveyError(
                "Spark's JVM ran out of memory. Raise spark.driver.memory and "
                "spark.executor.memory, or use more partitions or a larger threshold."
            ) from error
        raise
