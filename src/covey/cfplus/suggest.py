"""CFPlus at thresholds on both sides of the one that it takes, or at radii for hotspots."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from covey.cfplus.fit import cluster, cluster_batches
from covey.cfplus.model import CFPlusModel
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.summary import TooManyMicroclusters
from covey.cfplus.wide.model import WideCFPlusModel
from covey.core.arrays import Floats, Rows
from covey.core.errors import TooFewClusters
from covey.core.scales import Scale, Trial, tabulate
from covey.core.table import NO_WEIGHTS
from covey.hierarchy.cuts import scales_of_cuts

_FACTORS = (2**0.5, 2.0, 2**1.5, 4.0)
_MOST_PROBES = 100_000
_AFFORDABLE_VALUES = 2_000_000  # in the centres of microclusters

Fitter = Callable[[CFPlusParams], tuple[CFPlusModel, Floats]]
"""Returns the model for some parameters, and the sizes of its clusters."""


def scales(rows: Rows, params: CFPlusParams, weights: Floats = NO_WEIGHTS) -> list[Scale]:
    """Return the table of scales, with the one that `cluster` takes marked as chosen."""

    def fit(params: CFPlusParams) -> tuple[CFPlusModel, Floats]:
        result = cluster(rows, params, weights)
        return result.model, result.table.sizes

    total = float(weights.sum()) if len(weights) else len(rows)
    return _scales(fit, params, rows[:: len(rows) // _MOST_PROBES + 1], total)


def scales_of_batches(
    read: Callable[[], Iterable[Rows]], params: CFPlusParams, sample: Rows, n_rows: int
) -> list[Scale]:
    """Like `scales`, in bounded memory. Stability is measured on the `sample` of the rows."""

    def fit(params: CFPlusParams) -> tuple[CFPlusModel, Floats]:
        model, totals = cluster_batches(read, params)
        return model, totals.sizes

    return _scales(fit, params, sample, n_rows)


def _scales(fit: Fitter, params: CFPlusParams, probes: Rows, total: float) -> list[Scale]:
    params = replace(params, assign_all=False)
    name = "threshold" if params.max_radius is None else "max_radius"

    def trial(model: CFPlusModel, sizes: Floats) -> Trial:
        return Trial({name: model.chosen[name]}, sizes, model.predict(probes))

    model, sizes = fit(params)
    if isinstance(model, WideCFPlusModel):
        return scales_of_cuts(model, {"threshold": model.threshold}, total)
    chosen, (count, dimensions) = trial(model, sizes), model.entries.means.shape
    most = params.microcluster_limit(dimensions)
    if name == "threshold":
        most = min(max(_AFFORDABLE_VALUES // dimensions, 4 * count), most)

    def trials(factors: Iterable[float]) -> list[Trial]:
        found = []
        # The ladder ends where a threshold needs too many microclusters, or cannot be met.
        with suppress(TooManyMicroclusters, TooFewClusters):
            for factor in factors:
                scale = {name: min(chosen.settings[name] * factor, 1e150)}
                found.append(trial(*fit(replace(params, max_microclusters=most, **scale))))
        return found

    finer = trials(1 / factor for factor in _FACTORS)
    return tabulate([*finer[::-1], chosen, *trials(_FACTORS)], chosen, total)
