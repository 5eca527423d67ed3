"""The parameters that were left automatic.

The valley test separates the clusters, so min_shared and min_density need only shed the points that
no neighbour lists in return.
"""

import math
from dataclasses import replace

from covey.hierarchy.constants import FEWEST_NEIGHBORS, fewest_links, usual_neighbors
from covey.hierarchy.field import Field
from covey.snn.params import Chosen, SNNParams


def choose(params: SNNParams, shape: tuple[int, ...], most_neighbors: int | None = None) -> Chosen:
    """Fill in what is automatic for distinct points of a shape, and a graph of `most_neighbors`."""
    k = params.n_neighbors
    if k == "auto":
        usual = max(usual_neighbors(*shape), _least_neighbors(params))
        k = min(usual, most_neighbors or shape[0])
    search = "exact" if params.search == "auto" else params.search
    shared, density = _floors(params)
    density = fewest_links(int(k)) if params.min_density == "auto" else density
    return Chosen(int(k), shared, density, params.valley_in_use, params.least_size, search)


def shortened(params: SNNParams, chosen: Chosen, field: Field | None) -> Chosen | None:
    """Return the settings with shorter lists, if automatic ones reach beyond the clusters."""
    k = max(chosen.n_neighbors // 2, FEWEST_NEIGHBORS, _least_neighbors(params))
    is_too_long = field and field.overreaches and k < chosen.n_neighbors
    return replace(chosen, n_neighbors=k) if is_too_long and params.n_neighbors == "auto" else None


def _least_neighbors(params: SNNParams) -> int:
    """Neighbours in one cluster share about half of their lists."""
    shared, density = _floors(params)
    links = max(shared, density if params.density == "count" else math.isqrt(density))
    return 2 * links if links > 1 else 1


def _floors(params: SNNParams) -> list[int]:
    return [1 if each == "auto" else int(each) for each in (params.min_shared, params.min_density)]
