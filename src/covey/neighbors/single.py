"""Exact search in few columns, one query at a time.

Queries come in spatial order, so the last ones tell how far the next must look. A search within
that guess is exact if it finds enough points, and is otherwise repeated with a wider one.
"""

from covey.core.arrays import Floats, Labels, Points
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import WIDTH, lane_indices, least, load, repeat, store
from covey.neighbors.candidates import (
    NOBODY,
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


def search_singly(tree: Tree, k: int, queries: Points, skipped: Labels, found: Found) -> int:
    """Fill `found` from each query's k nearest points but `skipped`. Count the leaves reached."""
    size = pool_size(k)
    slack = (1 + 2 / k**0.5) ** (2 / queries.shape[1])  # two standard deviations of the volume
    scratch = new_pool(size), new_ranker(size), new_stack()
    return _search(tree, queries, skipped, k, slack, found, *scratch)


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
) -> int:
    usual, leaves = UNBOUNDED, 0
    for query in range(len(queries)):
        guess = min(usual * slack, UNBOUNDED) if k > 2 else UNBOUNDED
        count = attempt = 0
        while count < k:
            count, reached = _gather(tree, queries[query], k, guess, pool, ranker, stack)
            leaves += reached
            guess = min(guess * slack * slack, UNBOUNDED) if attempt == 0 else UNBOUNDED
            attempt += 1
        rank(tree.points, pool, count, ranker)
        report(ranker.sorted, skipped[query], found, query)
        usual = min(0.7 * usual + 0.3 * found.reach[query], 2 * found.reach[query])
    return leaves


@inline
def _gather(
    tree: Tree, query: Floats, k: int, bound: float, pool: Pool, ranker: Ranker, stack: Stack
) -> tuple[int, int]:
    """Pool points within the bound, the k nearest among them. Count them and the leaves reached."""
    count, leaves, last, height = 0, 0, NOBODY, start_walk(stack)
    while True:
        leaf, _, height = next_leaf(tree, query, query, bound, last, stack, height)
        if leaf == DONE:
            return count, leaves
        leaves += 1
        squares = repeat(0.0, LEAF)
        for column in range(len(query)):
            step = load(tree.leaves, (leaf * len(query) + column) * LEAF, LEAF) - query[column]
            squares += step * step
        if not squares <= bound:
            continue
        if k == 1 and least(squares) < bound:
            bound, last = least(squares), NOBODY
        store(ranker.sorted.squares, 0, squares)
        for start in range(0, LEAF, WIDTH):
            part = load(ranker.sorted.squares, start)
            points = lane_indices(leaf * LEAF + start)
            count = append(pool, count, points, part, part <= bound)
        if is_crowded(count, k):
            bound, last = min(bound, loose_bound(pool.squares, count, k)), NOBODY
            count = drop_beyond(pool, count, bound)
            if count > k + k // 2:  # ties
                bound, count = keep_first(tree.points, pool, count, k, ranker), k
                last = pool.points[k - 1]
