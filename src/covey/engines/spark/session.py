"""Start or join a Spark session for the command line."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark.sql import SparkSession

from covey.core.errors import CoveyError
from covey.core.memory import free_bytes
from covey.engines.base import LOOPBACK
from covey.engines.spark.engine import SparkEngine

_JVM_GONE = (ConnectionError, Py4JError)


@contextmanager
def connect(master: str | None, workers: int | None = None) -> Iterator[SparkEngine]:
    """Use the cluster at `master`, or with none a new Spark on this machine."""
    # This JVM is covey's own. Its heap is only a ceiling, and the default of 1 GB is too low a one.
    heap = max(free_bytes() // 3, 1 << 30)
    roomy = {"spark.driver.memory": f"{heap >> 20}m", "spark.driver.maxResultSize": "0"}
    session = start_session(master or f"local[{workers or '*'}]", roomy)
    try:
        yield SparkEngine(session)
    except _JVM_GONE as error:
        # A signal to the whole terminal also ends the JVM, and then tidying up after it fails.
        cause: BaseException | None = error
        while isinstance(cause, Exception):
            cause = cause.__context__
        raise cause or error from None
    finally:
        with suppress(*_JVM_GONE):
            session.stop()


def start_session(master: str, settings: Mapping[str, str] | None = None) -> SparkSession:
    """Return a quiet session with no web page. A local one listens on loopback only."""
    if master.startswith("sc://"):
        return SparkSession.builder.remote(master).getOrCreate()
    check_java()
    chosen = {
        "spark.app.name": "covey",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
    }
    if master.startswith("local"):
        os.environ["SPARK_LOCAL_IP"] = LOOPBACK
        os.environ["PYSPARK_PYTHON"] = sys.executable  # the one Python known to have covey
        chosen |= {"spark.driver.host": LOOPBACK, "spark.driver.bindAddress": LOOPBACK}
    builder = SparkSession.builder.master(master).config(map={**chosen, **(settings or {})})
    try:
        return builder.getOrCreate()
    except Exception as error:  # the JVM's failures arrive as several unrelated classes
        cause = getattr(error, "java_exception", error)
        raise CoveyError(f"Spark did not start with the master {master!r}: {cause}") from error


def check_java() -> None:
    """Refuse to go on if Spark's launcher would find no Java."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=Path(home, "bin") if home else None):
        where = f"JAVA_HOME is {home}, which holds no bin/java" if home else "none is on the PATH"
        raise CoveyError(
            f"Spark needs Java, but {where}. Install Java 17 or later, "
            "or use --engine local or --engine dask, which need none."
        )
