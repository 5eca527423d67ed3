"""Cluster on an engine.

The command reads every format itself, and leaves the usable rows in one temporary file, from which
each task reads its own stretch.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

import numpy as np

from covey.cfplus.job import fit as cfplus_job
from covey.cfplus.params import CFPlusParams
from covey.cli.pipeline import Clustering, Pipeline, held_labels
from covey.core.errors import CoveyError
from covey.engines import job as rounds
from covey.engines.base import Engine, Reader, Splits
from covey.engines.extras import needs_extra
from covey.engines.local import LocalEngine
from covey.engines.plan import Plan, check_distributed, task_count
from covey.engines.rows import RowLabels, read_stretch
from covey.jit.threads import spans, thread_count
from covey.snn.job import fit as snn_job
from covey.snn.job.model import CellModel

_LEAST_SPLIT_VALUES, _MOST_SPLIT_VALUES = 1 << 18, 1 << 24


@contextmanager
def cluster(job: Pipeline) -> Iterator[Clustering]:
    """Yield the clustering, whose labels can be read until the block ends."""
    check_distributed(job.params, vars(job.params))
    # The labels stay mapped, so they are not in the folder: NFS and Windows could not remove it.
    with TemporaryFile() as labels:
        with (
            TemporaryDirectory(
                prefix=".covey-", dir=_shared_folder(job), ignore_cleanup_errors=True
            ) as folder,
            _engine(job.options.engine, job.options.master) as engine,
        ):
            clustering = _fit(job, engine, Path(folder).resolve(), labels)
        yield clustering


def _fit(job: Pipeline, engine: Engine, folder: Path, labels: IO[bytes]) -> Clustering:
    readers = _stage_rows(job, folder / "rows", engine.workers)
    splits, plan = engine.read(readers), Plan(job.options.partitions)
    if isinstance(job.params, CFPlusParams):
        model, totals, _ = cfplus_job.cluster(splits, job.params, plan)
        return Clustering.by_prediction(model, totals)
    cells = snn_job.cluster(splits, job.params, plan).model
    _stage_labels(cells, splits, len(readers), labels)
    whole = cells.gathered() if job.options.save else None
    return Clustering(
        held_labels(np.memmap(labels, np.int32, "c")), cells.n_clusters, cells.chosen, whole
    )


def _engine(name: str | None, master: str | None) -> AbstractContextManager[Engine]:
    if name == "spark":
        with needs_extra(name, CoveyError):
            from covey.engines.spark import session
        return session.connect(master, thread_count())
    if name == "dask":
        with needs_extra(name, CoveyError):
            from covey.engines import dask
        return dask.connect(master, thread_count())
    return nullcontext(LocalEngine())


def _shared_folder(job: Pipeline) -> Path | None:
    """Return where other machines may see the rows: beside the output. None is the usual place."""
    master, output = job.options.master, job.options.output
    if master is None or master.split("[")[0] in ("local", "local-cluster"):
        return None
    return Path.cwd() if output in (None, "-") else Path(output).parent


def _stage_rows(job: Pipeline, path: Path, workers: int) -> list[Reader]:
    count, columns = 0, job.features.values.n_columns
    with path.open("wb") as file:
        for rows in job.read():
            file.write(np.ascontiguousarray(rows, np.float64).data)
            count += len(rows)
    n_splits = task_count(count * columns, _LEAST_SPLIT_VALUES, _MOST_SPLIT_VALUES, workers)
    stretches = spans(count, count // n_splits + 1)
    return [partial(read_stretch, path, columns, stretch) for stretch in stretches]


def _stage_labels(model: CellModel, splits: Splits, n_splits: int, file: IO[bytes]) -> None:
    """Bring the labels to a file, a split at a time."""
    with rounds.Job(splits.engine) as job:
        mail = model.label_splits(job, splits, n_splits)
        job.collect("predict", mail)
        for split in range(n_splits):
            file.write(rounds.Inbox(mail.fetch(split)).one(RowLabels).labels.data)
    file.flush()
