"""ERC: link the microclusters whose centre distance minus both radii is below the threshold.

The partition step joins linked neighbours in leaf order into segments. The refinement step finds
the other links by range queries, which look only at later positions, so no pair is seen twice.
"""

from collections.abc import Iterable, Iterator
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


class Links(NamedTuple):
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


class AllLinks(Iterable[Links]):
    """Every link no longer than `longest`, once, in blocks that can be read many times.

    In many dimensions nearly every pair can be linked. Such links are found again for each reading
    rather than kept, so that memory stays linear.
    """

    def __init__(self, tree: CFTree, threshold: float, longest: float = np.inf) -> None:
        self._tree, self._threshold, self._longest = tree, threshold, longest
        self._kept: list[Links] | None = None

    def __iter__(self) -> Iterator[Links]:
        return self._search() if self._kept is None else iter(self._kept)

    def _search(self) -> Iterator[Links]:
        size = self._tree.microclusters.size
        segments = _partition(self._tree, self._threshold)
        starts = np.arange(1, size + 1)
        starts[segments.first] += 1
        kept, room = [], 16 * size + (1 << 22)
        for links in _refine(self._tree, self._threshold, segments, starts):
            if self._longest < np.inf:
                links = Links._make(part[links.squares <= self._longest**2] for part in links)
            room -= len(links.first)
            if room >= 0:
                kept.append(links)
            yield links
        self._kept = kept if room >= 0 else None


def _partition(tree: CFTree, threshold: float) -> Links:
    """Return the links between microclusters that follow each other in leaf order."""
    squares = np.empty(max(tree.microclusters.size - 1, 0))
    _link_to_next(tree.microclusters.means, tree.microclusters.radii, threshold, squares)
    first = np.flatnonzero(squares >= 0)
    return Links(first, first + 1, squares[first])


def _refine(tree: CFTree, threshold: float, segments: Links, starts: Indices) -> Iterator[Links]:
    """Yield `segments`, then each microcluster's links to the positions from its `starts` on."""
    means, radii = tree.microclusters.means, tree.microclusters.radii
    size, dimensions = means.shape

    def query(span: slice) -> Links:
        blocks, done = [], span.start
        room = 8 * (span.stop - done) + tree.search.slots
        while done < span.stop:
            hits, first = make_hits(tree.search, room), np.empty(room, np.int64)
            done, count = _query(
                tree.search, means, radii, threshold, starts, done, span.stop, first, hits
            )
            blocks.append((first[:count], hits.positions[:count], hits.squares[:count]))
            room *= 4
        return Links(*map(np.concatenate, zip(*blocks, strict=True)))

    yield segments
    block = 4096 if dimensions <= MAX_DIMENSIONS else min(max((1 << 24) // (size + 1), 64), 1024)
    yield from parallel_stream(query, spans(size, block), "Linking")


@inline
def _linked(square: float, first_radius: float, second_radius: float, threshold: float) -> bool:
    return bool(np.sqrt(square) - (first_radius + second_radius) < threshold)


@kernel
def _link_to_next(means: Points, radii: Floats, threshold: float, squares: Floats) -> None:
    for position in range(len(squares)):
        square = square_between(means[position], means[position + 1])
        linked = _linked(square, radii[position], radii[position + 1], threshold)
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
            count += _linked(square, radius, radii[other], threshold)
    return stop, count
