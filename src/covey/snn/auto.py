"""Choosing the parameters that were left automatic."""

from covey.neighbors.distinct import Distinct
from covey.snn.params import Chosen, SNNParams


def choose(distinct: Distinct, params: SNNParams, most_neighbors: int | None = None) -> Chosen:
    """Return the paper's proportions. `most_neighbors` is what a given graph can supply."""
    k = params.n_neighbors
    if k == "auto":
        k = max(min(30, len(distinct.copies) // 4, most_neighbors or 30), 1)
    shared = round(0.43 * k) if params.min_shared == "auto" else params.min_shared
    links = round(0.6 * k) * (1 if params.density == "count" else shared)
    density = links if params.min_density == "auto" else params.min_density
    return Chosen(int(k), int(shared), int(density), 0.0)
