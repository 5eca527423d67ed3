"""SNN from lists of neighbours alone: by communities, or else by density."""

from dataclasses import replace
from functools import partial

import numpy as np

from covey.core.arrays import Labels, Mask
from covey.core.labels import NOISE
from covey.hierarchy.communities.links import count_neighbors
from covey.hierarchy.communities.points import (
    Clustered,
    Demands,
    Vertices,
    assign_by_lists,
    cluster_vertices,
)
from covey.hierarchy.density import survey_lists
from covey.hierarchy.field import Field, field_of
from covey.hierarchy.grow import tree_of_nodes
from covey.neighbors.candidates import Found
from covey.neighbors.dimension import FEW_DIMENSIONS, Extent
from covey.neighbors.shared import count_shared
from covey.snn.census import tree_of_components
from covey.snn.density import needs_basins, node_graph, tree_rules
from covey.snn.params import Chosen, Density, SNNParams
from covey.snn.resolution import choose
from covey.snn.steps import Links, core_points


def takes_communities(params: SNNParams, dimension: float) -> bool:
    return params.valley_in_use > 0 and Extent(dimension, 0).is_wide


def choose_wide(
    params: SNNParams, n_points: int, dimension: float, approximate: bool, most: int | None = None
) -> Chosen:
    """Fill in what is automatic. Communities need no link to be strong, and no point to be core."""
    if takes_communities(params, dimension):
        k = max(min(count_neighbors(n_points), most or n_points), 1)
        usual = {
            "n_neighbors": k,
            "min_shared": 0,
            "min_density": 0,
            "valley": params.valley_in_use,
        }
        changes = {name: each for name, each in usual.items() if getattr(params, name) == "auto"}
        params = replace(params, **changes)  # type: ignore[arg-type]
    chosen = choose(params, (n_points,), most)
    return replace(chosen, search="approximate" if approximate else "exact")


def cluster_lists(
    held: list[Found], vertices: Vertices, params: SNNParams, chosen: Chosen
) -> tuple[Clustered, Mask]:
    """Return the clusters and the core points. The lists are taken from `held`, to free them."""
    if not takes_communities(params, vertices.dimension):
        return _by_density(held.pop(), vertices, params, chosen)
    is_limited = chosen.min_shared or chosen.min_density
    allowed = partial(_allowed, chosen, params.density) if is_limited else None
    least = chosen.min_cluster_size, params.n_clusters or 0
    found = cluster_vertices(
        held.pop(), vertices, Demands(*least, np.inf, allowed, params.assign_all)
    )
    return found, found.leaves != NOISE


def _allowed(chosen: Chosen, density: Density, neighbors: Labels) -> Mask:
    """Return which links are strong, if `min_shared` is above 0, and have a core end."""
    links = Links(neighbors, count_shared(neighbors), chosen.min_shared)
    core = core_points(links, density, chosen.min_density)
    strong = np.asarray(links.shared, np.int64) >= (chosen.min_shared or -1)
    return np.asarray(strong & (core[:, None] | core[neighbors]))


def _by_density(
    lists: Found, vertices: Vertices, params: SNNParams, chosen: Chosen
) -> tuple[Clustered, Mask]:
    links = Links(lists.indices, count_shared(lists.indices), chosen.min_shared)
    core = core_points(links, params.density, chosen.min_density)
    weights = vertices.masses.astype(np.float64)
    if needs_basins(params):
        around = survey_lists(lists.squares, lists.indices, weights, weights)
        nodes = node_graph(vertices.places, weights, around, links, core, chosen)
        rules = tree_rules(params, chosen, lists.indices.shape[1])
        if vertices.search_among:
            field = field_of(nodes, "euclidean", seeks_background=chosen.valley > 0)
        else:  # nothing is known of the space between the points
            dimension = min(max(vertices.dimension, 1), FEW_DIMENSIONS)
            field, rules = Field(dimension, round(dimension), None), rules._replace(bridges=False)
        leaves, tree = tree_of_nodes(nodes, field, rules)
    else:
        ranks = np.argsort(vertices.order).astype(np.float64)[:, None]
        leaves, tree = tree_of_components(ranks, weights.astype(np.int64), links, core, chosen)
    core &= leaves != NOISE
    if params.assign_all:
        assign_by_lists(leaves, lists.indices, vertices.places)
        tree = replace(tree, sizes=np.bincount(leaves - NOISE, weights)[1:].astype(np.float64))
    return Clustered(leaves, tree, lists.squared_radius, 1.0, 0.0, leaves), core
