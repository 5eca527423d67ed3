"""Counting groups of points, and giving noise to the nearest of them."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Indices, Labels, Mask
from covey.core.labels import NOISE, relabel
from covey.hierarchy.grow import flat_tree
from covey.hierarchy.tree import ClusterTree
from covey.jit.decorators import kernel
from covey.neighbors.candidates import precedes
from covey.neighbors.search import nearest
from covey.neighbors.tree import Stored, build_tree
from covey.snn.params import Chosen
from covey.snn.steps import Links, paper_groups


class Census(NamedTuple):
    """One entry for each group. Both sizes and smallest points merge exactly across partitions."""

    groups: Indices
    sizes: Indices  # in rows
    smallest: Labels  # the point with the smallest coordinates, compared column by column


def take_census(points: Stored, copies: Indices, groups: Labels) -> Census:
    """Measure the groups that have points."""
    sizes = np.zeros(int(groups.max(initial=NOISE)) + 1, np.int64)
    smallest = np.empty(len(sizes), np.int32)
    _count(points, copies, groups, sizes, smallest)
    present = np.flatnonzero(sizes)
    return Census(present, sizes[present], smallest[present])


def tree_of_components(
    points: Stored, copies: Indices, links: Links, core: Mask, chosen: Chosen
) -> tuple[Labels, ClusterTree]:
    """Return the leaf of each point, and the flat tree of the paper's clusters."""
    groups = paper_groups(links, core, copies, chosen.min_density)[0]
    census, leaves = take_census(points, copies, groups), np.empty(len(groups), np.int32)
    leaves[census.groups], tree = flat_tree(
        census.sizes, points[census.smallest], chosen.min_cluster_size
    )
    return relabel(groups, leaves), tree


def assign_noise(points: Stored, groups: Labels) -> None:
    """Give each noise point the group of the nearest point that has one, if any has."""
    noise = groups == NOISE
    if noise.any() and not noise.all():
        closest, _ = nearest(build_tree(points, np.flatnonzero(~noise)), points[noise])
        groups[noise] = groups[closest]


@kernel
def _count(
    points: Stored, copies: Indices, groups: Labels, sizes: Indices, smallest: Labels
) -> None:
    for point in range(len(groups)):
        if groups[point] != NOISE:
            group = np.uint32(groups[point])
            if sizes[group] == 0 or precedes(points, point, smallest[group]):
                smallest[group] = point
            sizes[group] += copies[point]
