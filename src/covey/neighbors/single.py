"""Exact search in few columns, one query at a time.

Queries come in spatial order, so the last ones tell how far the next must look. A search within
that guess is exact if it finds enough points, and is otherwise repeated with a wider one.
"""

from covey.core.arrays import Floats, Labels, Points
from covey.core.kernel import inline, kernel
from covey.core.lanes import WIDTH, lane_indices, least, load, repeat, store
from covey.neighbors.pool import (
    Found,
    Pool,
    Ranker,
    append,
    drop_beyond,
    is_crowded,
    keep_first,
    loose_bound,
    new_pool,
    new_ranker,
    pool_size,
    rank,
    report,
)
from covey.neighbors.tree import LEAF, Tree
from covey.neighbors.walk import DONE, UNBOUNDED, Stack, new_stack, next_leaf, start_walk


class SingleSearch:
    """Finds the k nearest points of queries, best given at least `unit` at a time."""

    unit = 512

    def __init__(self, tree: Tree, k: int) -> None:
        self._tree, self._k = tree, k

    def fill(self, queries: Points, skipped: Labels, found: Found) -> None:
        """Fill `found` from the k nearest points, less each query's `skipped`."""
        k, size = self._k, pool_size(self._k)
        slack = (1 + 2 / k**0.5) ** (2 / queries.shape[1])  # two standard deviations of the volume
        scratch = new_pool(size), new_ranker(size), new_stack()
        _search(self._tree, queries, skipped, k, slack, found, *scratch)


@kernel
def _search(
    tree: Tree,
    queries: Points,
    skipped: Labels,
    k: int,
    slack: float,
    found: Found,
    pool: Pool,
    ranker: Ranker,
    stack: Stack,
) -> None:
    usual = UNBOUNDED
    for query in range(len(queries)):
        guess = min(usual * slack, UNBOUNDED) if k > 2 else UNBOUNDED
        count = attempt = 0
        while count < k:
            count = _gather(tree, queries[query], k, guess, pool, ranker, stack)
            guess = min(guess * slack * slack, UNBOUNDED) if attempt == 0 else UNBOUNDED
            attempt += 1
        rank(tree.points, pool, count, ranker)
        report(ranker.sorted, skipped[query], found, query)
        usual = min(0.7 * usual + 0.3 * found.reach[query], 2 * found.reach[query])


@inline
def _gather(
    tree: Tree, query: Floats, k: int, bound: float, pool: Pool, ranker: Ranker, stack: Stack
) -> int:
    """Fill the pool with points within the bound, the k nearest among them, and count them."""
    count, height = 0, start_walk(stack)
    while True:
        leaf, _, height = next_leaf(tree, query, query, bound, stack, height)
        if leaf == DONE:
            return count
        squares = repeat(0.0, LEAF)
        for column in range(len(query)):
            step = load(tree.leaves, (leaf * len(query) + column) * LEAF, LEAF) - query[column]
            squares += step * step
        if k == 1:
            bound = min(bound, least(squares))
        if not squares <= bound:
            continue
        store(ranker.sorted.squares, 0, squares)
        for start in range(0, LEAF, WIDTH):
            part = load(ranker.sorted.squares, start)
            points = lane_indices(leaf * LEAF + start)
            count = append(pool, count, points, part, part <= bound)
        if is_crowded(count, k):
            bound = min(bound, loose_bound(pool.squares, count, k))
            count = drop_beyond(pool, count, bound)
            if is_crowded(count, k):  # ties
                bound, count = keep_first(tree.points, pool, count, k, ranker), k
