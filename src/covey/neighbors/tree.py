"""A k-d tree in flat arrays.

Points are reordered so that leaf i holds the LEAF points from i * LEAF on. Three levels of binary
splits make one node with FAN children, whose boxes are tested in one vector. The children of node i
are the nodes FAN * i + 1 to FAN * i + FAN, so the tree needs no pointers.
"""

from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from covey.core.arrays import Floats, Indices, aligned_zeros, for_kernel
from covey.core.errors import CoveyError
from covey.core.metrics import BLOCK_VALUES
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import WIDTH, bits_of
from covey.jit.threads import parallel_map, spans

LEAF = 32
FAN = WIDTH
FEW_COLUMNS = 16  # beyond this, queries are always searched in packets
MOST_POINTS = 2**31 - 2 * LEAF

_SAMPLE = 32  # points that choose a node's splitting column
_SUBTREE = LEAF << 10  # points that one task orders all the way down
INDEX_BITS = (1 << 32) - 1

Number = TypeVar("Number", int, float)
Stored = NDArray[Any]
"""Points as a tree keeps them: C-contiguous float64, or float32 if that loses nothing."""


class Tree(NamedTuple):
    """Searches name a point by its position in `points`."""

    points: Stored
    order: Indices  # points[i] is the row order[i] of what the tree was built from
    boxes: Floats  # (node, column, low or high, child)
    leaves: Floats  # (leaf, column, point), so that distances vectorise; empty for many columns
    first_leaf: int  # the node number of leaf 0


def build_tree(points: NDArray[Any], rows: Indices | None = None) -> Tree:
    """Return the tree of one or more finite points, or of some rows of them, which it copies."""
    points = for_kernel(points, storage_type(points))
    order = spatial_order(points, rows)
    return tree_of_ordered(take_rows(points, order), order)


def storage_type(points: NDArray[Any]) -> type[np.floating[Any]]:
    """Return the type to keep points in. With few columns, neighbour lists outweigh them."""
    narrow = points.shape[1] > FEW_COLUMNS and np.can_cast(points.dtype, np.float32)
    return np.float32 if narrow else np.float64


