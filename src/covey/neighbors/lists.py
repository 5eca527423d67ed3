"""Measuring and ranking neighbour lists that are known already."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Labels, Mask, Points, for_kernel
from covey.jit.decorators import kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.candidates import (
    NOBODY,
    Candidates,
    Found,
    Ranker,
    measure,
    new_candidates,
    new_found,
    new_ranker,
    rank,
    report,
    room_for,
)
from covey.neighbors.tree import Stored


def squares_to(points: Stored, neighbors: NDArray[Any], first: int = 0) -> Floats:
    """Return the squared distance from point first + i to each of neighbors[i], as searches do."""
    squares = np.empty(neighbors.shape)
    k = neighbors.shape[1]

    def measure_some(span: slice) -> None:
        queries = for_kernel(points[first:][span], np.float64)
        lists = for_kernel(neighbors[span], np.int32)
        _measure_lists(points, queries, lists, squares[span], np.empty(room_for(k)))

    parallel_map(measure_some, _tasks(points, neighbors))
    return squares


def rank_lists(points: Stored, candidates: Labels, k: int) -> tuple[Found, Mask]:
    """Return the k nearest candidates of each point, and which points have too few for that.

    Negative entries, repeats and the point itself are no candidates.
    """
    found, short = new_found(len(candidates), k), np.zeros(len(candidates), np.bool_)
    size = room_for(candidates.shape[1])

    def rank_some(span: slice) -> None:
        queries, lists = for_kernel(points[span], np.float64), np.sort(candidates[span], axis=1)
        scratch = new_candidates(size), new_ranker(size)
        _rank_lists(points, queries, lists, span.start, found, short, *scratch)

    parallel_map(rank_some, _tasks(points, candidates) if k else [])
    return found, short


def _tasks(points: Stored, lists: NDArray[Any]) -> list[slice]:
    return spans(len(lists), (1 << 22) // ((lists.shape[1] + 8) * (points.shape[1] + 8)) + 1)


@kernel
def _measure_lists(
    points: Stored, queries: Points, lists: Labels, squares: Floats, scratch: Floats
) -> None:
    for query in range(len(queries)):
        measure(points, queries[query], Candidates(lists[query], scratch), lists.shape[1])
        for place in range(lists.shape[1]):
            squares[query, place] = scratch[place]


@kernel
def _rank_lists(
    points: Stored,
    queries: Points,
    sorted_lists: Labels,
    first: int,
    found: Found,
    short: Mask,
    shortlist: Candidates,
    ranker: Ranker,
) -> None:
    for query in range(len(queries)):
        count, previous = 0, -1
        for candidate in sorted_lists[query]:
            if candidate > previous and candidate != first + query:
                shortlist.points[count], previous = candidate, candidate
                count += 1
        short[first + query] = count < found.indices.shape[1]
        if not short[first + query]:
            measure(points, queries[query], shortlist, count)
            rank(points, shortlist, count, ranker)
            report(ranker.sorted, NOBODY, found, first + query)
