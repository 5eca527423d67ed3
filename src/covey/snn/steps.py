"""The steps from shared neighbours to groups (Pokhrel and Wang 2020).

Departing from the paper's equations, only mutual neighbours are similar, and density counts strong
links unless told to sum similarities: the paper's own parameters work only so.

Each step covers the points that `shared` has rows for. `core` may go on to other points that their
lists name, such as those of another partition.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Indices, Labels, Mask
from covey.core.labels import NOISE
from covey.core.unionfind import find, flatten
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import lowest_bit
from covey.jit.threads import parallel_map, spans
from covey.neighbors.shared import Shared
from covey.snn.params import Density


class Links(NamedTuple):
    """A link is strong where `shared` is at least `min_shared`."""

    neighbors: Labels
    shared: Shared
    min_shared: int


def core_points(links: Links, kind: Density, min_density: int) -> Mask:
    """Return which points have enough strong links, or a large enough sum of similarities."""
    result = np.empty(len(links.shared), np.int64)
    weakest = 0 if kind == "sum" else links.min_shared
    parallel_map(
        lambda span: _density(links.shared[span], weakest, kind == "sum", result[span]),
        _tasks(links),
    )
    return result >= min_density


def paper_groups(
    links: Links, core: Mask, copies: Indices, min_density: int
) -> tuple[Labels, Labels]:
    """Return each point's group or NOISE, and each core point's component, named by a point.

    A point joins the core point of its strongest link. A heavy noise point is a group of its own.
    """
    components, (anchor, groups) = (
        _core_components(links, core),
        np.empty((2, len(copies)), np.int32),
    )
    parallel_map(lambda span: _anchor(links, core, span.start, span.stop, anchor), _tasks(links))
    _group(anchor, components, copies, min_density, groups)
    return groups, components


def _core_components(links: Links, core: Mask) -> Labels:
    """Return the smallest point that strong links between core points connect each point to."""
    parents = np.arange(len(core), dtype=np.int32)
    leaving = np.zeros(len(links.shared), np.bool_)
    # Threads join points within their own spans. The few links that leave a span come after.
    parallel_map(
        lambda span: _join_within(links, core, span.start, span.stop, parents, leaving),
        _tasks(links),
    )
    _join_across(links, core, np.flatnonzero(leaving), parents)
    return parents


def _tasks(links: Links) -> list[slice]:
    return spans(len(links.shared), (1 << 22) // (links.shared.shape[1] + 2) + 1)


@kernel
def _density(shared: Shared, weakest: int, add_up: bool, result: Indices) -> None:
    for point in range(len(shared)):
        total = 0
        for place in range(shared.shape[1]):
            if shared[point, place] >= weakest:
                total += shared[point, place] if add_up else 1
        result[point] = total


@inline
def _join(links: Links, core: Mask, point: int, stop: int, parents: Labels) -> bool:
    """Join a core point to its later partners before `stop`. Return whether it may have more."""
    root, leaves, k = find(parents, point), False, links.shared.shape[1]
    for start in range(0, k, 62):
        wanted = 0  # most links join what is joined already: pick out the rest without branches
        for place in range(min(62, k - start)):
            other = np.uint32(links.neighbors[np.uint32(point), np.uint32(start + place)])
            strong = links.shared[np.uint32(point), np.uint32(start + place)] >= links.min_shared
            leaves |= strong & (other >= stop)
            wanted |= (
                strong & (other > point) & (other < stop) & (parents[other] != root)
            ) << place
        while wanted:
            partner = links.neighbors[point, start + lowest_bit(wanted)]
            wanted &= wanted - 1
            if core[partner]:
                theirs = find(parents, partner)
                parents[max(root, theirs)] = parents[partner] = min(root, theirs)
                root = min(root, theirs)
    return leaves


@kernel
def _join_within(
    links: Links, core: Mask, start: int, stop: int, parents: Labels, leaving: Mask
) -> None:
    for point in range(start, stop):
        leaving[point] = core[point] and _join(links, core, point, stop, parents)


@kernel
def _join_across(links: Links, core: Mask, points: Indices, parents: Labels) -> None:
    for point in points:
        _join(links, core, point, len(core), parents)
    flatten(parents)


@kernel
def _anchor(links: Links, core: Mask, start: int, stop: int, result: Labels) -> None:
    for point in range(start, stop):
        anchor, best = point, links.min_shared - 1
        if not core[point]:
            anchor = NOISE
            for place in range(links.shared.shape[1]):
                other, similarity = links.neighbors[point, place], links.shared[point, place]
                if core[np.uint32(other)] & (similarity > best):
                    anchor, best = other, similarity
        result[point] = anchor


@kernel
def _group(
    anchor: Labels, components: Labels, copies: Indices, min_density: int, groups: Labels
) -> None:
    for point in range(len(anchor)):
        if anchor[point] != NOISE:
            groups[point] = components[anchor[point]]
        else:
            groups[point] = point if copies[point] > min_density else NOISE
