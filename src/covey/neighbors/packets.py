"""Exact search in many columns: matrix products as a filter, then exact ranking.

A packet of nearby queries walks the tree together. For each leaf it reaches, a float32 matrix
product estimates all the squared distances as |x|² + |y|² - 2x·y, where x and y are the query and
the point, measured from the middle of the packet. An estimate of D is off by at most
error * (|x|² + |y|²), which is at most error * (3|x|² + 2D). Only the points that this cannot rule
out are measured exactly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, Labels, Points
from covey.core.kernel import inline, kernel, step
from covey.core.lanes import (
    larger,
    load,
    lowest_bit,
    multiply_add,
    repeat,
    smaller,
    store,
    total,
)
from covey.neighbors.pool import (
    Found,
    Pool,
    Ranker,
    drop_beyond,
    is_crowded,
    keep_first,
    loose_bound,
    measure,
    new_pool,
    new_ranker,
    pool_size,
    report,
)
from covey.neighbors.tree import FAN, LEAF, Stored, Tree, enclose, middle_of_three
from covey.neighbors.walk import DONE, UNBOUNDED, Stack, new_stack, next_leaf, start_walk

PACKET = 32

_CLAMP = 1e15  # scaled coordinates are cut off here, so that their squares fit float32
_TRUSTED = 1e20  # larger estimates may come from cut-off coordinates
_UNDERFLOW = 1e-30  # more than float32 can lose near zero
_SUMS = 16  # lanes of a sum along one row

Singles = NDArray[np.float32]


class _Packet(NamedTuple):
    """The state of up to PACKET queries, each in one lane."""

    scale: float  # brings the distances between neighbours near to 1
    error: float
    box: Floats  # (low or high, column)
    middle: Floats
    queries: Singles  # (column, lane): -2x
    norms: Singles  # |x|²
    cutoffs: Singles  # the largest estimate that a neighbour can have
    bounds: Floats  # the largest exact square that a neighbour can have
    counts: Indices
    pools: Pool  # one stretch for each lane, holding estimates
    leaf: Singles  # (point, column): y, padded with zeros
    estimates: Singles  # (point, lane)


def search_packets(tree: Tree, queries: Points, skipped: Labels, k: int, found: Found) -> None:
    """Fill `found` from the k nearest points of each query, less its `skipped` point."""
    columns, size = queries.shape[1], pool_size(k)
    packet = _Packet(
        scale=_scale(tree),
        error=(columns + 16) * 2.0**-23,
        box=np.empty((2, columns)),
        middle=np.empty(columns),
        queries=_aligned(columns, PACKET),
        norms=np.zeros(PACKET, np.float32),
        cutoffs=np.empty(PACKET, np.float32),
        bounds=np.empty(PACKET),
        counts=np.empty(PACKET, np.int64),
        pools=new_pool(PACKET * size),
        leaf=_aligned(LEAF, -(-columns // _SUMS) * _SUMS),
        estimates=_aligned(LEAF, PACKET),
    )
    _search(tree, queries, skipped, k, found, packet, new_ranker(size), new_stack())


def _scale(tree: Tree) -> float:
    """Return the reciprocal of the width of a typical leaf."""
    bottom = tree.boxes[(tree.first_leaf - 1) // FAN :]
    sample = bottom[:: len(bottom) // 3 + 1]
    widths = (sample[:, :, 1] - sample[:, :, 0]).max(axis=1).ravel()
    widths = np.sort(widths[widths > 1e-100])
    return 1 / float(widths[len(widths) // 2]) if len(widths) else 1.0


def _aligned(rows: int, columns: int) -> Singles:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(rows * columns + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + rows * columns].reshape(rows, columns)


@kernel
def _search(
    tree: Tree,
    queries: Points,
    skipped: Labels,
    k: int,
    found: Found,
    packet: _Packet,
    ranker: Ranker,
    stack: Stack,
) -> None:
    for start in range(0, len(queries), PACKET):
        members = queries[start : start + PACKET]
        _begin(packet, members)
        bound, height = UNBOUNDED, start_walk(stack)
        while True:
            leaf, height = next_leaf(tree, packet.box[0], packet.box[1], bound, stack, height)
            if leaf == DONE:
                break
            points = tree.points[leaf * LEAF : (leaf + 1) * LEAF]
            _estimate(packet, points)
            crowded = _admit(packet, leaf * LEAF, len(points), k)
            if crowded:
                bound = _thin_lanes(tree.points, members, packet, crowded, k, False, ranker)
        _thin_lanes(tree.points, members, packet, (1 << len(members)) - 1, k, True, ranker)
        for lane in range(len(members)):
            report(_pool_of(packet, lane), skipped[start + lane], found, start + lane)


@inline
def _pool_of(packet: _Packet, lane: int) -> Pool:
    start = lane * (len(packet.pools.points) // PACKET)
    return Pool(packet.pools.points[start:], packet.pools.squares[start:])


@inline
def _scaled(packet: _Packet, value: float, column: int) -> np.float32:
    return np.float32(min(max((value - packet.middle[column]) * packet.scale, -_CLAMP), _CLAMP))


@inline
def _begin(packet: _Packet, members: Points) -> None:
    enclose(members, packet.box)
    first, center, last = members[0], members[len(members) // 2], members[len(members) - 1]
    for column in range(members.shape[1]):
        packet.middle[column] = middle_of_three(first[column], center[column], last[column])
    norms = repeat(np.float32(0), PACKET)
    for column in range(members.shape[1]):
        for lane in range(len(members)):
            packet.queries[column, lane] = _scaled(packet, members[lane, column], column)
        values = load(packet.queries, column * PACKET, PACKET)
        norms = multiply_add(values, values, norms)
        store(packet.queries, column * PACKET, values * -2.0)
    store(packet.norms, 0, norms)
    for lane in range(PACKET):
        used = lane < len(members)
        packet.cutoffs[lane] = np.inf if used else -np.inf
        packet.bounds[lane] = UNBOUNDED if used else 0.0
        packet.counts[lane] = 0


@inline
def _estimate(packet: _Packet, points: Stored) -> None:
    """Estimate the squared distance from each query to each point of a leaf."""
    columns, leaf, estimates = points.shape[1], packet.leaf, packet.estimates
    for point in range(len(points)):
        for column in range(columns):
            leaf[point, column] = _scaled(packet, points[point, column], column)
    for point in range(len(points)):
        sums = repeat(np.float32(0), _SUMS)
        for start in range(point * leaf.shape[1], (point + 1) * leaf.shape[1], _SUMS):
            sums = multiply_add(load(leaf, start, _SUMS), load(leaf, start, _SUMS), sums)
        store(estimates, point * PACKET, load(packet.norms, 0, PACKET) + total(sums))
    for point in range(0, len(points), 4):  # four rows of sums stay in registers
        first = second = third = fourth = repeat(np.float32(0), PACKET)
        for column in range(columns):
            queries = load(packet.queries, column * PACKET, PACKET)
            first = multiply_add(queries, leaf[np.uint32(point), column], first)
            second = multiply_add(queries, leaf[np.uint32(point + 1), column], second)
            third = multiply_add(queries, leaf[np.uint32(point + 2), column], third)
            fourth = multiply_add(queries, leaf[np.uint32(point + 3), column], fourth)
        for row, products in enumerate((first, second, third, fourth)):
            offset = (point + row) * PACKET
            store(estimates, offset, larger(load(estimates, offset, PACKET) + products, 0.0))


@inline
def _admit(packet: _Packet, first_point: int, n_points: int, k: int) -> int:
    """Add the leaf's points to the pools that they may belong in. Return the lanes to thin out."""
    if k == 1:
        _bound_by_nearest(packet, n_points)
    size, crowded = len(packet.pools.points) // PACKET, 0
    cutoffs = load(packet.cutoffs, 0, PACKET)
    for point in range(n_points):
        lanes = load(packet.estimates, point * PACKET, PACKET) <= cutoffs
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            count = packet.counts[lane]
            place = np.uint64(lane * size + count)
            packet.pools.points[place] = first_point + point
            packet.pools.squares[place] = packet.estimates[point, lane]
            packet.counts[lane] = count + 1
            crowded |= (k == 1 or is_crowded(count + 1, k)) << lane
    return crowded


