"""Microclusters that stay local: the means of a sample's fine communities.

A mean that grows row by row drifts to the middle, where it is near everything. These are taken only
once it is known which points belong together.
"""

from typing import NamedTuple

import numpy as np

from covey.cfplus.summary.sample import Sampled
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Indices, Labels, Points
from covey.core.labels import NOISE
from covey.core.metrics import BLOCK_VALUES, onto_surface
from covey.core.params import Metric
from covey.jit.threads import spans
from covey.neighbors.hashes import fingerprints
from covey.neighbors.search import search_own
from covey.neighbors.tree import Stored, build_tree

_NEAR_CENTERS = 12  # along which stand-ins are spread


class Measured(NamedTuple):
    """The sampled points of each leaf, and last those of no leaf if there are any."""

    entries: Entries
    counts: Indices
    farthest: Floats  # the squared distance that the outermost point has from the others' mean


def measure_leaves(points: Stored, weights: Floats, leaves: Labels) -> Measured:
    from scipy.sparse import csr_array

    groups = np.where(leaves == NOISE, leaves.max() + 1, leaves)
    totals, counts = np.bincount(groups, weights).astype(np.float64), np.bincount(groups)
    averaging = csr_array((weights / totals[groups], (groups, np.arange(len(points)))))
    means = np.hstack([averaging @ points[:, span] for span in spans(points.shape[1], 32)])
    squares, farthest = np.empty(len(points)), np.zeros(len(totals))
    for span in spans(len(points), BLOCK_VALUES // points.shape[1] + 1):
        offsets = points[span] - means[groups[span]]
        squares[span] = np.einsum("ij,ij->i", offsets, offsets)
    others = (1 - weights / totals[groups]).clip(1 / 2)
    np.maximum.at(farthest, groups, squares / others**2)
    entries = Entries(means, totals, np.bincount(groups, weights * squares).astype(np.float64))
    return Measured(entries, counts, farthest)


def stand_ins(entries: Entries, counts: Indices, cutoff: int, metric: Metric) -> Sampled:
    """Draw a sample like the one that the microclusters were made from, to go on without it.

    Points lie at their microcluster's radius: half along the lines to near centres, where real rows
    mostly lie, and half in any direction.
    """
    means, owners = entries.means, np.arange(len(counts)).repeat(counts)
    random = np.random.default_rng(fingerprints(means))
    tree, near = build_tree(means), np.empty((len(means), min(_NEAR_CENTERS, len(means) - 1)), int)
    near[tree.order] = tree.order[search_own(tree, _NEAR_CENTERS).indices]
    radii = entries.radii * np.sqrt(counts / np.maximum(counts - 1, 1))
    parts = []
    for mean, others, count, radius in zip(means, near, counts, radii, strict=True):
        along = random.normal(size=(count, len(others))) @ (means[others] - mean)
        parts.append(mean + radius * _unit(_unit(along) + _unit(random.normal(size=along.shape))))
    hashes = random.integers(cutoff, size=len(owners), dtype=np.uint64, endpoint=True)
    points = onto_surface(np.concatenate(parts), metric)
    return Sampled(points, hashes, (entries.weights / counts)[owners])


def _unit(vectors: Points) -> Points:
    return onto_surface(vectors, "cosine")
