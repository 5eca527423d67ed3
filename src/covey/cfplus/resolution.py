"""The automatic threshold: a little more than the distance between neighbours in a cluster.

Valleys are found on cells much finer than the threshold, so it need only be long enough to link the
sparse parts of the clusters. Neighbours are taken in the smallest sample that shows all the
structure, as the threshold, and with it the cost, then does not depend on how many rows repeat it.
"""

from collections.abc import Callable

import numpy as np

from covey.cfplus.constants import HALVINGS, LINK_MARGIN, LINKED_SHARE
from covey.cfplus.params import CFPlusParams
from covey.cfplus.summary.summary import NO_ROWS
from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.metrics import from_chord
from covey.core.params import MIN_CLUSTER_SIZE
from covey.hierarchy.background import CUT
from covey.hierarchy.constants import CLUMPED, SAMPLE_SIZE, usual_neighbors
from covey.hierarchy.density import survey_lists
from covey.hierarchy.field import Field, FieldSample, read_field
from covey.neighbors.search import search_own
from covey.neighbors.tree import Stored, build_tree

Draw = Callable[[int], Stored]
"""Returns so many of the distinct points, or all if there are fewer, by rising hash."""

_MOST_VALUES = 1 << 23


def choose_threshold(draw: Draw, params: CFPlusParams) -> float:
    """Return a threshold in the user's units."""
    size = max(SAMPLE_SIZE, 16 * (params.n_clusters or 0))
    while True:
        points = draw(size)
        if not len(points):
            raise CoveyError(NO_ROWS)
        radii, is_resolved = _radii(points, params)
        if is_resolved or len(points) < size or 8 * points.size > _MOST_VALUES:
            break
        size *= 8
    usual, sparse = np.sort(radii)[[len(radii) // 2, int(LINKED_SHARE * (len(radii) - 1))]].tolist()
    # The last rows of a tail lie as far beyond the sparse ones as those do beyond the usual. But a
    # sample that outnumbers the fine cells must get its detail from a short threshold.
    beyond = (LINK_MARGIN * sparse / usual) ** min(SAMPLE_SIZE / len(points), 1)
    # The finest cells must resolve the usual rows, and no link need span the loneliest one's ball.
    longest = 2 * min(usual * 2**HALVINGS, radii.max())
    chord = float(np.clip(min(sparse * beyond, longest), 1e-70, 1e150))
    if params.metric != "euclidean":  # a sphere has a unit, so that all grids on it can nest
        chord = 2.0 ** int(np.ceil(np.log2(chord)))
    return float(from_chord(chord, params.metric))


def _radii(points: Stored, params: CFPlusParams) -> tuple[Floats, bool]:
    """Return k-distances (Ester et al. 1996) in a sample's clusters, and if it resolves those."""
    if len(points) == 1:
        return 1e-6 * np.abs(points).max(axis=1).clip(1e-100), True
    tree, ones = build_tree(points), np.ones(len(points))
    probes = np.flatnonzero(tree.order < SAMPLE_SIZE)
    found = search_own(tree, usual_neighbors(*points.shape), with_squares=True, positions=probes)
    around = survey_lists(found.squares, found.indices, ones, ones)
    sample = FieldSample(tree.points[probes].astype(float), ones[probes], around)
    k = found.indices.shape[1]
    field = read_field(sample, k, params.metric, params.seeks_background)
    radii = np.sqrt(found.squares[:, min(MIN_CLUSTER_SIZE - 1, k) - 1]).clip(1e-150)
    if field.background:
        levels = field.background.levels(sample.points)
        is_above = around.sharp_heights(field.dimension) - levels > CUT
        if is_above.mean() < LINKED_SHARE:  # then the sparse rows are its fringe, and no guide
            radii = radii[is_above].clip(max=LINK_MARGIN * np.median(radii[is_above]))
    return radii, not _are_clumped(found.squares, field)


def _are_clumped(squares: Floats, field: Field) -> bool:
    """Whether far more points have a very near neighbour than their lists' own density explains.

    In an even scatter the nearest one's share of a list's volume is about exponential (Clark and
    Evans 1954). Clusters of fewer points than a list holds make it smaller.
    """
    with np.errstate(all="ignore"):
        # Clumps make lists look thin, but not the two nearest (Facco et al. 2017).
        ratios = squares[:, min(1, squares.shape[1] - 1)] / squares[:, 0]
        dimension = np.clip(np.log(4) / np.log(np.median(ratios)), field.dimension, field.axes)
        volumes = squares.shape[1] * (squares[:, 0] / squares[:, -1]) ** (dimension / 2)
    bounds = 4.0 ** -np.arange(1, 6)
    expected = len(volumes) * -np.expm1(-bounds)
    seen = np.searchsorted(np.sort(volumes), bounds)
    return bool((seen > CLUMPED * expected + 4 * np.sqrt(expected)).any())
