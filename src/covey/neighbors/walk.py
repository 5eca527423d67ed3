"""The depth-first walk over the leaves near a box, nearest child first."""

from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Labels
from covey.jit.decorators import inline
from covey.jit.lanes import (
    Lanes,
    count_bits,
    lane_indices,
    larger,
    least,
    load,
    lowest_bit,
    pack,
    repeat,
    store,
)
from covey.neighbors.candidates import NOBODY
from covey.neighbors.tree import FAN, Tree

UNBOUNDED = float(np.finfo(np.float64).max)  # finite, as missing points are infinitely far
DONE = -1


class Stack(NamedTuple):
    """The nodes still to visit, and the squared gap to each."""

    nodes: Labels
    gaps: Floats


def new_stack() -> Stack:
    size = FAN * 16  # more levels than 2**31 points have
    return Stack(np.empty(size, np.int32), np.empty(size))


@inline
def start_walk(stack: Stack) -> int:
    """Put the root on the stack, and return the stack's height."""
    stack.nodes[0], stack.gaps[0] = 0, 0.0
    return 1


@inline
def next_leaf(
    tree: Tree, low: Floats, high: Floats, bound: float, last: int, stack: Stack, height: int
) -> tuple[int, float, int]:
    """Return the next leaf within a squared gap, or DONE; its own gap; and the stack's height.

    If the bound is the square to the point `last`, leaves that could only lose a tie with it are
    passed over. From a far outlier, all points tie.
    """
    while height > 0:
        height -= 1
        node: Any = np.int64(stack.nodes[np.uint32(height)])
        gap = stack.gaps[np.uint32(height)]
        near = gap <= bound
        if gap == bound and last != NOBODY:
            near = not _comes_after(tree, node, last)
        while near and node < tree.first_leaf:
            gaps = child_gaps(tree, node, low, high)
            within = gaps <= bound
            near = within != 0
            if near:
                gap = least(gaps)
                nearest = lowest_bit(gaps <= gap)
                others = within ^ (1 << nearest)
                store(stack.gaps, height, pack(gaps, others))
                store(stack.nodes, height, pack(lane_indices(FAN * node + 1), others))
                height += count_bits(others)
                node = FAN * node + 1 + nearest
        if near:
            return int(node - tree.first_leaf), gap, height
    return DONE, 0.0, 0


@inline
def _comes_after(tree: Tree, node: int, point: int) -> bool:
    """Return whether all of a node's points have larger coordinates than this one."""
    parent, child = divmod(node - 1, FAN)
    for column in range(tree.points.shape[1]):
        low, value = tree.boxes[parent, column, 0, child], tree.points[point, column]
        if low != value:
            return bool(low > value)
    return False


@inline
def child_gaps(tree: Tree, node: int, low: Floats, high: Floats) -> Lanes:
    """Return the squared gaps from a box to a node's children.

    They are summed as distances are, so rounding never lifts one above a distance that it bounds.
    """
    total = repeat(0.0, FAN)
    for column in range(len(low)):
        offset = (node * len(low) + column) * 2 * FAN
        below = load(tree.boxes, offset, FAN) - high[column]
        above = repeat(low[column], FAN) - load(tree.boxes, offset + FAN, FAN)
        gap = larger(larger(below, above), 0.0)
        total += gap * gap
    return total
