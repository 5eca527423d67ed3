"""SNN with shorter and longer lists than it takes, from one neighbour graph."""

from contextlib import suppress
from dataclasses import asdict, replace

from covey.core.arrays import Rows
from covey.core.errors import TooFewClusters
from covey.core.scales import Scale, Trial, tabulate
from covey.neighbors.distinct import distinct_points
from covey.neighbors.graph import NeighborGraph
from covey.snn.fit import cluster_points
from covey.snn.params import SNNParams
from covey.snn.resolution import choose

_LENGTHS = (5, 7, 10, 14, 20, 28, 40, 56, 80)


def scales(rows: Rows, params: SNNParams) -> list[Scale]:
    """Return the table of scales, with the one that `cluster` takes marked as chosen."""
    distinct, params = distinct_points(rows, params.metric), replace(params, assign_all=False)
    chosen = choose(params, len(distinct.copies))
    others = (k for k in _LENGTHS if 2 * chosen.min_shared <= k < len(distinct.copies) / 2)
    lengths = sorted({chosen.n_neighbors, *others})
    graph, trials = NeighborGraph.search(distinct, lengths[-1], params.metric), {}

    def trial(k: int) -> Trial:
        settings = replace(chosen, n_neighbors=k)
        model = cluster_points(graph.cut(k), params, settings, rows.shape[1])[0]
        shown = {
            name: value for name, value in asdict(settings).items() if name != "min_cluster_size"
        }
        return Trial(shown, model.hierarchy.cluster_sizes, model.labels)

    taken = trial(chosen.n_neighbors)
    for k in lengths:
        with suppress(TooFewClusters):
            trials[k] = taken if k == chosen.n_neighbors else trial(k)
    return tabulate(list(trials.values()), taken, len(rows))
