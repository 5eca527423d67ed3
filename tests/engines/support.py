"""An engine that misbehaves as real ones may, and short ways to run the jobs."""

import pickle
import random
from functools import partial

import numpy as np

from covey.cfplus.job import fit as cfplus_job
from covey.cfplus.params import CFPlusParams
from covey.engines.job import Inbox, Job
from covey.engines.local import LocalEngine
from covey.engines.plan import Plan
from covey.engines.rows import RowLabels
from covey.snn.job import fit as snn_job
from covey.snn.params import SNNParams


class UnrulyEngine(LocalEngine):
    """Pickles every task, shuffles its packets, and spills all of them."""

    def __init__(self):
        super().__init__(spill_bytes=1)

    def read(self, readers):
        splits = super().read(readers)
        return splits._replace(scan=lambda work: splits.scan(pickle.loads(pickle.dumps(work))))

    def exchange(self, work, parts, inputs):
        def shuffled(part, packets):
            packets = list(packets)
            random.Random(part).shuffle(packets)
            return pickle.loads(pickle.dumps(work))(part, packets)

        return super().exchange(shuffled, parts, inputs)


def split(rows, count=3, engine=None):
    """Return the rows as `count` splits, each read in two batches."""
    readers = [partial(np.array_split, part, 2) for part in np.array_split(rows, count)]
    return (engine or UnrulyEngine()).read(readers)


def fit_cfplus(rows, plan=None, count=3, engine=None, **params):
    return cfplus_job.cluster(split(rows, count, engine), CFPlusParams(**params), plan or Plan())


def fit_snn(rows, partitions=None, count=3, engine=None, **params):
    return snn_job.cluster(split(rows, count, engine), SNNParams(**params), Plan(partitions))


def predict_snn(model, rows, count=3, engine=None):
    splits = split(rows, count, engine)
    with Job(splits.engine) as job:
        parts = Inbox(model.label_splits(job, splits, count).fetch()).all(RowLabels)
    return np.concatenate([part.labels for part in parts])
