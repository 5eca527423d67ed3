"""From flags to the parameters of a method, and from those to a fit of rows in memory."""

from argparse import Namespace
from dataclasses import fields
from typing import NamedTuple

from covey.cfplus.params import CFPlusParams
from covey.cli.flags.methods import METHODS
from covey.cli.flags.values import flag
from covey.core.arrays import Floats, Labels, Mask
from covey.core.errors import CoveyError
from covey.core.model import Model
from covey.core.params import Metric
from covey.core.table import ClusterTable
from covey.core.units import Distance
from covey.snn.params import SNNParams

Params = CFPlusParams | SNNParams


class Fit(NamedTuple):
    model: Model
    labels: Labels
    table: ClusterTable
    core: Mask | None = None


def method_of(params: Params) -> str:
    return next(name for name, kind in METHODS.items() if isinstance(params, kind))


def params_from(options: Namespace, metric: Metric) -> Params:
    """Return the parameters that the flags give. A flag of the other method is refused."""
    names = {method: [field.name for field in fields(kind)] for method, kind in METHODS.items()}
    given = {
        name: value.value if isinstance(value, Distance) else value
        for name in (*names["cfplus"], *names["snn"])
        if (value := getattr(options, name)) is not None
    }
    method = options.method or ("snn" if given.keys() - set(names["cfplus"]) else "cfplus")
    foreign = [name for name in given if name not in names[method]]
    if foreign := foreign + ["weight"] * bool(options.weight and method == "snn"):
        raise CoveyError(f"{flag(foreign[0])} does not apply to --method {method}. Leave one out.")
    given = {name: value for name, value in given.items() if value != "auto"}
    params: Params = METHODS[method](**given | {"metric": metric})
    return params


def fit_rows(rows: Floats, params: Params, weights: Floats) -> Fit:
    # Each method is imported only when it is used, which keeps small runs quick.
    if isinstance(params, SNNParams):
        from covey.snn.fit import cluster as cluster_snn

        model, labels, table, core, _ = cluster_snn(rows, params)
        assert table is not None
        return Fit(model, labels, table, core)
    from covey.cfplus.fit import cluster

    return Fit(*cluster(rows, params, weights)[:3])
