"""Fast clusters of any shape in large point sets, on a laptop or on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from covey.api.estimators.cfplus import CFPlus as CFPlus
    from covey.api.estimators.graph import neighbor_graph as neighbor_graph
    from covey.api.estimators.load import load as load
    from covey.api.estimators.snn import SNN as SNN
    from covey.api.estimators.suggest import suggest as suggest
    from covey.core.errors import CoveyError as CoveyError
    from covey.neighbors.graph import NeighborGraph as NeighborGraph
    from covey.report.picture import plot as plot

__version__ = "0.2.0"

# Names load on first use, so that the command line and workers never import scikit-learn.
_HOMES = {
    "CFPlus": "covey.api.estimators.cfplus",
    "CoveyError": "covey.core.errors",
    "NeighborGraph": "covey.neighbors.graph",
    "SNN": "covey.api.estimators.snn",
    "load": "covey.api.estimators.load",
    "neighbor_graph": "covey.api.estimators.graph",
    "plot": "covey.report.picture",
    "suggest": "covey.api.estimators.suggest",
}
_MODULES = ("datasets", "scores")

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"covey.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'covey' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
