"""ERC: link the microclusters whose centre distance minus both radii is at most the threshold.

The paper asks for less than it; as in DBSCAN, rows exactly that far apart are linked here.

The partition step joins linked neighbours in leaf order into segments. The refinement step finds
the other links by range queries, which look only at later positions, so no pair is seen twice.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey.cfplus.summary.grid import MAX_DIMENSIONS
from covey.cfplus.tree.build import CFTree, Index
from covey.cfplus.tree.nodes import square_between
from covey.cfplus.tree.search import Hits, make_hits, within
from covey.core.arrays import Floats, Indices, Points
from covey.core.unionfind import components_of
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_stream, spans


class LinkBlock(NamedTuple):
    """A block of links between positions."""

    first: Indices
    second: Indices
    squares: Floats  # squared distances between the centres


def link_components(tree: CFTree, threshold: float) -> Indices:
    """Return, for each microcluster, the first position in its connected component."""
    segments = _partition(tree, threshold)
    size = tree.microclusters.size
    ends = np.arange(1, size + 1)
    ends[segments.first] = size
    segment_ends = np.minimum.accumulate(ends[::-1])[::-1].copy()
    blocks = _refine(tree, threshold, segments, segment_ends)
    return components_of(size, ((links.first, links.second) for links in blocks))


def _partition(tree: CFTree, threshold: float) -> LinkBlock:
    """Return the links between microclusters that follow each other in leaf order."""
    squares = np.empty(max(tree.microclusters.size - 1, 0))
    _link_to_next(tree.microclusters.means, tree.microclusters.radii, threshold, squares)
    first = np.flatnonzero(squares >= 0)
    return LinkBlock(first, first + 1, squares[first])


def _refine(
    tree: CFTree, threshold: float, segments: LinkBlock, starts: Indices
) -> Iterator[LinkBlock]:
    """Yield `segments`, then each microcluster's links to the positions from its `starts` on."""
    means, radii = tree.microclusters.means, tree.microclusters.radii
    size, dimensions = means.shape

    def query(span: slice) -> LinkBlock:
        blocks, done = [], span.start
        room = 8 * (span.stop - done) + tree.search.slots
        while done < span.stop:
            hits, first = make_hits(tree.search, room), np.empty(room, np.int64)
            done, count = _query(
                tree.search, means, radii, threshold, starts, done, span.stop, first, hits
            )
            blocks.append((first[:count], hits.positions[:count], hits.squares[:count]))
            room *= 4
        return LinkBlock(*map(np.concatenate, zip(*blocks, strict=True)))

    yield segments
    block = 4096 if dimensions <= MAX_DIMENSIONS else min(max((1 << 24) // (size + 1), 64), 1024)
    yield from parallel_stream(query, spans(size, block), "Linking")


@inline
def is_linked(square: float, first_radius: float, second_radius: float, threshold: float) -> bool:
    return bool(np.sqrt(square) - (first_radius + second_radius) <= threshold)


@kernel
def _link_to_next(means: Points, radii: Floats, threshold: float, squares: Floats) -> None:
    for position in range(len(squares)):
        square = square_between(means[position], means[position + 1])
        linked = is_linked(square, radii[position], radii[position + 1], threshold)
        squares[position] = square if linked else -1.0


@kernel
def _query(
    index: Index,
    means: Points,
    radii: Floats,
    threshold: float,
    starts: Indices,
    start: int,
    stop: int,
    first: Indices,
    hits: Hits,
) -> tuple[int, int]:
    """Query from each position until `stop` or no room. Return the next one and the link count."""
    count = 0
    for position in range(start, stop):
        radius = radii[position]
        found = within(index, means[position], threshold + radius, starts[position], hits, count)
        if found < 0:
            return position, count
        for hit in range(count, found):
            other, square = hits.positions[hit], hits.squares[hit]
            first[count], hits.positions[count], hits.squares[count] = position, other, square
            count += is_linked(square, radius, radii[other], threshold)
    return stop, count
