"""SNN's points and links as the cluster tree takes them."""

import numpy as np

from covey.core.arrays import Floats, Mask
from covey.hierarchy.borders import NodeGraph
from covey.hierarchy.constants import FEWEST_NEIGHBORS
from covey.hierarchy.density import Neighborhoods
from covey.hierarchy.valleys import Rules
from covey.neighbors.tree import Stored
from covey.snn.params import Chosen, SNNParams
from covey.snn.steps import Links


def needs_basins(params: SNNParams) -> bool:
    """Whether the clusters depend on density, and not on the paper's links alone."""
    return params.valley_in_use > 0 or params.n_clusters is not None


def node_graph(
    points: Stored, copies: Floats, around: Neighborhoods, links: Links, core: Mask, chosen: Chosen
) -> NodeGraph:
    """Strong links may join. A pile is core if it outweighs its neighbours, or there are few."""
    k = links.shared.shape[1]
    piles, core = np.flatnonzero(~core & (copies > chosen.min_density)), core | (k == 0)
    core[piles] = (np.log(copies[piles]) > around.masses[piles] + 1e-9) | (k < FEWEST_NEIGHBORS)
    strong = np.asarray(links.shared >= min(links.min_shared, k))
    return NodeGraph(points, copies, around, core, links.neighbors, links.shared, strong)


def tree_rules(params: SNNParams, chosen: Chosen, k: int) -> Rules:
    return Rules(k, chosen.valley, chosen.min_cluster_size, params.n_clusters)
