"""Cluster on an engine, for a command that then writes its outputs itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from covey.cfplus.job import fit as cfplus_job
from covey.cfplus.params import CFPlusParams
from covey.cli.distributed.inputs import open_engine, open_readers
from covey.cli.pipeline import Clustering, Pipeline, held_labels
from covey.engines.base import Engine, Reader
from covey.engines.job import Job
from covey.engines.plan import Plan
from covey.engines.rows import RowLabels
from covey.snn.job import fit as snn_job


@contextmanager
def cluster(job: Pipeline) -> Iterator[Clustering]:
    """Yield the clustering, whose labels can be read until the block ends."""
    # The labels stay mapped, so they lie in no folder of ours: NFS and Windows could not remove it.
    with TemporaryFile() as file:
        with (
            open_engine(job.options, job.params) as engine,
            open_readers(job, engine.workers) as readers,
        ):
            clustering = _fit(job, engine, readers, file)
        yield clustering


def _fit(job: Pipeline, engine: Engine, readers: list[Reader], file: IO[bytes]) -> Clustering:
    splits, plan = engine.read(readers), Plan(job.options.partitions)
    if isinstance(job.params, CFPlusParams):
        model, totals, _ = cfplus_job.cluster(splits, job.params, plan)
        return Clustering.by_prediction(model, totals)
    cells = snn_job.cluster(splits, job.params, plan).model
    with Job(engine) as rounds:
        mail = cells.label_splits(rounds, splits, len(readers))
        rounds.collect("predict", mail)
        file.writelines(found.labels.data for found in rounds.stream(mail, RowLabels, len(readers)))
    file.flush()
    labels = held_labels(np.memmap(file, np.int32, "c"))
    whole = cells.gathered() if job.options.save else None
    return Clustering(labels, cells.n_clusters, cells.chosen, whole)
