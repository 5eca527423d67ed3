"""From the fine entries that clusters were found on to microclusters as wide as the threshold."""

import numpy as np

from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Indices, Labels, Points
from covey.core.labels import NOISE
from covey.core.table import total_points
from covey.neighbors.search import nearest
from covey.neighbors.tree import build_tree


def compacted(
    fine: Entries, leaves: Labels, labels: Labels, centers: Points
) -> tuple[Entries, Labels]:
    """Add up the entries of one leaf that are nearest to one of the coarse `centers`.

    An entry that would then be nearest to another cluster is set apart, as in the condensed nearest
    neighbour rule (Hart 1968), so that every entry keeps its label. Returns the sums' leaves too.
    """
    owners = nearest(build_tree(centers), fine.means)[0]
    while True:
        _, firsts, piece = np.unique(owners << 32 | leaves - NOISE, True, True)
        entries = _added_up(fine, piece, len(firsts))
        closest = firsts[nearest(build_tree(entries.means), fine.means)[0]]
        lost = np.flatnonzero((labels[closest] != labels) & (owners < len(centers)))
        if not len(lost):
            return entries, leaves[firsts]
        owners[lost] = len(centers) + lost


def _added_up(fine: Entries, piece: Indices, count: int) -> Entries:
    origins = np.empty((count, fine.means.shape[1]))  # so that nothing cancels
    origins[piece] = fine.means
    offsets = fine.means - origins[piece]
    totals = total_points(offsets, piece.astype(np.int32), count, fine.weights)
    offsets -= totals.means()[piece]
    spreads = np.bincount(piece, fine.spreads + fine.weights * np.square(offsets).sum(axis=1))
    return Entries(origins + totals.means(), totals.sizes, spreads.astype(np.float64))
