"""The choice of clusters among the groups that valleys set apart, and their unions.

As in HDBSCAN's excess of mass (Campello et al. 2013), a node is worth its rows times how long it
lives, and is chosen if that beats its descendants. So the scan lines of one object, or the arcs of
one ring, are a cluster if the whole lies much farther from the rest than they do from each other.
Rows count by their entropy, so that a node of nearly all is worth little. A group that rises to a
peak counts as living longer, and one that is thinner than the space, and so breaks easily, less.
"""

import numpy as np

from covey.core.arrays import Floats, Indices, Mask
from covey.hierarchy.basins import HEIGHTS, NEAR_SPREADS, NODES, ROWS, SPREADS, SQUARES
from covey.hierarchy.constants import MOST_CREDIT, PEAK_CREDIT
from covey.hierarchy.density import dimension_of
from covey.hierarchy.field import Field
from covey.jit.decorators import kernel


def joins_within_clusters(
    sums: Floats, children: Indices, levels: Floats, allowed: Mask, field: Field
) -> Mask:
    """Return which joins lie within a cluster. Only `allowed` ones can.

    `sums` are those of the groups, and `levels` the falling heights of the joins.
    """
    rows = sums[:, ROWS]
    heights = sums[:, HEIGHTS] / rows
    relief = np.sqrt((sums[:, SQUARES] / rows - heights**2).clip(0))
    spreads = np.maximum(sums[:, SPREADS], sums[:, NEAR_SPREADS]) / sums[:, NODES]
    thinness = (min(field.axes, 3) - dimension_of(spreads)).clip(0)
    credit = PEAK_CREDIT * relief / field.dimension - thinness
    nodes = np.zeros((4, len(sums) + len(children)))
    nodes[:3, : len(sums)] = rows / rows.sum(), heights / field.dimension, credit
    within = allowed.copy()
    _select(children, levels / field.dimension, MOST_CREDIT, nodes, within)
    return within


@kernel
def _select(children: Indices, levels: Floats, most: float, nodes: Floats, within: Mask) -> None:
    """Levels and lives are logarithms of one over a length. `within` starts as what is allowed."""
    shares, births, credits, worths = nodes[0], nodes[1], nodes[2], nodes[3]
    n_groups = len(shares) - len(children)
    for join in range(len(children)):
        node = n_groups + join
        for child in children[join]:
            life = max(births[child] - levels[join], 0.0)
            life += min(credits[child], most * life)
            worth = shares[child] * np.log(shares[child]) * np.expm1(-max(life, 0.0))
            if child >= n_groups:
                within[join] &= within[child - n_groups]
                worth *= within[child - n_groups]
            credits[child] = worth > worths[child]  # from here on, whether it beats those below
            worths[node] += max(worth, worths[child])
            shares[node] += shares[child]
            births[node] += shares[child] * min(births[child], levels[join])
        births[node] /= shares[node]
    for join in range(len(children) - 1, -1, -1):
        within[join] = credits[n_groups + join] > 0
        for child in children[join]:
            credits[child] += within[join]
