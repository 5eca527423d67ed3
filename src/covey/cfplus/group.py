"""From a tree's microclusters to clusters."""

from covey.cfplus.erc import AllLinks, link_components
from covey.cfplus.guard import Terrain, survey
from covey.cfplus.params import CFPlusParams
from covey.cfplus.tree import Tree
from covey.core.arrays import Indices
from covey.core.peaks import merge_peaks


def group_microclusters(tree: Tree, threshold: float, unit: float, params: CFPlusParams) -> Indices:
    """Return each microcluster's group, as a number below the count of microclusters.

    `unit` is the weight of one row.
    """
    if not needs_terrain(params):
        return link_components(tree, threshold)
    terrain = survey(tree.microclusters.weights / unit, AllLinks(tree, threshold), threshold)
    return group_terrain(terrain, params)


def needs_terrain(params: CFPlusParams) -> bool:
    """Return whether the groups depend on density, and not on the links alone."""
    return params.valley > 0


def group_terrain(terrain: Terrain, params: CFPlusParams) -> Indices:
    """Return each microcluster's group, given the basins and the saddles between them."""
    return merge_peaks(terrain.peaks, terrain.saddles, params.valley)[terrain.basins]
