"""A second opinion on a small sample: the clusters that automatic SNN finds in it.

With few points, chance gaps and clumps look much like true ones at any single distance. SNN judges
each by the spacing of the points around it, so it errs in other places than a threshold does.
"""

from collections.abc import Sequence

import numpy as np

from covey.cfplus.scales import Ladder, Rung, recurrence_of
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Labels
from covey.core.stability import cluster_sizes, entropy
from covey.neighbors.distinct import Distinct
from covey.neighbors.tree import MOST_POINTS, build_tree
from covey.snn.fit import choose, label_points, widest_graph
from covey.snn.params import SNNParams

_SURE_ENTROPY = 0.5  # that of a split of four to one
_LEAST_TRUST = 0.04  # in an opinion of one cluster
_NOISE_COST = 0.5  # for each share of the rows left as noise


def agreements(ladder: Ladder, scales: Sequence[Rung]) -> Floats:
    """Return, up to 1, how well each scale gives the second opinion with little noise.

    An opinion of one cluster counts for little, as SNN cannot see clusters of a few points.
    """
    probed, weights = ladder.at_probes(_label(ladder.distinct)), ladder.probes.weights
    sizes = cluster_sizes(probed, weights)
    overlaps = np.sqrt([recurrence_of(probed, len(sizes), scale, weights) for scale in scales])
    noise = np.array([scale.noise for scale in scales])
    agreed: Floats = overlaps @ sizes / weights.sum() - _NOISE_COST * noise
    return agreed * min(_LEAST_TRUST + entropy(sizes) / _SURE_ENTROPY, 1)


def _label(distinct: Entries) -> Labels:
    """Return a label for each of the distinct points, whose weights count their rows."""
    tree, params = build_tree(distinct.means), SNNParams()
    copies = distinct.weights[tree.order].round().clip(1, MOST_POINTS).astype(np.int64)
    graph = widest_graph(Distinct(tree, copies, np.empty(0, np.int32)), params)
    chosen = choose(graph, params)
    labels = np.empty(distinct.size, np.int32)
    labels[tree.order] = label_points(graph.cut(chosen.n_neighbors), chosen, params)[0]
    return labels
