"""Finding identical points, by sorting their hashes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from covey.core.arrays import Indices, Labels, Points, Rows, for_kernel
from covey.core.errors import CoveyError
from covey.core.metrics import BLOCK_VALUES, dimensions, embed, map_blocks
from covey.core.params import Metric
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.hashes import sorted_by_hash, write_hashes
from covey.neighbors.tree import (
    FEW_COLUMNS,
    INDEX_BITS,
    Stored,
    Tree,
    check_size,
    spatial_order,
    storage_type,
    take_rows,
    tree_of_ordered,
)


class Distinct(NamedTuple):
    """The distinct points of some rows. The tree's `order` is the first row at each."""

    tree: Tree
    copies: NDArray[Any]  # how many rows each point stands for
    point_of_row: Labels


def distinct_points(rows: Rows, metric: Metric = "euclidean", rough: bool = False) -> Distinct:
    """Embed the rows, make identical ones one point, and build the tree of these points.

    `rough` is for the approximate search: see `point_type`.
    """
    if len(rows) == 0:
        raise CoveyError("There are no rows to find neighbours among.")
    check_size(rows)
    points, keys = _embed_and_hash(rows, metric, rough)
    firsts, repeats = _find_copies(points, keys)
    own = np.arange(len(rows), dtype=np.int32)
    order = spatial_order(points, np.flatnonzero(firsts == own) if repeats else None)
    if points is not rows and points.shape[1] > FEW_COLUMNS and rows.flags.c_contiguous:
        dtype = points.dtype
        del points  # wide rows are embedded a second time, so as never to hold two copies
        tree = tree_of_ordered(_embed_in_order(rows, order, metric, dtype), order)
    else:
        tree = tree_of_ordered(take_rows(points, order), order)
    positions = np.empty(len(rows), np.int32)
    parallel_map(lambda span: positions.put(order[span], own[span]), spans(len(order), 1 << 17))
    if not repeats:
        return Distinct(tree, np.ones(len(rows), np.int64), positions)
    point_of_row = take_rows(positions, firsts)
    return Distinct(tree, np.bincount(point_of_row), point_of_row)


def point_type(rows: Rows, metric: Metric, rough: bool) -> type[np.floating[Any]]:
    """Return the type to keep points in. If `rough`, long unit vectors are rounded to float32."""
    if metric == "euclidean":
        return storage_type(rows)
    return np.float32 if rough and rows.shape[1] > FEW_COLUMNS else np.float64


def first_copies(points: Points) -> Labels:
    """Return, for each of one or more points, the first one that equals it."""
    return _find_copies(*_embed_and_hash(points, "euclidean"))[0]


def _find_copies(points: Stored, keys: Indices) -> tuple[Labels, int]:
    keys = sorted_by_hash(keys)
    firsts = np.arange(len(keys), dtype=np.int32)
    repeats = parallel_map(
        lambda span: _match_copies(points, keys[span], firsts), _whole_runs(keys, 1 << 17)
    )
    return firsts, sum(repeats)


def _embed_and_hash(rows: Rows, metric: Metric, rough: bool = False) -> tuple[Stored, Indices]:
    """Return the points, and for each a key that holds its hash above its row."""
    dtype = point_type(rows, metric, rough)
    ready = metric == "euclidean" and rows.dtype == dtype and rows.flags.carray
    shape = len(rows), dimensions(rows.shape[1], metric)
    points = for_kernel(rows, dtype) if ready else np.empty(shape, dtype)
    keys = np.empty(len(rows), np.int64)

    def take_in(block: Points, span: slice) -> None:
        if not ready:
            points[span] = block
        rounded = metric != "euclidean" and dtype != np.float64
        write_hashes(points[span].astype(np.float64) if rounded else block, keys[span])
        keys[span] = (keys[span] & ~INDEX_BITS) | np.arange(span.start, span.stop)

    list(map_blocks(take_in, rows, metric))
    return points, keys


def _embed_in_order(rows: Rows, order: Indices, metric: Metric, dtype: DTypeLike) -> Stored:
    points = np.empty((len(order), rows.shape[1]), dtype)
    parallel_map(
        lambda span: np.copyto(points[span], embed(rows[order[span]], metric)),
        spans(len(order), BLOCK_VALUES // rows.shape[1] + 1),
    )
    return points


def _whole_runs(keys: Indices, size: int) -> list[slice]:
    """Cut sorted keys into spans that keep equal hashes together."""
    firsts = (keys[::size] & ~INDEX_BITS).view(np.uint64)
    edges = [*np.unique(np.searchsorted(keys.view(np.uint64), firsts)), len(keys)]
    return list(map(slice, edges, edges[1:]))


@kernel
def _match_copies(points: Stored, keys: Indices, firsts: Labels) -> int:
    """Give each repeated row the first row that equals it, and count such rows."""
    start = stop = repeats = 0  # keys[start:stop] keeps the distinct rows that share a hash
    for position in range(len(keys)):
        key = keys[position]
        if (key ^ keys[start]) >> 32:
            start = stop = position
        match = start
        while match < stop and not _same(points, keys[match], key):
            match += 1
        if match < stop:
            firsts[np.uint32(key)] = np.uint32(keys[match])
            repeats += 1
        else:
            keys[stop] = key
            stop += 1
    return repeats


@inline
def _same(points: Stored, first_key: int, second_key: int) -> bool:
    same = True
    for column in range(points.shape[1]):
        same &= points[np.uint32(first_key), column] == points[np.uint32(second_key), column]
    return same
