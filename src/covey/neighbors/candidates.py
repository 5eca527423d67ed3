"""The candidates of one query, and their exact ranking.

Candidates are appended unsorted and thinned out now and then, which beats a heap because every step
is a vector operation. The order is by squared distance, then by coordinates, column by column.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Mask
from covey.jit.decorators import inline, step
from covey.jit.lanes import (
    WIDTH,
    Lanes,
    convert,
    count_bits,
    exceeds,
    lane_indices,
    larger,
    least,
    load,
    pack,
    repeat,
    smaller,
    splat,
    store,
)
from covey.neighbors.tree import LEAF, Stored

NOBODY = -1  # what a query skips when it is not one of the points

_KEYS = 2 * WIDTH  # int32 lanes in a register
_LAST_KEY = 2**31 - 1


class Candidates(NamedTuple):
    """Candidates. How many of them are in use is passed alongside."""

    points: Labels
    squares: Floats


class Ranker(NamedTuple):
    """Scratch space for sorting candidates."""

    keys: Labels
    ranks: Labels
    sorted: Candidates


class Found(NamedTuple):
    """The neighbours of each query, nearest first."""

    indices: Labels  # (queries, k): positions in the tree's points
    squared_radius: Floats  # the squared distance to the last neighbour
    squares: Floats  # (queries, k) squared distances; has no rows unless asked for

    def blank(self, n_queries: int) -> "Found":
        """Return room for the same results of some other queries."""
        return new_found(n_queries, self.indices.shape[1], len(self.squares) > 0)

    def put(self, queries: Indices | Mask, part: "Found") -> None:
        """Take in the results of some of the queries."""
        self.indices[queries], self.squared_radius[queries] = part.indices, part.squared_radius
        if len(self.squares):
            self.squares[queries] = part.squares


def room_for(k: int) -> int:
    """Return room for k candidates and spares, one more leaf, and vectors that overhang the end."""
    return 2 * k + 2 * LEAF + 3 * _KEYS


def new_found(n_queries: int, k: int, with_squares: bool = False) -> Found:
    squares = np.empty((n_queries if with_squares else 0, k))
    return Found(np.empty((n_queries, k), np.int32), np.zeros(n_queries), squares)


def new_candidates(size: int) -> Candidates:
    return Candidates(np.empty(size, np.int32), np.empty(size))


def new_ranker(size: int) -> Ranker:
    return Ranker(np.empty(size, np.int32), np.empty(size, np.int32), new_candidates(size))


@inline
def is_crowded(count: int, k: int) -> bool:
    return count >= 2 * k + WIDTH


@inline
def append(candidates: Candidates, count: int, points: Lanes, squares: Lanes, bits: int) -> int:
    """Add the lanes whose bits are set, and return the new count."""
    store(candidates.points, count, pack(points, bits))
    store(candidates.squares, count, pack(squares, bits))
    return count + int(count_bits(bits))


@inline
def _extremes(squares: Floats, count: int) -> tuple[float, float]:
    low = high = splat(squares[0])
    store(squares, count, low)
    for start in range(0, count, WIDTH):
        low, high = smaller(low, load(squares, start)), larger(high, load(squares, start))
    return least(low), -least(high * -1.0)


@step
def loose_bound(squares: Floats, count: int, k: int) -> float:
    """Return a value that at least k squares do not exceed, and seldom many more."""
    low, high = _extremes(squares, count)
    store(squares, count, splat(np.inf))
    for _ in range(10):
        middle, below = (low + high) / 2, 0
        for start in range(0, count, WIDTH):
            below += count_bits(load(squares, start) <= middle)
        low, high = (middle, high) if below < k else (low, middle)
        if k <= below <= k + k // 8:
            break
    return high


@inline
def drop_beyond(candidates: Candidates, count: int, bound: float) -> int:
    """Keep the candidates within the bound, and return their count."""
    store(candidates.squares, count, splat(np.inf))
    kept = 0
    for start in range(0, count, WIDTH):
        squares = load(candidates.squares, start)
        kept = append(candidates, kept, load(candidates.points, start), squares, squares <= bound)
    return kept


@inline
def measure(points: Stored, query: Floats, candidates: Candidates, count: int) -> None:
    """Write the exact squared distance of each candidate."""
    # Each sum must run in column order, so four run side by side to keep the adders busy.
    for start in range(0, count, 4):
        first, second = candidates.points[start], candidates.points[min(start + 1, count - 1)]
        third, fourth = (
            candidates.points[min(start + 2, count - 1)],
            candidates.points[min(start + 3, count - 1)],
        )
        to_first = to_second = to_third = to_fourth = 0.0
        for column in range(len(query)):
            to_first += _square(points[np.uint32(first), column] - query[column])
            to_second += _square(points[np.uint32(second), column] - query[column])
            to_third += _square(points[np.uint32(third), column] - query[column])
            to_fourth += _square(points[np.uint32(fourth), column] - query[column])
        candidates.squares[start], candidates.squares[start + 1] = to_first, to_second
        candidates.squares[start + 2], candidates.squares[start + 3] = to_third, to_fourth


@inline
def _square(value: float) -> float:
    return value * value


@step
def rank(points: Stored, candidates: Candidates, count: int, ranker: Ranker) -> None:
    """Write the candidates, in exact order, to `ranker.sorted`."""
    _rank_roughly(candidates.squares, count, ranker)
    result = ranker.sorted
    for index in range(count):
        place = np.uint32(ranker.ranks[index])
        result.points[place], result.squares[place] = (
            candidates.points[index],
            candidates.squares[index],
        )
    unsure = 0
    for index in range(count - 1):
        unsure += result.squares[index] >= result.squares[index + 1]
    if unsure:
        _insertion_sort(points, result, count)


@inline
def _rank_roughly(squares: Floats, count: int, ranker: Ranker) -> None:
    """Rank by counting smaller keys, which takes no branches. A key is a rounded square."""
    scale = (_LAST_KEY // count - 1) / max(_extremes(squares, count)[1], 1e-290)
    for start in range(0, count, WIDTH):
        rounded = convert(load(squares, start) * scale, ranker.keys)
        store(ranker.keys, start, rounded * count + lane_indices(start))
    for start in range(0, count, 3 * _KEYS):
        first, second = load(ranker.keys, start, _KEYS), load(ranker.keys, start + _KEYS, _KEYS)
        third = load(ranker.keys, start + 2 * _KEYS, _KEYS)
        to_first = to_second = to_third = repeat(np.int32(0), _KEYS)
        for index in range(count):
            to_first += exceeds(first, ranker.keys[index])
            to_second += exceeds(second, ranker.keys[index])
            to_third += exceeds(third, ranker.keys[index])
        for part, ranks in enumerate((to_first, to_second, to_third)):
            store(ranker.ranks, start + part * _KEYS, ranks)


@inline
def _insertion_sort(points: Stored, candidates: Candidates, count: int) -> None:
    for index in range(1, count):
        place = index
        while place > 0 and _is_nearer(points, candidates, place, place - 1):
            _swap(candidates, place, place - 1)
            place -= 1


@inline
def _is_nearer(points: Stored, candidates: Candidates, first: int, second: int) -> bool:
    mine, theirs = np.uint32(first), np.uint32(second)
    if candidates.squares[mine] != candidates.squares[theirs]:
        return bool(candidates.squares[mine] < candidates.squares[theirs])
    return precedes(points, candidates.points[mine], candidates.points[theirs])


@inline
def _swap(candidates: Candidates, first: int, second: int) -> None:
    one, other = np.uint32(first), np.uint32(second)
    candidates.points[one], candidates.points[other] = (
        candidates.points[other],
        candidates.points[one],
    )
    candidates.squares[one], candidates.squares[other] = (
        candidates.squares[other],
        candidates.squares[one],
    )


@inline
def precedes(points: Stored, first: int, second: int) -> bool:
    """Return whether the first point has the smaller coordinates, or else the smaller position."""
    for column in range(points.shape[1]):
        mine, theirs = points[np.uint32(first), column], points[np.uint32(second), column]
        if mine != theirs:
            return bool(mine < theirs)
    return first < second


@step
def keep_first(points: Stored, candidates: Candidates, count: int, k: int, ranker: Ranker) -> float:
    """Leave exactly the k first candidates, and return the last one's square."""
    worst, kept = 0, k  # ties are slow to sort, so first drop what loses to k candidates already
    for index in range(1, count):
        if index < k:
            worst = index if _is_nearer(points, candidates, worst, index) else worst
        elif _is_nearer(points, candidates, index, worst):
            _swap(candidates, kept, index)
            kept += 1
    rank(points, candidates, kept, ranker)
    for index in range(k):
        candidates.points[index] = ranker.sorted.points[index]
        candidates.squares[index] = ranker.sorted.squares[index]
    return float(candidates.squares[k - 1])


@inline
def report(ranked: Candidates, skipped: int, found: Found, query: int) -> None:
    """Write the first of the ranked candidates as a query's neighbours, but for `skipped`."""
    k = found.indices.shape[1]
    gap = 0 if skipped != NOBODY else k
    while gap < k and ranked.points[gap] != skipped:
        gap += 1
    row = np.uint32(query)
    for place in range(k):
        found.indices[row, place] = ranked.points[place + 1]
    for place in range(gap):
        found.indices[row, place] = ranked.points[place]
    found.squared_radius[row] = ranked.squares[k - 1 + (gap < k)]
    if len(found.squares):
        for place in range(k):
            found.squares[row, place] = ranked.squares[place + (place >= gap)]
