"""Exact search in many columns: matrix products as a filter, then exact ranking.

A packet of nearby queries walks the tree together. Its distances to each leaf that it reaches are
estimated, and only the points that the estimates cannot rule out are measured exactly.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Mask, Points
from covey.jit.decorators import inline, kernel, step
from covey.jit.lanes import load, lowest_bit, smaller, store
from covey.neighbors.candidates import (
    NOBODY,
    Candidates,
    Found,
    Ranker,
    drop_beyond,
    is_crowded,
    keep_first,
    loose_bound,
    measure,
    new_candidates,
    new_ranker,
    report,
    room_for,
)
from covey.neighbors.estimates import (
    BLOCK,
    Estimator,
    Singles,
    as_estimate,
    estimate,
    largest_estimate,
    largest_square,
    new_estimator,
    set_queries,
)
from covey.neighbors.tree import FAN, LEAF, Stored, Tree, enclose
from covey.neighbors.walk import DONE, UNBOUNDED, Stack, new_stack, next_leaf, start_walk

_WILD = 1e6  # a value this many leaf widths from the rest is a stray, such as -9e30 for "missing"


class _Batch(NamedTuple):
    """The state of the queries that walk together."""

    estimator: Estimator
    box: Floats  # (low or high, column)
    bounds: Floats  # the largest exact square that a neighbour can have
    lasts: Indices  # the k-th candidate, if the bound is its exact square, or else NOBODY
    cutoffs: Singles  # the largest estimate that a neighbour can have
    counts: Indices
    stretches: Candidates  # a stretch for each query, holding estimates
    nearest: Singles  # scratch space for one block


def search_in_packets(
    width: int, tree: Tree, k: int, queries: Points, skipped: Labels, found: Found
) -> int:
    """Fill `found` from each query's k nearest points but `skipped`. Count the leaves reached.

    A packet has `width` queries, which is a multiple of BLOCK.
    """
    typical = _typical_leaf_width(tree)
    scratch = (
        _new_packet(width, k, queries.shape[1], typical),
        new_ranker(room_for(k)),
        new_stack(),
    )
    wild = _wild_queries(queries, typical)
    if not wild.any():
        return _search(tree, queries, skipped, k, width, found, *scratch)
    # A wild query goes alone, as it would lead its whole packet to every leaf.
    leaves = 0
    for some, together in (~wild, width), (wild, 1):
        part = found.blank(int(some.sum()))
        leaves += _search(tree, queries[some], skipped[some], k, together, part, *scratch)
        found.put(some, part)
    return leaves


def _new_packet(width: int, k: int, columns: int, typical: float) -> _Batch:
    return _Batch(
        new_estimator(width, columns, typical),
        box=np.empty((2, columns)),
        bounds=np.empty(width),
        lasts=np.empty(width, np.int64),
        cutoffs=np.empty(width, np.float32),
        counts=np.empty(width, np.int64),
        stretches=new_candidates(width * room_for(k)),
        nearest=np.empty(BLOCK, np.float32),
    )


def _typical_leaf_width(tree: Tree) -> float:
    """Return a leaf's longest side, leaving out the sides that a wild value has stretched."""
    bottom = tree.boxes[(tree.first_leaf - 1) // FAN :]
    sample = bottom[:: len(bottom) // 3 + 1]
    sides = sample[:, :, 1] - sample[:, :, 0]
    return _usual(sides.max(axis=1, where=sides < _WILD * _usual(sides), initial=0))


def _usual(lengths: Floats) -> float:
    lengths = np.sort(lengths[lengths > 1e-150])
    return float(lengths[len(lengths) // 2]) if len(lengths) else 1.0


def _wild_queries(queries: Points, typical: float) -> Mask:
    """Return which queries lie very far from both the one before and the one after."""
    far = np.ones(len(queries) + 1, np.bool_)
    if np.ptp(queries) < _WILD * typical:
        return ~far[1:]
    far[1:-1] = np.abs(np.diff(queries, axis=0)).max(axis=1) > _WILD * typical
    return far[:-1] & far[1:]


@kernel
def _search(
    tree: Tree,
    queries: Points,
    skipped: Labels,
    k: int,
    together: int,
    found: Found,
    packet: _Batch,
    ranker: Ranker,
    stack: Stack,
) -> int:
    leaves = 0
    for start in range(0, len(queries), together):
        members = queries[start : start + together]
        _begin(packet, members)
        leaves += len(members) * _walk(tree, members, k, packet, ranker, stack)
        for query in range(len(members)):
            _thin(tree.points, members, query, k, True, packet, ranker)
            report(_pool_of(packet, query), skipped[start + query], found, start + query)
    return leaves


@inline
def _begin(packet: _Batch, members: Points) -> None:
    enclose(members, packet.box)
    set_queries(packet.estimator, members)
    for query in range(len(packet.counts)):
        packet.cutoffs[query] = np.inf if query < len(members) else -np.inf
        packet.bounds[query], packet.lasts[query], packet.counts[query] = UNBOUNDED, NOBODY, 0


@inline
def _walk(tree: Tree, members: Points, k: int, packet: _Batch, ranker: Ranker, stack: Stack) -> int:
    """Visit every leaf that may hold a neighbour, and count them.

    A first round takes the leaves beside the packet, wherever they are in the tree, so that every
    query has a tight bound before the second takes the rest.
    """
    low, high, leaves = packet.box[0], packet.box[1], 0
    bound, covered, limit = UNBOUNDED, -1.0, 1 / packet.estimator.scale**2
    height = start_walk(stack)
    while covered < bound:
        last = packet.lasts[0] if len(members) == 1 and bound <= limit else NOBODY
        leaf, gap, height = next_leaf(tree, low, high, min(bound, limit), last, stack, height)
        if leaf == DONE:
            covered, limit, height = limit, UNBOUNDED, start_walk(stack)
        elif gap > covered:
            leaves += 1
            if _visit(tree.points, leaf, members, k, packet, ranker):
                bound = 0.0
                for query in range(len(members)):
                    bound = max(bound, packet.bounds[query])
    return leaves


@inline
def _visit(
    points: Stored, leaf: int, members: Points, k: int, packet: _Batch, ranker: Ranker
) -> bool:
    """Offer a leaf's points to the queries. Return whether a bound may have shrunk."""
    residents, n_blocks = points[leaf * LEAF : (leaf + 1) * LEAF], -(-len(members) // BLOCK)
    estimate(packet.estimator, residents, n_blocks)
    shrunk = False
    for block in range(n_blocks):
        if k == 1:
            shrunk |= _bound_by_nearest(packet, block, len(residents))
        lanes = _admit(packet, block, leaf * LEAF, len(residents), k)
        while lanes:
            _thin(points, members, block * BLOCK + lowest_bit(lanes), k, False, packet, ranker)
            lanes &= lanes - 1
            shrunk = True
    return shrunk


@inline
def _admit(packet: _Batch, block: int, first_point: int, n_points: int, k: int) -> int:
    """Add a leaf's points to the stretches that they may belong in. Return the crowded lanes."""
    estimates, size = packet.estimator.estimates, len(packet.stretches.points) // len(packet.counts)
    cutoffs, crowded = load(packet.cutoffs, block * BLOCK, BLOCK), 0
    for point in range(0, n_points, 2):  # two at a time, to mispredict half as often
        offset = (block * LEAF + point) * BLOCK
        pairs = load(estimates, offset, BLOCK) <= cutoffs
        if point + 1 < n_points:
            pairs |= (load(estimates, offset + BLOCK, BLOCK) <= cutoffs) << BLOCK
        while pairs:
            bit = lowest_bit(pairs)
            pairs &= pairs - 1
            row, lane = point + bit // BLOCK, bit % BLOCK
            query = np.uint32(block * BLOCK + lane)
            count = packet.counts[query]
            place = np.uint64(query * size + count)
            packet.stretches.points[place] = first_point + row
            packet.stretches.squares[place] = estimates[block, row, lane]
            packet.counts[query] = count + 1
            crowded |= is_crowded(count + 1, k) << lane
    return crowded


@inline
def _bound_by_nearest(packet: _Batch, block: int, n_points: int) -> bool:
    """Bound each query by its nearest point in the leaf, which is all that it needs."""
    estimates, offset = packet.estimator.estimates, block * LEAF * BLOCK
    nearest = load(estimates, offset, BLOCK)
    for point in range(1, n_points):
        nearest = smaller(nearest, load(estimates, offset + point * BLOCK, BLOCK))
    store(packet.nearest, 0, nearest)
    improved = lanes = nearest <= load(packet.cutoffs, block * BLOCK, BLOCK)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        query = block * BLOCK + lane
        _narrow(packet, query, largest_square(packet.estimator, query, packet.nearest[lane]))
    return bool(improved)


@inline
def _narrow(packet: _Batch, query: int, bound: float) -> None:
    if bound < packet.bounds[query]:
        packet.bounds[query], packet.lasts[query] = bound, NOBODY
        packet.cutoffs[query] = largest_estimate(packet.estimator, query, bound)


@inline
def _pool_of(packet: _Batch, query: int) -> Candidates:
    start = query * (len(packet.stretches.points) // len(packet.counts))
    return Candidates(packet.stretches.points[start:], packet.stretches.squares[start:])


@step
def _thin(
    points: Stored, members: Points, query: int, k: int, last: bool, packet: _Batch, ranker: Ranker
) -> None:
    """Drop the candidates that are surely too far. The last time, leave the exact answer."""
    candidates, count = _pool_of(packet, query), packet.counts[query]
    enough = loose_bound(candidates.squares, count, k)
    _narrow(packet, query, largest_square(packet.estimator, query, enough))
    count = drop_beyond(candidates, count, min(packet.cutoffs[query], UNBOUNDED))
    if last or is_crowded(count, k):  # the estimates cannot tell these points apart
        measure(points, members[query], candidates, count)
        _narrow(packet, query, keep_first(points, candidates, count, k, ranker))
        packet.lasts[query], count = candidates.points[k - 1], k
        for index in range(0 if last else k):
            candidates.squares[index] = as_estimate(packet.estimator, candidates.squares[index])
    packet.counts[query] = count
