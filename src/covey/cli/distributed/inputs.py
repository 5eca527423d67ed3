"""The engine that the flags name, and the input as splits that its tasks can read."""

import secrets
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np

from covey.cli.features import Features
from covey.cli.methods import Params
from covey.cli.pipeline import Pipeline
from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.metrics import BLOCK_VALUES
from covey.engines.base import Engine, Reader
from covey.engines.extras import needs_extra
from covey.engines.local import LocalEngine
from covey.engines.plan import check_distributed, task_count
from covey.io.locations import Location, locate
from covey.io.source import Source
from covey.jit.threads import spans, thread_count

_LEAST_SPLIT_VALUES, _MOST_SPLIT_VALUES = 1 << 18, 1 << 24


def open_engine(options: Namespace, params: Params) -> AbstractContextManager[Engine]:
    check_distributed(params, vars(params))
    if options.engine == "spark":
        with needs_extra("spark", CoveyError):
            from covey.engines.spark import session
        return session.connect(options.master, thread_count())
    if options.engine == "dask":
        with needs_extra("dask", CoveyError):
            from covey.engines import dask
        return dask.connect(options.master, thread_count())
    return nullcontext(LocalEngine())


def workers_can_read(options: Namespace, source: Source) -> bool:
    """Whether the input is Parquet at URLs, which are the same on every host."""
    is_remote = all(part.location.is_remote for part in source.parts)
    return bool(options.master) and source.format == "parquet" and is_remote


def cut_features(features: Features, workers: int) -> list[Features]:
    """Return the features of consecutive row groups, one for each task."""
    size = _split_rows(features.source.n_rows or 0, features.values.n_columns, workers)
    return [replace(features, source=piece) for piece in features.source.cut(size)]


def read_features(features: Features) -> Iterator[Floats]:
    """Yield the usable rows, as the method sees them."""
    return (features.scaled(block.rows) for block in features.blocks() if len(block.rows))


@contextmanager
def open_readers(job: Pipeline, workers: int) -> Iterator[list[Reader]]:
    """Yield readers of the usable rows: of the input itself, or else of a temporary copy."""
    if workers_can_read(job.options, job.source):
        yield [partial(read_features, piece) for piece in cut_features(job.features, workers)]
        return
    beside = _shared_place(job.options)
    with ExitStack() as stack:
        parent = None if beside is None or beside.is_remote else Path(beside.path).parent
        folder = TemporaryDirectory(prefix=".covey-", dir=parent, ignore_cleanup_errors=True)
        path = Path(stack.enter_context(folder), "rows").resolve()
        with path.open("wb") as file:
            for rows in job.read():
                file.write(np.ascontiguousarray(rows, np.float64).data)
        place, columns = locate(path), job.features.values.n_columns
        if beside and beside.is_remote:
            name = f".covey-{secrets.token_hex(4)}.rows"
            place = beside.at(str(PurePosixPath(beside.path).with_name(name)))
            stack.callback(_remove, place)
            locate(path).copy_to(place)
        count = path.stat().st_size // (8 * columns)
        stretches = spans(count, _split_rows(count, columns, workers))
        yield [partial(read_stretch, place, columns, stretch) for stretch in stretches]


def _split_rows(n_rows: int, columns: int, workers: int) -> int:
    n_splits = task_count(n_rows * columns, _LEAST_SPLIT_VALUES, _MOST_SPLIT_VALUES, workers)
    return max(-(-n_rows // n_splits), 1)


def _shared_place(options: Namespace) -> Location | None:
    """Return a file beside which other hosts may see the rows, or None if there are no others."""
    if options.master is None or options.master.split("[")[0] in ("local", "local-cluster"):
        return None
    return locate(options.output or "-")


def _remove(place: Location) -> None:
    with suppress(FileNotFoundError):
        place.filesystem.delete_file(place.path)


def read_stretch(place: Location, columns: int, stretch: slice) -> Iterator[Floats]:
    """Yield some rows of a file that holds nothing but float64 rows."""
    try:
        file = place.filesystem.open_input_file(place.path)
    except (FileNotFoundError, PermissionError):
        raise CoveyError(
            f"A worker cannot read {place.name}. Write the output to a URL such as s3://, or to a "
            "folder that every worker has at that path and reads as the same user."
        ) from None
    with file:
        file.seek(8 * columns * stretch.start)
        for span in spans(stretch.stop - stretch.start, 4 * BLOCK_VALUES // columns + 1):
            size = 8 * columns * (span.stop - span.start)
            yield np.frombuffer(file.read_buffer(size)).reshape(-1, columns)
