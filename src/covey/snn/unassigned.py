"""With many columns, the guard returns to their clusters the points that SNN's rules drop.

There the points near a cluster's centre fill everybody's lists, as hubs. Many of the others have
almost no mutual neighbours, and would end as noise or in specks, although they lie hardly farther
from the hubs than the hubs do from each other.
"""

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Mask
from covey.core.labels import NOISE
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.lists import squares_to
from covey.snn.params import Chosen

FEW_DIMENSIONS = 3


def adopts_strays(chosen: Chosen, dimensions: int) -> bool:
    """Return whether this step runs."""
    return chosen.valley > 0 and dimensions > FEW_DIMENSIONS


def is_settled(group_rows: Indices, k: int) -> Mask:
    """Return which groups are more than specks. The points of the rest, and noise, are strays."""
    return 2 * group_rows > k


def is_near(squares: Floats, own_reach: Floats, host_reach: Floats) -> Mask:
    """Return which strays are near enough to their host, the nearest settled point, to join it."""
    return (squares < own_reach) & (squares / 2 <= host_reach)


def adopt_strays(graph: NeighborGraph, groups: Labels) -> None:
    """Give each stray that is near its host the host's group, in place."""
    if not graph.n_neighbors:
        return
    group_rows = np.bincount(groups - NOISE, graph.copies).astype(np.int64)
    settled = is_settled(group_rows, graph.n_neighbors)[groups - NOISE] & (groups != NOISE)
    strays = np.flatnonzero(~settled)
    # A host that is near enough is in the stray's own list, so there is no need to search.
    hosts = np.arange(len(groups))
    hosts[strays] = graph.neighbors[strays, settled[graph.neighbors[strays]].argmax(axis=1)]
    squares = squares_to(graph.tree.points, hosts[:, None])[:, 0]
    joining = settled[hosts] & is_near(squares, graph.squared_radius, graph.squared_radius[hosts])
    groups[joining] = groups[hosts[joining]]