def tree_of_ordered(points: Stored, order: Indices) -> Tree:
    """Return the tree of points that are in `spatial_order` already, without copying them."""
    columns, n_leaves = points.shape[1], -(-len(points) // LEAF)
    first_leaf = 1
    while (FAN - 1) * first_leaf + 1 < n_leaves:
        first_leaf = FAN * first_leaf + 1
    boxes = aligned_zeros(((first_leaf + n_leaves - 2) // FAN + 1, columns, 2, FAN), np.float64)
    boxes[:, :, 0], boxes[:, :, 1] = np.inf, -np.inf  # a missing child is infinitely far
    leaves = aligned_zeros((n_leaves if columns <= FEW_COLUMNS else 0, columns, LEAF), np.float64)
    tree = Tree(points, order, boxes, leaves, first_leaf)
    parallel_map(
        lambda span: _fill_leaves(tree, span.start, span.stop, np.empty((2, columns))),
        spans(n_leaves, max(BLOCK_VALUES // (LEAF * columns), FAN)),
    )
    _enclose_children(boxes)
    return tree


def take_rows(array: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """Return array[rows], on all threads."""
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)
    parallel_map(
        lambda span: array.take(rows[span], axis=0, out=taken[span], mode="clip"),
        spans(len(rows), max(BLOCK_VALUES * len(rows) // max(taken.size, 1), 1)),
    )
    return taken


def spatial_order(points: Stored, rows: Indices | None = None) -> Indices:
    """Return the order in which each aligned run of LEAF * 2**i points is one k-d cell."""
    check_size(points)
    keys = np.arange(len(points)) if rows is None else rows.astype(np.int64)
    size = LEAF
    while size < len(keys):
        size *= 2
    # A large cell is split twice along one column, as reading its scattered points is slow.
    while size > _SUBTREE:
        parallel_map(partial(_split, points, keys, size, size // 4, 2), spans(len(keys), size))
        size //= 4
    parallel_map(partial(_split, points, keys, size, LEAF, 1), spans(len(keys), size))
    return keys


def check_size(points: NDArray[Any]) -> None:
    """Refuse more points than 32-bit indices can name."""
    if len(points) > MOST_POINTS:
        raise CoveyError(f"One machine searches at most {MOST_POINTS:,} points. Use an engine.")


def _split(points: Stored, keys: Indices, size: int, least: int, cuts: int, span: slice) -> None:
    _split_cell(points, keys[span], size, least, cuts, np.empty((2, points.shape[1])))


@kernel
def _split_cell(
    points: Stored, keys: Indices, size: int, least: int, cuts: int, sums: Floats
) -> None:
    """Halve runs of `size` down to `least`, picking their columns anew after every few `cuts`."""
    level = 0
    while size > least:
        for start in range(0, len(keys), size):
            cell = keys[start : start + size]
            if level % cuts == 0:
                _write_keys(points, cell, sums)
            if len(cell) > size // 2:
                _select(cell, size // 2)
        size, level = size // 2, level + 1
    for position in range(len(keys)):
        keys[position] &= INDEX_BITS


@inline
def _select(keys: Indices, count: int) -> None:
    """Move the `count` smallest of distinct keys to the front (Hoare 1961), without branching."""
    while 0 < count < len(keys):
        edge = len(keys) // 6
        first, middle, last = keys[edge], keys[len(keys) // 2], keys[len(keys) - 1 - edge]
        pivot = middle_of_three(first, middle, last) if len(keys) > 2 else max(first, last)
        below = np.uint64(0)
        for place in range(len(keys)):
            key = keys[place]
            keys[place], keys[below] = keys[below], key
            below += np.uint64(key < pivot)
        done: Any = np.int64(below)
        keys, count = (keys[done:], count - done) if done < count else (keys[:done], count)


@inline
def _write_keys(points: Stored, cell: Indices, sums: Floats) -> None:
    """Put a sortable coordinate above each index, so that plain integers can be partitioned.

    It is of the column in which the points vary most, and measured from a typical one, so that its
    32 bits are spent near the split.
    """
    column = _widest_column(points, cell, sums)
    typical = middle_of_three(
        points[np.uint32(cell[0]), column],
        points[np.uint32(cell[len(cell) // 2]), column],
        points[np.uint32(cell[len(cell) - 1]), column],
    )
    for position in range(len(cell)):
        index = np.uint32(cell[position])
        bits = bits_of(points[index, column] - typical)
        sortable = bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)
        cell[position] = (sortable & ~INDEX_BITS) | index


@inline
def middle_of_three(first: Number, second: Number, third: Number) -> Number:
    return max(min(first, second), min(max(first, second), third))


@inline
def _widest_column(points: Stored, cell: Indices, sums: Floats) -> int:
    count = min(len(cell), _SAMPLE)
    stride, origin = len(cell) // count, np.uint32(cell[0])
    for column in range(points.shape[1]):
        sums[0, column] = sums[1, column] = 0.0
    for sample in range(count):
        index = np.uint32(cell[sample * stride])
        for column in range(points.shape[1]):
            offset = np.float64(points[index, column]) - points[origin, column]
            sums[0, column] += offset
            sums[1, column] += offset * offset
    widest, most = 0, -1.0
    for column in range(points.shape[1]):
        spread = sums[1, column] - sums[0, column] * sums[0, column] / count
        if spread > most:
            widest, most = column, spread
    return widest


@inline
def enclose(points: Stored, box: Floats) -> None:
    """Write the lowest and the highest value of each column into the two rows of `box`."""
    for column in range(points.shape[1]):
        box[0, column], box[1, column] = np.inf, -np.inf
    for point in range(len(points)):
        for column in range(points.shape[1]):
            box[0, column] = min(box[0, column], points[point, column])
            box[1, column] = max(box[1, column], points[point, column])


@kernel
def _fill_leaves(tree: Tree, start: int, stop: int, box: Floats) -> None:
    for leaf in range(start, stop):
        points = tree.points[leaf * LEAF : (leaf + 1) * LEAF]
        enclose(points, box)
        parent, child = divmod(tree.first_leaf + leaf - 1, FAN)
        for column in range(points.shape[1]):
            tree.boxes[parent, column, 0, child] = box[0, column]
            tree.boxes[parent, column, 1, child] = box[1, column]
            if len(tree.leaves):
                for lane in range(LEAF):
                    value = points[lane, column] if lane < len(points) else np.inf
                    tree.leaves[leaf, column, lane] = value


@kernel
def _enclose_children(boxes: Floats) -> None:
    for node in range(len(boxes) - 1, 0, -1):
        parent, child = divmod(node - 1, FAN)
        for column in range(boxes.shape[1]):
            low, high = np.inf, -np.inf
            for lane in range(FAN):
                low = min(low, boxes[node, column, 0, lane])
                high = max(high, boxes[node, column, 1, lane])
            boxes[parent, column, 0, child], boxes[parent, column, 1, child] = low, high
