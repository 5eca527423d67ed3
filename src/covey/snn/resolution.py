"""The parameters that were left automatic.

The valley test separates the clusters, so min_shared and min_density need only shed the points that
no neighbour lists in return.
"""

import math

from covey.hierarchy.constants import usual_neighbors
from covey.snn.params import Chosen, SNNParams


def choose(params: SNNParams, n_points: int, most_neighbors: int | None = None) -> Chosen:
    """Fill in what is automatic for so many distinct points, and a graph of `most_neighbors`."""
    shared, density = (
        1 if each == "auto" else each for each in (params.min_shared, params.min_density)
    )
    k = params.n_neighbors
    if k == "auto":
        links = density if params.density == "count" else math.isqrt(density)
        # Neighbours in one cluster share about half of their lists.
        least = 2 * max(shared, links) if max(shared, links) > 1 else 1
        k = min(max(usual_neighbors(n_points), least), most_neighbors or n_points)
    search = "exact" if params.search == "auto" else params.search
    return Chosen(
        int(k), int(shared), int(density), params.valley_in_use, params.least_size, search
    )
