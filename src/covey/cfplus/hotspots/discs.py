"""Greedy maximum coverage by discs (Nemhauser et al. 1978), evaluated lazily (Minoux 1978).

A cluster's radius is measured from the mean of its rows, so a disc must move to that mean until it
rests (mean shift: Fukunaga and Hostetler 1975). Left free, it can drift to a far emptier place. So
a hotspot is what lies in two discs: a fence, which stays where the rows are many, and a disc that
rests on the mean of the rows in both. It holds only the cells that no earlier hotspot took.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Points
from covey.core.labels import NOISE
from covey.jit.decorators import inline, kernel, step
from covey.jit.threads import parallel_map, spans
from covey.neighbors.tree import FAN, LEAF, Tree

OPTIMISM = 1.1  # a seed moves once its disc, grown by this factor, would be the fullest
FENCE, CENTER = 0, 1  # a hotspot is a pair of points
_MOST_MOVES = 256
_AT_REST = 1e-6  # of the radius
_WORK = 1 << 24  # cells that one call of a kernel looks at: tens of milliseconds
_WEIGHED = 4096  # seeds in one task
_STACK = 32 * FAN


class Ground(NamedTuple):
    """The cells, in the order of their tree."""

    tree: Tree  # of their middles
    weights: Floats  # set to 0 once a disc has taken the cell
    offsets: Points
    radius: float
    sphere: float  # the radius of the sphere that means are moved out to, or 0
    n_curved: int  # the leading dimensions, which lie on that sphere


class _Seeds(NamedTuple):
    starts: Points
    pairs: Floats  # where each one came to rest
    promise: Floats  # what its disc held there, or what it may come to hold
    moved_at: Indices  # how many discs had been taken when it moved, or -1
    heap: Indices  # by falling promise, and then by number


class _Scratch(NamedTuple):
    stack: Indices
    members: Indices
    held: Indices  # 1 for each member that lies in the moving disc
    due: Floats  # how far that disc can travel before the member may cross its rim
    pair: Points
    sums: Floats  # of the held members' weighted offsets from the fence
    mean: Floats


def fullest_discs(
    ground: Ground, starts: Points, least: float, most: int | None
) -> tuple[Floats, Floats]:
    """Return the pairs of hotspots in the order taken, and the weight that each one took.

    It goes on until no disc can hold `least`, or be among the `most` fullest.
    """
    count, dimensions = starts.shape
    size, scratch, promise = len(ground.weights), _scratch(ground), np.empty(count)
    parallel_map(
        lambda span: _weigh(ground, starts[span], _scratch(ground), promise[span]),
        spans(count, _WEIGHED),
    )
    heap = np.argsort(-promise, kind="stable")
    seeds = _Seeds(starts, np.empty((count, 2, dimensions)), promise, np.full(count, -1), heap)
    pairs, sizes, taken = np.empty((size, 2, dimensions)), np.empty(size), 0
    while promise[seeds.heap[0]] >= least:
        stop = size if most is None else max(most, taken + taken // 4 + 1)
        taken = _take(ground, seeds, scratch, least, taken, stop, pairs, sizes)
        if most is not None and taken >= most:
            least = max(least, np.sort(sizes[:taken])[-most] / OPTIMISM)
        if taken == size:
            break
    return pairs[:taken].copy(), sizes[:taken].copy()


def first_discs(centers: Tree, fences: Points, points: Points, radius: float) -> Labels:
    """Return the first hotspot that holds each point, or NOISE."""
    discs, members = np.empty(len(points), np.int32), np.empty(len(centers.points), int)
    _first_discs(centers, fences, points, radius, np.empty(_STACK, int), members, discs)
    return discs


def _scratch(ground: Ground) -> _Scratch:
    size, dimensions = ground.offsets.shape
    lists = np.empty(_STACK, int), np.empty(size, int), np.empty(size, int), np.empty(size)
    return _Scratch(*lists, np.empty((2, dimensions)), np.empty(dimensions), np.empty(dimensions))


@kernel
def _weigh(ground: Ground, starts: Points, scratch: _Scratch, promise: Floats) -> None:
    for seed in range(len(starts)):
        count = _free_cells(ground, starts[seed], scratch)
        promise[seed] = OPTIMISM * _weight(ground, scratch.members[:count])


@kernel
def _first_discs(
    centers: Tree,
    fences: Points,
    points: Points,
    radius: float,
    stack: Indices,
    members: Indices,
    discs: Labels,
) -> None:
    for row in range(len(points)):
        first = NOISE
        for rank in range(_within(centers, points[row], radius, stack, members)):
            disc = centers.order[members[rank]]
            if _square(points[row], fences[disc]) <= radius * radius:
                first = disc if first == NOISE else min(first, disc)
        discs[row] = first


@kernel
def _take(
    ground: Ground,
    seeds: _Seeds,
    scratch: _Scratch,
    least: float,
    taken: int,
    stop: int,
    pairs: Floats,
    sizes: Floats,
) -> int:
    work = 0
    while work < _WORK and taken < stop and seeds.promise[seeds.heap[0]] >= least:
        seed = seeds.heap[0]
        is_fullest = seeds.moved_at[seed] == taken
        pair = seeds.pairs[seed]
        count = _free_cells(ground, pair[FENCE] if is_fullest else seeds.starts[seed], scratch)
        weight, work = _weight(ground, scratch.members[:count]), work + count + LEAF
        if is_fullest:
            for cell in scratch.members[:count]:
                if _square(ground.tree.points[cell], pair[CENTER]) <= ground.radius * ground.radius:
                    ground.weights[cell] = 0
            _copy_pair(pair, pairs[taken])
            sizes[taken] = seeds.promise[seed]
            taken += 1
        elif OPTIMISM * weight < seeds.promise[seed]:
            seeds.promise[seed] = OPTIMISM * weight
        else:
            seeds.promise[seed], looked = _move(ground, seeds.starts[seed], scratch, pair)
            seeds.moved_at[seed], work = taken, work + looked
        _sink(seeds.heap, seeds.promise)
    return taken


@step
def _move(ground: Ground, start: Floats, scratch: _Scratch, best: Floats) -> tuple[float, int]:
    """Move a fence to its hotspot's mean while that gains weight, and put the pair in `best`.

    Returns the hotspot's weight, and how many cells were looked at.
    """
    pair, most, work = scratch.pair, 0.0, 0
    _copy(start, pair[CENTER])
    while True:
        _copy(pair[CENTER], pair[FENCE])
        weight, looked = _settle(ground, scratch)
        work += looked
        if weight <= most:
            return most, work
        most = weight
        _copy_pair(pair, best)


@step
def _settle(ground: Ground, scratch: _Scratch) -> tuple[float, int]:
    """Shift a disc to the mean of the cells that both hold.

    A cell is looked at again only once the disc has travelled as far as the cell was from its rim.
    """
    fence, center, sums = scratch.pair[FENCE], scratch.pair[CENTER], scratch.sums
    count, rest = _free_cells(ground, fence, scratch), _AT_REST * ground.radius
    for rank in range(count):
        scratch.due[rank], scratch.held[rank] = 0, 0
    for column in range(len(sums)):
        sums[column] = 0
    weight = travelled = 0.0
    for move in range(1, _MOST_MOVES):
        weight += _cross_rim(ground, scratch, count, travelled)
        if weight <= 0:
            return 0.0, move * count
        _mean(ground, fence, sums, weight, scratch.mean)
        shift = np.sqrt(_square(center, scratch.mean))
        if shift <= rest:
            return weight, move * count
        travelled += shift
        _copy(scratch.mean, center)
    return 0.0, _MOST_MOVES * count


@step
def _cross_rim(ground: Ground, scratch: _Scratch, count: int, travelled: float) -> float:
    """Add to `sums` the members that entered the disc, less those that left. Return the gain."""
    fence, center, radius, gain = scratch.pair[FENCE], scratch.pair[CENTER], ground.radius, 0.0
    for rank in range(count):
        if scratch.due[rank] > travelled:
            continue
        cell = scratch.members[rank]
        square = _square(ground.tree.points[cell], center)
        scratch.due[rank] = travelled + abs(np.sqrt(square) - radius) - _AT_REST * radius
        change = int(square <= radius * radius) - scratch.held[rank]
        if change:
            scratch.held[rank] += change
            gain += change * ground.weights[cell]
            for column in range(len(fence)):
                offset = ground.tree.points[cell, column] - fence[column]
                moment = ground.weights[cell] * offset + ground.offsets[cell, column]
                scratch.sums[column] += change * moment
    return gain


@step
def _free_cells(ground: Ground, center: Floats, scratch: _Scratch) -> int:
    """Put in `members` the cells of a disc that are not taken, and return their number."""
    members, count = scratch.members, 0
    for rank in range(_within(ground.tree, center, ground.radius, scratch.stack, members)):
        members[count] = members[rank]
        count += ground.weights[members[rank]] > 0
    return count


def usable_radius(radius: float, side: float, dimensions: int) -> float:
    """Return the radius of discs of cells whose rows are within `radius` of their mean.

    A row is up to half a diagonal from the middle of its cell. The mean can be as far off again,
    as saved cells know only their middles.
    """
    return float(radius * (1 - 2 * _AT_REST) - side * np.sqrt(dimensions))


@inline
def _weight(ground: Ground, members: Indices) -> float:
    weight = 0.0
    for cell in members:
        weight += ground.weights[cell]
    return weight


@step
def _mean(ground: Ground, origin: Floats, sums: Floats, weight: float, mean: Floats) -> None:
    length = 0.0
    for column in range(len(mean)):
        mean[column] = origin[column] + sums[column] / weight
        length += mean[column] ** 2 if column < ground.n_curved else 0.0
    for column in range(ground.n_curved if length > 0 else 0):
        mean[column] *= ground.sphere / np.sqrt(length)


@step
def _within(tree: Tree, center: Floats, radius: float, stack: Indices, members: Indices) -> int:
    """Put in `members` the positions of the tree's points in a disc, and return their number."""
    count, depth, limit = 0, 1, radius * radius
    stack[0] = 0
    while depth:
        depth -= 1
        node = stack[depth]
        if node >= tree.first_leaf:
            first = (node - tree.first_leaf) * LEAF
            for position in range(first, min(first + LEAF, len(tree.points))):
                if _square(tree.points[position], center) <= limit:
                    members[count] = position
                    count += 1
            continue
        for child in range(FAN):
            gap = 0.0
            for column in range(len(center)):
                low, high = tree.boxes[node, column, 0, child], tree.boxes[node, column, 1, child]
                gap += max(low - center[column], center[column] - high, 0.0) ** 2
            if gap <= limit:
                stack[depth] = FAN * node + 1 + child
                depth += 1
    return count


@inline
def _sink(heap: Indices, promise: Floats) -> None:
    """Move the top of the heap down to its place."""
    seed, place = heap[0], 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and _is_before(promise, heap[child + 1], heap[child]):
            child += 1
        if _is_before(promise, seed, heap[child]):
            break
        heap[place], place = heap[child], child
    heap[place] = seed


@inline
def _is_before(promise: Floats, first: int, second: int) -> bool:
    is_tie = promise[first] == promise[second]
    return bool(first < second if is_tie else promise[first] > promise[second])


@inline
def _square(first: Floats, second: Floats) -> float:
    square = 0.0
    for column in range(len(first)):
        square += (first[column] - second[column]) ** 2
    return square


@inline
def _copy(source: Floats, target: Floats) -> None:
    for column in range(len(source)):
        target[column] = source[column]


@inline
def _copy_pair(source: Points, target: Points) -> None:
    _copy(source[FENCE], target[FENCE])
    _copy(source[CENTER], target[CENTER])
