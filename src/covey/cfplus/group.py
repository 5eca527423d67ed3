"""From a tree's microclusters to clusters."""

from covey.cfplus.erc import AllLinks, link_components
from covey.cfplus.guard import survey
from covey.cfplus.params import CFPlusParams
from covey.cfplus.tree import Tree
from covey.core.arrays import Indices
from covey.core.peaks import merge_peaks


def group_microclusters(tree: Tree, threshold: float, unit: float, params: CFPlusParams) -> Indices:
    """Return each microcluster's group, as a number below the count of microclusters.

    `unit` is the weight of one row.
    """
    if params.valley == 0:
        return link_components(tree, threshold)
    terrain = survey(tree.microclusters.weights / unit, AllLinks(tree, threshold), threshold)
    return merge_peaks(terrain.peaks, terrain.saddles, params.valley)[terrain.basins]
