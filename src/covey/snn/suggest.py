"""SNN at each k of the ladder, from one neighbour graph."""

from dataclasses import asdict

from covey.core.arrays import Rows
from covey.core.scales import Scale, Trial, tabulate
from covey.core.stability import cluster_sizes
from covey.neighbors.distinct import distinct_points
from covey.neighbors.graph import NeighborGraph
from covey.snn import resolution
from covey.snn.fit import label_rungs
from covey.snn.params import SNNParams


def scales(rows: Rows, params: SNNParams) -> list[Scale]:
    """Return the table of scales, with the one that `cluster` takes marked as chosen."""
    distinct = distinct_points(rows, params.metric)
    n_points, dimensions = distinct.tree.points.shape
    candidates = [rung.n_neighbors for rung in resolution.candidates(params, n_points, dimensions)]
    counts = sorted({*resolution.ladder(params, n_points), *candidates})
    ladder = [resolution.settings_at(k, params, dimensions) for k in counts]
    graph = NeighborGraph.search(distinct, counts[-1], params.metric)
    trials = {
        rung.n_neighbors: Trial(asdict(rung), cluster_sizes(labels, graph.copies), labels)
        for rung, labels in zip(ladder, label_rungs(graph, ladder, params), strict=True)
    }
    best = candidates[resolution.most_lasting([trials[k].labels for k in candidates])]
    return tabulate(list(trials.values()), trials[best], len(rows))
