"""Where a fitted SNN model lives."""

from covey.engines.base import Engine
from covey.snn.job.model import CellModel
from covey.snn.model import SNNModel

MOST_GATHERED_BYTES = 128 << 20  # the driver and every worker hold a few copies for a moment
_GROWTH = 1.4  # of the points, with their tree


def gathered_if_small(model: CellModel, engine: Engine) -> CellModel | SNNModel:
    """Return the model in memory if every task can be sent a copy, and else as it is.

    Both give the same labels. In memory it needs no exchange, and outlives its input and workers.
    """
    if model.points.blocks.size() > min(MOST_GATHERED_BYTES, engine.largest_shared / _GROWTH):
        return model
    whole = model.gathered()
    model.points.mail.release()
    return whole