@inline
def _bound_by_nearest(packet: _Packet, n_points: int) -> None:
    nearest = load(packet.estimates, 0, PACKET)
    for point in range(1, n_points):
        nearest = smaller(nearest, load(packet.estimates, point * PACKET, PACKET))
    lanes = nearest <= load(packet.cutoffs, 0, PACKET)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        estimate = np.inf
        for point in range(n_points):
            estimate = min(estimate, packet.estimates[point, lane])
        _narrow(packet, lane, _most_for(packet, lane, estimate))


@inline
def _most_for(packet: _Packet, lane: int, estimate: float) -> float:
    """Return the largest exact square that a point with this estimate can have."""
    most = (estimate + 3 * packet.error * packet.norms[lane] + _UNDERFLOW) * (1 + 4 * packet.error)
    return most / packet.scale / packet.scale + 1e-300 if most < _TRUSTED else UNBOUNDED


@inline
def _narrow(packet: _Packet, lane: int, bound: float) -> None:
    """Take note that no neighbour's exact square exceeds `bound`."""
    if bound < packet.bounds[lane]:
        packet.bounds[lane] = bound
        scaled = (bound + 1e-300) * packet.scale * packet.scale * (1 + 4 * packet.error)
        packet.cutoffs[lane] = scaled + 3 * packet.error * packet.norms[lane] + _UNDERFLOW


@step
def _thin_lanes(
    points: Stored, members: Points, packet: _Packet, lanes: int, k: int, last: bool, ranker: Ranker
) -> float:
    """Thin out these lanes' pools, at last to the exact answer. Return the packet's new bound."""
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        pool, count = _pool_of(packet, lane), packet.counts[lane]
        if k > 1:
            _narrow(packet, lane, _most_for(packet, lane, loose_bound(pool.squares, count, k)))
        count = drop_beyond(pool, count, min(packet.cutoffs[lane], UNBOUNDED))
        if last or is_crowded(count, k):  # the estimates cannot tell these points apart
            measure(points, members[lane], pool, count)
            _narrow(packet, lane, keep_first(points, pool, count, k, ranker))
            count = k
            for index in range(0 if last else k):
                pool.squares[index] = min(pool.squares[index] * packet.scale**2, _CLAMP**2)
        packet.counts[lane] = count
    bound = 0.0
    for lane in range(PACKET):
        bound = max(bound, packet.bounds[lane])
    return bound
