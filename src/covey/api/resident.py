"""Where a fitted SNN model lives."""

from covey.engines.base import Engine
from covey.snn.job.model import CellModel
from covey.snn.model import SNNModel

MOST_GATHERED_BYTES = 128 << 20  # the driver and every worker hold a few copies for a moment
_GROWTH = 2  # of the points, with their search tree
_SHARE = 0.7  # of `largest_shared`, which also leaves room for totals that SNN does not have


def gathered_if_small(model: CellModel, engine: Engine) -> CellModel | SNNModel:
    """Return the model in memory if every task can be sent a copy, and else as it is.

    Both give the same labels. In memory it needs no exchange, and outlives its input and workers.
    """
    limits = MOST_GATHERED_BYTES, engine.largest_shared * _SHARE, engine.largest_message / _GROWTH
    if model.points.blocks.size() > min(limits):
        return model
    whole = model.gathered()
    model.points.mail.release()
    return whole
