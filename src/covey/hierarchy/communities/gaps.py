"""Gaps between points, which set small groups apart and leave lone points as noise."""

import numpy as np

from covey.core.arrays import Floats, Labels, Mask, distinct_values
from covey.jit.threads import spans
from covey.neighbors.dimension import local_dimension

NEAREST = 4  # neighbours that give a point its scale, so that five points can be a group
GAP = 8.0  # the log of the empty volume, in units of a neighbourhood's, that makes a gap
LEAST_GAP = 1.2  # in hundreds of dimensions, the tail of one blob has that much empty volume
JUMP = 24.0  # minus the log of the chance of a jump; at 16, real topics begin to fall apart

_BLOCK = 1 << 14


def scales(squares: Floats) -> Floats:
    """Return each point's squared distance to the last of its nearest few."""
    return np.asarray(squares[:, :NEAREST].max(axis=1, initial=0))


def gap_ratio(squares: Floats) -> float:
    """Return how many times a point's squared scale a squared distance must be to be a gap."""
    return LEAST_GAP * float(np.exp(min(2 * GAP / local_dimension(squares[:, :NEAREST]), 100)))


def _limits(squares: Floats) -> Floats:
    """Return the square beyond which each point's links cross a gap.

    A gap is far longer than the point's scale, or else shows as a jump in its list. In an even
    scatter, the volume grows t-fold after the r-th neighbour with a chance of t^-r.
    """
    with np.errstate(over="ignore"):
        limits = scales(squares) * gap_ratio(squares)
    ranks = np.arange(NEAREST, squares.shape[1])
    powers = ranks * local_dimension(squares[:, :NEAREST]) / 2
    for span in spans(len(squares) if len(ranks) else 0, _BLOCK):
        logs = np.log(squares[span, NEAREST - 1 :].clip(1e-300))
        steps = np.diff(logs, axis=1)
        surprises = steps * powers * (steps > np.log(LEAST_GAP))
        best = np.arange(len(logs)), surprises.argmax(axis=1)
        middles = np.exp(logs[best] + steps[best] / 2)
        limits[span] = np.where(surprises[best] > JUMP, middles, limits[span])
    return limits


def unbroken(neighbors: Labels, squares: Floats) -> Mask:
    """Return which links cross no gap, as either end sees it, and join no lone point.

    A point is lone if half of its nearest links are gaps, as with the local outlier factor (Breunig
    et al. 2000), or lead to lone points.
    """
    limits = _limits(squares)
    kept, blocks = np.empty(squares.shape, np.bool_), spans(len(squares), _BLOCK)
    for span in blocks:
        kept[span] = squares[span] <= np.minimum(limits[span, None], limits[neighbors[span]])
    near, is_open = neighbors[:, :NEAREST].copy(), kept[:, :NEAREST].copy()
    joined = np.ones(len(kept), np.bool_)
    for _ in range(NEAREST):
        joined = 2 * (is_open & joined[near]).sum(axis=1) > near.shape[1]
    for span in blocks:
        kept[span] &= joined[span, None] & joined[neighbors[span]]
    return kept


def scattered(neighbors: Labels, near: Mask, parts: Labels, clusters: Labels) -> Mask:
    """Return the lone points that are each other's neighbours, and so form a part of the graph.

    Such a part sees no gap around itself: its `near` links reach two or more tighter groups. Either
    most of them lead out, or it is one cluster and those groups hold most of the other points.
    """
    sizes = np.bincount(parts)
    starts, places = np.nonzero(near & (parts[neighbors] != parts[:, None]))
    starts, ends = parts[starts].astype(np.int64), parts[neighbors[starts, places]]
    hosts, guests = np.divmod(distinct_values(starts << 32 | ends), 1 << 32)
    groups, count = sizes * (sizes > NEAREST), len(sizes)
    is_open = 2 * np.bincount(starts, minlength=count) > np.bincount(parts, near.sum(axis=1))
    surrounds = 2 * np.bincount(hosts, groups[guests], count) > groups.sum() - groups
    is_whole = np.bincount(clusters)[clusters] >= sizes[parts]
    has_guests = np.bincount(hosts, groups[guests] > 0, count) > 1
    return np.asarray(has_guests[parts] & (is_open[parts] | (surrounds[parts] & is_whole)))
