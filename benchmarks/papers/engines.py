"""Rows as an engine's input, and Spark sessions on this machine."""

import os
import warnings
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.papers.command import Unavailable
from covey.cli.distributed.inputs import read_stretch
from covey.core.errors import CoveyError
from covey.engines.extras import needs_extra
from covey.engines.job import DRIVER, Job
from covey.io.locations import locate
from covey.jit.threads import spans, thread_count

_PROJECT = Path(__file__).resolve().parents[2]


def splits_of_rows(engine, rows):
    """Return rows in memory as one split for each core."""
    return engine.read([partial(list, [rows[span]]) for span in _stretches(len(rows))])


def splits_of_file(engine, path, n_rows, n_columns):
    """Return a file of bare float64 rows as one split for each core."""
    return engine.read(
        [partial(read_stretch, locate(path), n_columns, each) for each in _stretches(n_rows)]
    )


def map_splits(splits, function):
    """Run one round, and return the array that `function` makes of each split's rows."""
    with Job(splits.engine) as job:
        sent = job.scan(splits, partial(_apply, function))
        return job.collect("map", sent, np.ndarray, hold=False).all(np.ndarray)


@contextmanager
def spark_engine(master):
    """Yield an engine on a new session, whose workers can import these benchmarks."""
    try:
        with needs_extra("spark", CoveyError):
            from covey.engines.spark.engine import SparkEngine
            from covey.engines.spark.session import check_java, start_session
        check_java()
    except CoveyError as error:
        raise Unavailable(str(error).rstrip(".")) from None
    _prepare_environment()
    session = start_session(master, {"spark.sql.shuffle.partitions": str(thread_count())})
    try:
        yield SparkEngine(session)
    finally:
        session.stop()


@cache
def _prepare_environment():
    """Give Spark a home that lasts as long as its JVM, as executors write their logs there."""
    import pyspark

    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    home = TemporaryDirectory(prefix="covey-spark-", ignore_cleanup_errors=True)
    for name in ("bin", "jars", "python"):
        Path(home.name, name).symlink_to(Path(pyspark.__file__).parent / name)
    paths = filter(None, [str(_PROJECT), os.environ.get("PYTHONPATH")])
    os.environ.update(SPARK_HOME=home.name, PYTHONPATH=os.pathsep.join(paths))
    return home


def _stretches(n_rows):
    return spans(n_rows, -(-n_rows // thread_count()))


def _apply(function, _, batches):
    batches = list(batches)
    yield DRIVER, function(batches[0] if len(batches) == 1 else np.concatenate(batches))
