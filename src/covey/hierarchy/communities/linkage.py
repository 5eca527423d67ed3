"""Average linkage of communities on a sparse graph, by nearest-neighbour chains (Murtagh 1983)."""

import numpy as np

from covey.core.arrays import Indices, Labels
from covey.hierarchy.communities.louvain import Graph

BALANCE = 2  # above 1, small communities join first, so that a cut gives clusters of like size

Closeness = tuple[bool, float]


def merge_order(graph: Graph, clusters: Labels) -> Indices:
    """Return the merges in order, each as a leaf of either side.

    Closeness is link weight over a power of the product of the volumes, but each cluster is made
    whole before any two join. Parts that no link joins stay apart.
    """
    n_leaves = len(clusters)
    if not n_leaves:
        return np.empty((0, 2), np.int64)
    ends, weights = (np.split(part, graph.starts[1:-1]) for part in (graph.ends, graph.weights))
    links = [
        dict(zip(a.tolist(), b.tolist(), strict=True)) for a, b in zip(ends, weights, strict=True)
    ]
    volumes, cluster = graph.volumes.tolist(), clusters.tolist()
    merges: list[tuple[int, int]] = []
    leaf = list(range(n_leaves))  # one under each node
    heights: list[Closeness] = [(True, np.inf)] * n_leaves

    def closeness(node: int, other: int) -> Closeness:
        same = cluster[node] == cluster[other] >= 0
        return same, links[node][other] / (volumes[node] * volumes[other]) ** BALANCE

    def merge(first: int, second: int) -> None:
        heights.append(min(closeness(first, second), heights[first], heights[second]))
        joined: dict[int, float] = {}
        for node in first, second:
            for other, weight in links[node].items():
                if other not in (first, second):
                    del links[other][node]
                    joined[other] = links[other][len(links)] = joined.get(other, 0) + weight
        links[first], links[second] = {}, {}
        links.append(joined)
        volumes.append(volumes[first] + volumes[second])
        cluster.append(cluster[first] if cluster[first] == cluster[second] else -1)
        merges.append((leaf[first], leaf[second]))
        leaf.append(leaf[first])

    start = 0
    while start < len(links):
        chain = [start]
        while chain and links[node := chain[-1]]:
            nearest = max(links[node], key=lambda other: (closeness(node, other), -other))
            if nearest in chain:
                if nearest == chain[-2]:
                    merge(chain.pop(), chain.pop())
                else:
                    del chain[chain.index(nearest) + 1 :]
            else:
                chain.append(nearest)
        start += not links[start]
    order = sorted(range(len(merges)), key=lambda step: heights[n_leaves + step], reverse=True)
    return np.array(merges, np.int64).reshape(-1, 2)[order]
