"""SNN with shorter and longer lists, from one graph; or in many dimensions, its cuts."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from covey.core.arrays import Rows
from covey.core.errors import TooFewClusters
from covey.core.scales import Scale, Trial, tabulate
from covey.hierarchy.cuts import scales_of_cuts
from covey.neighbors.dimension import extent_of_rows
from covey.neighbors.distinct import distinct_points
from covey.neighbors.graph import NeighborGraph
from covey.snn.fit import cluster, cluster_points
from covey.snn.params import Chosen, SNNParams
from covey.snn.resolution import choose

_UNSHOWN = ("min_cluster_size", "search")
_LENGTHS = (5, 7, 10, 14, 20, 28, 40, 56, 80)


def scales(rows: Rows, params: SNNParams) -> list[Scale]:
    """Return the table of scales, with the one that `cluster` takes marked as chosen."""
    params = replace(params, assign_all=False)
    is_dense = isinstance(rows, np.ndarray) and not params.is_precomputed
    if not is_dense or (
        not params.is_plain(len(rows)) and extent_of_rows(rows, params.metric).is_wide
    ):
        model = cluster(rows, params).model
        return scales_of_cuts(model, _shown(model.settings), rows.shape[0])
    distinct = distinct_points(rows, params.metric)
    chosen = choose(params, distinct.tree.points.shape)
    others = (k for k in _LENGTHS if 2 * chosen.min_shared <= k < len(distinct.copies) / 2)
    lengths = sorted({chosen.n_neighbors, *others})
    graph = NeighborGraph.search(distinct, lengths[-1], params.metric)

    def trial(k: int, params: SNNParams) -> Trial:
        model = cluster_points(graph.cut(k), params, replace(chosen, n_neighbors=k), rows.shape[1])[
            0
        ]
        return Trial(_shown(model.settings), model.hierarchy.cluster_sizes, model.labels)

    taken = trial(chosen.n_neighbors, params)
    trials = {taken.settings["n_neighbors"]: taken}
    for k in set(lengths) - set(trials):
        with suppress(TooFewClusters):
            trials[k] = trial(k, replace(params, n_neighbors=k))
    return tabulate([trials[k] for k in sorted(trials)], taken, len(rows))


def _shown(settings: Chosen) -> dict[str, Any]:
    return {name: value for name, value in asdict(settings).items() if name not in _UNSHOWN}
