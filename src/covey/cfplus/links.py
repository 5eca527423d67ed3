"""Which of its listed neighbours an entry may join, and which entries can carry a cluster."""

import numpy as np

from covey.cfplus.erc import is_linked
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Labels, Mask, Points
from covey.hierarchy.borders import square_between
from covey.hierarchy.constants import fewest_links
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.shared import NOT_MUTUAL, Shared


def mutual_links(
    entries: Entries, neighbors: Labels, shared: Shared, threshold: float, least: float
) -> tuple[Mask, Mask]:
    """Return ERC's links between mutual neighbours, and which entries are core.

    An entry that few list in return is the border of a linked core one, if there is one. Else it is
    core itself, unless it has no link at all and weighs under `least`.
    """
    linked = np.empty(neighbors.shape, np.bool_)
    firm, core = np.empty((2, entries.size), np.bool_)
    lists = entries.means, entries.radii, threshold, neighbors
    fewest, heavy = fewest_links(neighbors.shape[1]), entries.weights >= least
    tasks = spans(entries.size, 1 << 13)
    parallel_map(lambda span: _link(*lists, shared, fewest, span.start, linked[span], firm), tasks)
    parallel_map(lambda span: _attach(*lists, firm, heavy, span.start, linked[span], core), tasks)
    return linked, core


@inline
def _reaches(means: Points, radii: Floats, threshold: float, node: int, other: int) -> bool:
    square = square_between(means, node, other)
    return is_linked(square, radii[node], radii[np.uint32(other)], threshold)


@kernel
def _link(
    means: Points,
    radii: Floats,
    threshold: float,
    neighbors: Labels,
    shared: Shared,
    fewest: int,
    first: int,
    linked: Mask,
    firm: Mask,
) -> None:
    for node in range(first, first + len(linked)):
        n_mutual = n_links = 0
        for place in range(linked.shape[1]):
            is_mutual = shared[node, place] != NOT_MUTUAL
            link = is_mutual & _reaches(means, radii, threshold, node, neighbors[node, place])
            linked[node - first, place] = link
            n_mutual, n_links = n_mutual + is_mutual, n_links + link
        firm[node] = (n_mutual >= fewest) & (n_links > 0)


@kernel
def _attach(
    means: Points,
    radii: Floats,
    threshold: float,
    neighbors: Labels,
    firm: Mask,
    is_heavy: Mask,
    first: int,
    linked: Mask,
    core: Mask,
) -> None:
    for node in range(first, first + len(linked)):
        is_border, can_carry = False, firm[node] | is_heavy[node]
        for place in range(0 if firm[node] else linked.shape[1]):
            other = neighbors[node, place]
            if _reaches(means, radii, threshold, node, other):
                linked[node - first, place] |= firm[other]
                is_border, can_carry = is_border | firm[other], True
        core[node] = can_carry and not is_border
