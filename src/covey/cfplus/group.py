"""From a tree's microclusters to clusters."""

from covey.cfplus.count import merge_down
from covey.cfplus.density import Terrain, paths, survey
from covey.cfplus.erc import link_components
from covey.cfplus.params import CFPlusParams
from covey.cfplus.peaks import merge_peaks
from covey.cfplus.tree.build import CFTree
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Indices


def group_microclusters(
    tree: CFTree, threshold: float, unit: float, params: CFPlusParams
) -> Indices:
    """Return a number for each microcluster's group, or -1 if it has none.

    `unit` is the weight of one row.
    """
    if not needs_terrain(params):
        return link_components(tree, threshold)
    terrain = survey(tree.microclusters, paths(tree, threshold), threshold, unit)
    return group_terrain(terrain, tree.microclusters, threshold, unit, params)


def needs_terrain(params: CFPlusParams) -> bool:
    """Return whether the groups depend on density, and not on the links alone."""
    return params.valley > 0 or params.n_clusters is not None


def group_terrain(
    terrain: Terrain, entries: Entries, threshold: float, unit: float, params: CFPlusParams
) -> Indices:
    """Return each microcluster's group, given the basins and the saddles between them."""
    if params.n_clusters is not None:
        least_weight = params.min_cluster_size * unit * (1 - 1e-9)
        return merge_down(terrain, entries, threshold, params.n_clusters, least_weight)
    return merge_peaks(terrain.peaks, terrain.saddles, params.valley)[terrain.basins]
