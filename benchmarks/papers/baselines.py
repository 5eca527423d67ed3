"""The five baselines of Ryu and Jung (2020), as rounds of an engine.

Each takes splits and a `Problem`, and returns a function that labels rows. They get the fastest
parts at hand: scikit-learn's greedy k-means++, and covey's compiled tree, search and labelling.
"""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from benchmarks.papers.engines import map_splits, splits_of_rows
from covey.cfplus.model import CFPlusModel
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.stream import Stream
from covey.cfplus.summary.summary import Summary
from covey.cfplus.tree.build import build_tree
from covey.cfplus.tree.entries import Entries
from covey.hierarchy.tree import ClusterTree
from covey.jit.threads import parallel_map, thread_count
from covey.neighbors import search
from covey.neighbors import tree as kd_tree

PKMEANS_ITERATIONS, MOST_ITERATIONS = 10, 50  # the paper's limits
_SEED_ROWS = 1 << 14
_PARAMS = CFPlusParams(valley=0, assign_all=True)


class Problem(NamedTuple):
    """What a method may be told about its input."""

    n_rows: int
    n_clusters: int
    threshold: float
    seed: int = 0


def pkmeans(splits, problem):
    """Lloyd's iterations from random rows, one round each."""
    head = next(iter(splits.head(_SEED_ROWS)))[:_SEED_ROWS]  # every input here is shuffled
    start = _pick(head, problem)
    return partial(_nearest, _lloyd(splits, start, PKMEANS_ITERATIONS, Entries.of_points))


def mrk_means(splits, problem):
    """One round: k-means++ on chunks of √(K·n) rows, and then on all their weighted centres."""
    return partial(_nearest, _recluster(splits, problem, Entries.of_points))


def birch_pkm(splits, problem):
    """One tree on the driver, and PKMeans over its microclusters."""
    leaves = _driver_tree(splits, problem)
    start, shared_out = _pick(leaves.means, problem), splits_of_rows(splits.engine, _pack(leaves))
    return _labeller(leaves, _lloyd(shared_out, start, MOST_ITERATIONS, _unpack), problem)


def birch_mrk(splits, problem):
    """One tree on the driver, and mrk-means over its microclusters."""
    leaves = _driver_tree(splits, problem)
    shared_out = splits_of_rows(splits.engine, _pack(leaves))
    centers = _recluster(shared_out, problem._replace(n_rows=leaves.size), _unpack)
    return _labeller(leaves, centers, problem)


def birch_mr_kmeans(splits, problem):
    """A tree for each mapper, one tree of all their microclusters, and k-means++ over that."""
    return _reduce_trees(map_splits(splits, partial(_map_trees, problem.threshold)), problem)


def birch_mr_kmeans_on_cells(splits, problem):
    """A control that the paper lacks: mappers summarise as covey's do, by grid cell if they can."""
    return _reduce_trees(map_splits(splits, partial(_map_summary, problem.threshold)), problem)


def _pick(points, problem):
    return np.random.default_rng(problem.seed).permutation(points)[: problem.n_clusters]


def _nearest(centers, rows):
    return search.nearest(kd_tree.build_tree(centers), rows)[0].astype(np.int32)


def _lloyd(splits, centers, iterations, to_entries):
    for _ in range(iterations):
        totals = sum(map_splits(splits, partial(_add_up, centers, to_entries)))
        sums, weights = totals[:, :-1], totals[:, -1:]
        moved = np.divide(sums, weights, out=centers.copy(), where=weights > 0)
        if np.array_equal(moved, centers):
            break
        centers = moved
    return centers


def _add_up(centers, to_entries, rows):
    """Return the sum of the points nearest to each centre, and in a last column their weight."""
    points, weights, _ = to_entries(rows)
    total = partial(np.bincount, _nearest(centers, points), minlength=len(centers))
    if len(weights):
        return np.column_stack([*map(total, points.T * weights), total(weights)])
    return np.column_stack([*map(total, points.T), total()])


def _recluster(splits, problem, to_entries):
    parts = map_splits(splits, partial(_map_chunks, problem, to_entries))
    return _kmeans(_unpack(np.concatenate(parts)), problem).means


def _map_chunks(problem, to_entries, rows):
    size = math.sqrt(problem.n_clusters * problem.n_rows)
    chunks = np.array_split(rows, math.ceil(len(rows) / size))
    with _thread_pools().limit(limits=1, user_api="blas"):  # or the threads' own limits would race
        found = parallel_map(lambda chunk: _kmeans(to_entries(chunk), problem), chunks)
    return _pack(Entries.join(found))


def _kmeans(entries, problem):
    """Return the weighted centres that k-means++ and Lloyd's iterations find."""
    from sklearn.cluster import KMeans

    weights = entries.weights if len(entries.weights) else np.ones(entries.size)
    count = min(problem.n_clusters, entries.size)
    model = KMeans(count, n_init=1, max_iter=MOST_ITERATIONS, random_state=problem.seed)
    with _thread_pools().limit(limits=thread_count(), user_api="openmp"):
        model.fit(entries.means, sample_weight=weights)
    sizes = np.bincount(model.labels_, weights, count)
    return Entries(model.cluster_centers_, sizes, np.zeros(count))


@cache
def _thread_pools():
    import sklearn.cluster  # noqa: F401 (a controller sees only the libraries already loaded)

    return ThreadpoolController()


def _leaves(entries, threshold):
    return build_tree(entries, threshold, _PARAMS).microclusters


def _driver_tree(splits, problem):
    rows = np.concatenate(list(splits.head(problem.n_rows)))
    return _leaves(Entries.of_points(rows), problem.threshold)


def _map_trees(threshold, rows):
    shares = [Entries.of_points(share) for share in np.array_split(rows, thread_count())]
    return _pack(Entries.join(parallel_map(partial(_leaves, threshold=threshold), shares)))


def _map_summary(threshold, rows):
    summary, _ = Summary.start(rows, threshold, _PARAMS).plus(rows).finished()
    return _pack(Entries.join(summary.parts))


def _reduce_trees(parts, problem):
    leaves = _leaves(_unpack(np.concatenate(parts)), problem.threshold)
    return _labeller(leaves, _kmeans(leaves, problem).means, problem)


def _labeller(leaves, centers, problem):
    """A row takes the cluster of its nearest microcluster, as it does in CF+ERC."""
    stream, labels = Stream(_PARAMS, leaves.means.shape[1]), _nearest(centers, leaves.means)
    tree = ClusterTree.flat(np.bincount(labels, leaves.weights))
    return CFPlusModel(stream, problem.threshold, 1, leaves, leaves=labels, hierarchy=tree).predict


def _pack(entries):
    """Return entries as rows, which an engine can split."""
    return np.column_stack(entries)


def _unpack(rows):
    return Entries(*map(np.ascontiguousarray, (rows[:, :-2], rows[:, -2], rows[:, -1])))
