"""Exact search in few columns, one query at a time.

Queries come in spatial order, so the last ones tell how far the next must look. A search within
that guess is exact if it finds enough points, and is otherwise repeated with a wider one.
"""

from covey.core.arrays import Floats, Labels, Points
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import WIDTH, lane_indices, least, load, repeat, store
from covey.neighbors.candidates import (
    NOBODY,
    Candidates,
    Found,
    Ranker,
    append,
    drop_beyond,
    is_crowded,
    keep_first,
    loose_bound,
    new_candidates,
    new_ranker,
    rank,
    report,
    room_for,
)
from covey.neighbors.tree import LEAF, Tree
from covey.neighbors.walk import DONE, UNBOUNDED, Stack, new_stack, next_leaf, start_walk


def search_singly(tree: Tree, k: int, queries: Points, skipped: Labels, found: Found) -> int:
    """Fill `found` from each query's k nearest points but `skipped`. Count the leaves reached."""
    size = room_for(k)
    slack = (1 + 2 / k**0.5) ** (2 / queries.shape[1])  # two standard deviations of the volume
    scratch = new_candidates(size), new_ranker(size), new_stack()
    return _search(tree, queries, skipped, k, slack, found, *scratch)


@kernel
def _search(
    tree: Tree,
    queries: Points,
    skipped: Labels,
    k: int,
    slack: float,
    found: Found,
    candidates: Candidates,
    ranker: Ranker,
    stack: Stack,
) -> int:
    usual, leaves = UNBOUNDED, 0
    for query in range(len(queries)):
        guess = min(usual * slack, UNBOUNDED) if k > 2 else UNBOUNDED
        count = attempt = 0
        while count < k:
            count, reached = _gather(tree, queries[query], k, guess, candidates, ranker, stack)
            leaves += reached
            guess = min(guess * slack * slack, UNBOUNDED) if attempt == 0 else UNBOUNDED
            attempt += 1
        rank(tree.points, candidates, count, ranker)
        report(ranker.sorted, skipped[query], found, query)
        usual = min(
            0.7 * usual + 0.3 * found.squared_radius[query], 2 * found.squared_radius[query]
        )
    return leaves


@inline
def _gather(
    tree: Tree,
    query: Floats,
    k: int,
    bound: float,
    candidates: Candidates,
    ranker: Ranker,
    stack: Stack,
) -> tuple[int, int]:
    """Gather points within the bound, the k nearest among them. Count them, and the leaves met."""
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
            count = append(candidates, count, points, part, part <= bound)
        if is_crowded(count, k):
            bound, last = min(bound, loose_bound(candidates.squares, count, k)), NOBODY
            count = drop_beyond(candidates, count, bound)
            if count > k + k // 2:  # ties
                bound, count = keep_first(tree.points, candidates, count, k, ranker), k
                last = candidates.points[k - 1]
