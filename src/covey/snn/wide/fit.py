"""The fit in memory of dense points in many dimensions, of sparse rows, and of distances."""

from dataclasses import replace
from typing import Any

import numpy as np

from covey.core.arrays import Labels, Mask, Rows
from covey.hierarchy.communities.points import Vertices, vertices_of
from covey.neighbors.candidates import Found
from covey.neighbors.choice import own_lists
from covey.neighbors.copies import without_near_copies
from covey.neighbors.dimension import Extent
from covey.neighbors.distinct import Distinct, distinct_points
from covey.neighbors.graph import NeighborGraph
from covey.neighbors.limits import check_lists
from covey.neighbors.lists import squares_to
from covey.neighbors.spaces import Space, shuffled
from covey.neighbors.tree import Tree, tree_of_ordered
from covey.snn.params import Chosen, SNNParams
from covey.snn.wide.lists import choose_wide, cluster_lists, takes_communities
from covey.snn.wide.model import WideSNNModel

Fitted = tuple[WideSNNModel, Mask, Labels]
"""The model, which of its points are core, and the point of each row."""


def fit_dense(rows: Rows, params: SNNParams, extent: Extent, graph: NeighborGraph | None) -> Fitted:
    """Cluster rows that fill a wide extent."""
    approximate = graph.approximate if graph else params.is_approximate(len(rows))
    if graph:
        distinct = Distinct(graph.tree, graph.copies, graph.point_of_row)
    else:
        distinct = distinct_points(rows, params.metric, approximate)
    if takes_communities(params, extent.dimension):
        distinct = without_near_copies(distinct, extent.distance, in_place=graph is None)
    tree, copies, point_of_row = distinct
    most = graph.n_neighbors if graph else None
    chosen = choose_wide(params, len(copies), extent.dimension, approximate, most)
    if graph and tree is graph.tree:
        graph = graph.cut(chosen.n_neighbors)
        held = [
            Found(graph.neighbors, graph.squared_radius, squares_to(tree.points, graph.neighbors))
        ]
    else:
        held = [own_lists(tree, chosen.n_neighbors, approximate, squares=True)]
    vertices = vertices_of(tree.points, copies, extent.dimension)
    return *_fit(held, vertices, tree, params, chosen, rows.shape[1]), point_of_row


def fit_space(space: Space, params: SNNParams, width: int) -> Fitted:
    """Cluster sparse points, or points known by their distances. The search is exact."""
    copies = np.bincount(space.point_of_row)
    size, everyone = len(copies), np.arange(len(copies))
    chosen = choose_wide(params, size, space.dimension, False, space.most_neighbors)
    check_lists(size, chosen.n_neighbors)

    def among(some: Any, k: int) -> Labels:
        return space.lists(some, k).indices

    # With no places, row numbers settle ties, and are scaled so as to add no length to a link.
    numbers = (everyone[:, None] * 1e-100).astype(np.float64)
    places = numbers if space.places is None else space.places
    order = shuffled(size) if takes_communities(params, space.dimension) else everyone
    vertices = Vertices(
        copies, places, order, space.dimension, among if space.places is not None else None
    )
    held, tree = [space.lists(everyone, chosen.n_neighbors)], tree_of_ordered(places, everyone)
    model, core = _fit(held, vertices, tree, params, chosen, width)
    return replace(model, sparse=space.sparse), core, space.point_of_row


def _fit(
    held: list[Found], vertices: Vertices, tree: Tree, params: SNNParams, chosen: Chosen, width: int
) -> tuple[WideSNNModel, Mask]:
    found, core = cluster_lists(held, vertices, params, chosen)
    parts = params, chosen, width, tree, found.scales, found.gap
    model = WideSNNModel(*parts, leaves=found.leaves, hierarchy=found.tree)
    return model.cut(params.n_clusters) if params.n_clusters else model, core
