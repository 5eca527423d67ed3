"""Gaps between points, which set small groups apart and leave lone points as noise."""

import numpy as np

from covey.core.arrays import Floats, Labels, Mask, distinct_values
from covey.core.unionfind import components
from covey.jit.threads import parallel_map, spans
from covey.neighbors.dimension import local_dimension

NEAREST = 4  # neighbours that give a point its scale, so that five points can be a group
GAP = 8.0  # the log of the empty volume, in units of a neighbourhood's, that makes a gap
LEAST_GAP = 1.2  # in hundreds of dimensions, the tail of one blob has that much empty volume
JUMP = 24.0  # minus the log of the chance of a jump; at 16, real topics begin to fall apart
STEEP = 6.0  # how many times more the start of a list rises than the rest; 1.5 is usual

_BLOCK = 1 << 14


def _scales(squares: Floats) -> Floats:
    """Return each point's squared distance to the last of its nearest few."""
    return np.asarray(squares[:, :NEAREST].max(axis=1, initial=0))


def gap_ratio(squares: Floats) -> float:
    """Return how many times a point's squared scale a squared distance must be to be a gap."""
    return LEAST_GAP * float(np.exp(min(2 * GAP / local_dimension(squares[:, :NEAREST]), 100)))


def unbroken(neighbors: Labels, squares: Floats) -> tuple[Mask, Floats]:
    """Return which links cross no gap and join no lone point, and each point's squared scale.

    A gap is far longer than the scale of either end, or lies past a jump in either list. A point is
    lone if half of its nearest links are gaps, as with the local outlier factor (Breunig et al.
    2000), or lead to lone points.
    """
    late, early = _jumps(squares)
    grouped = _in_groups(neighbors, squares, np.maximum(late, early))
    jumps = np.where(grouped, np.maximum(late, early), late)
    with np.errstate(over="ignore"):
        limits = np.where(jumps > 0, jumps, _scales(squares) * gap_ratio(squares))
    kept = _within(neighbors, squares, limits)
    near, is_open = neighbors[:, :NEAREST].copy(), kept[:, :NEAREST].copy()
    joined = np.ones(len(kept), np.bool_)
    for _ in range(NEAREST):
        joined = grouped | (2 * (is_open & joined[near]).sum(axis=1) > near.shape[1])
    for span in spans(len(kept), _BLOCK):
        kept[span] &= joined[span, None] & joined[neighbors[span]]
    return kept, np.minimum(_scales(squares), limits)


def _within(neighbors: Labels, squares: Floats, limits: Floats) -> Mask:
    kept = np.empty(squares.shape, np.bool_)
    for span in spans(len(kept), _BLOCK):
        kept[span] = squares[span] <= np.minimum(limits[span, None], limits[neighbors[span]])
    return kept


def _jumps(squares: Floats) -> tuple[Floats, Floats]:
    """Return the square inside each list's jump, or 0: past the nearest few, and among them.

    In an even scatter, the volume grows t-fold after the r-th neighbour with a chance of t^-r.
    Among the nearest few that shows little, so there a jump must dwarf the rest of the list.
    """
    late, early = np.zeros((2, len(squares)))
    powers = np.arange(1, squares.shape[1]) * local_dimension(squares[:, :NEAREST]) / 2

    def find(span: slice) -> None:
        logs = np.log(squares[span].clip(1e-300))
        steps, rows = np.diff(logs, axis=1), np.arange(len(logs))
        steps *= steps > np.log(LEAST_GAP)
        best = rows, NEAREST - 1 + (steps * powers)[:, NEAREST - 1 :].argmax(axis=1)
        late[span] = np.exp(logs[best] + steps[best] / 2) * (steps[best] * powers[best[1]] > JUMP)
        best, rest = (rows, steps[:, : NEAREST - 1].argmax(axis=1)), logs[:, -1] - logs[:, NEAREST]
        early[span] = np.exp(logs[best] + steps[best] / 2) * (steps[best] > STEEP * rest)

    parallel_map(find, spans(len(squares) if squares.shape[1] > NEAREST else 0, _BLOCK))
    return late, early


def _in_groups(neighbors: Labels, squares: Floats, jumps: Floats) -> Mask:
    """Return which points are five or more together by the links before their jumps.

    An approximate search finds only some of a small group for each of its points.
    """
    starts, places = np.nonzero(_within(neighbors, squares, jumps))
    groups = components(len(jumps), starts, neighbors[starts, places].astype(np.int64))
    return np.asarray(np.bincount(groups)[groups] > NEAREST)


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
