"""Exact search by estimating every distance, for points among which a tree rules out little.

The points are packed once into panels, so that the estimates are one matrix product at nearly the
CPU's peak (Goto and van de Geijn 2008). Only the points that they cannot rule out are measured.
"""

from typing import NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_features

from covey.core.arrays import Floats, Labels, Points, aligned_empty, aligned_zeros
from covey.jit.decorators import inline, kernel
from covey.jit.lanes import (
    Lanes,
    convert,
    larger,
    least,
    load,
    lowest_bit,
    multiply_add,
    repeat,
    smaller,
    store,
)
from covey.neighbors.candidates import (
    Candidates,
    Found,
    Ranker,
    drop_beyond,
    is_crowded,
    keep_first,
    loose_bound,
    measure,
    new_candidates,
    new_ranker,
    report,
    room_for,
)
from covey.neighbors.estimates import (
    Estimator,
    Singles,
    largest_estimate,
    largest_square,
    new_estimator,
    scale_row,
)
from covey.neighbors.tree import Stored

TILE = 48  # queries that meet a panel while it is in the cache

_PANEL, _ROWS = 64, 6
_LANES = 64 if get_host_cpu_features().get("avx512f") else 16  # so that _ROWS fill the registers
_GROUP = 16
_LARGEST = float(np.finfo(np.float32).max)


class Panels(NamedTuple):
    """Some points, centred and scaled. Searches can share it."""

    points: Stored
    members: Labels  # those that are searched
    estimator: Estimator
    values: Singles  # (panel, column, lane): -2y
    norms: Singles  # |y|², and infinity past the last member


def pack_panels(points: Stored, members: Labels, near: Stored) -> Panels:
    """Prepare points of 8 columns or more. Estimates are best for queries like those in `near`."""
    some = np.sort(near[:: len(near) // 5 + 1].astype(np.float64), axis=0)
    middle, size, columns = some[len(some) // 2], -(-len(members) // _PANEL), points.shape[1]
    widths = np.sort(np.abs(points[members[:: len(members) // 5 + 1]] - middle).max(axis=1))
    widths = widths[widths > 1e-150]
    estimator = new_estimator(0, columns, float(widths[len(widths) // 2]) if len(widths) else 1.0)
    estimator.middle[:] = middle
    values = aligned_empty((size, columns, _PANEL), np.float32)
    panels = Panels(points, members, estimator, values, np.full(size * _PANEL, np.inf, np.float32))
    _pack(_with_room(panels))
    return panels


def search_panels(panels: Panels, k: int, queries: Points, skipped: Labels, found: Found) -> int:
    """Fill `found` from each query's k nearest members but `skipped`. Count the points measured."""
    size = len(panels.norms) + room_for(0)
    estimates = aligned_empty((TILE, len(panels.norms)), np.float32)
    scratch = estimates, new_candidates(size), new_ranker(size)
    return _search(_with_room(panels), queries, skipped, k, found, *scratch)


def _with_room(panels: Panels) -> Panels:
    rows = aligned_zeros((TILE, panels.points.shape[1]), np.float32)
    estimator = panels.estimator._replace(rows=rows, norms=np.zeros(TILE, np.float32))
    return panels._replace(estimator=estimator)


@kernel
def _pack(panels: Panels) -> None:
    rows, members = panels.estimator.rows, panels.members
    for first in range(0, len(panels.norms), _GROUP):
        for row in range(min(_GROUP, len(members) - first)):
            point = members[first + row]
            panels.norms[first + row] = scale_row(panels.estimator, panels.points, point, row)
        panel, lane = np.uint32(first // _PANEL), np.uint32(first % _PANEL)
        for column in range(rows.shape[1]):
            for row in range(_GROUP):
                value = np.float32(-2) * rows[row, column]
                panels.values[panel, column, np.uint32(lane + row)] = value


@kernel
def _search(
    panels: Panels,
    queries: Points,
    skipped: Labels,
    k: int,
    found: Found,
    estimates: Singles,
    candidates: Candidates,
    ranker: Ranker,
) -> int:
    estimator, measured = panels.estimator, 0
    for first in range(0, len(queries), TILE):
        size = min(TILE, len(queries) - first)
        for row in range(size):
            estimator.norms[row] = scale_row(estimator, queries, first + row, row)
        for start in range(0, len(panels.norms), _LANES):
            for row in range(0, size, _ROWS):
                _estimate(panels, row, start, estimates)
        for row in range(size):
            count = _shortlist(panels, estimates, row, k, candidates)
            measure(panels.points, queries[first + row], candidates, count)
            measured += count
            if is_crowded(count, k):
                count = drop_beyond(candidates, count, loose_bound(candidates.squares, count, k))
            if count > 1:
                keep_first(panels.points, candidates, count, k, ranker)
            report(candidates, skipped[first + row], found, first + row)
    return measured


@inline
def _estimate(panels: Panels, row: int, start: int, estimates: Singles) -> None:
    """Estimate the squared distances from _ROWS queries to _LANES points."""
    rows, columns = panels.estimator.rows[row:], panels.values.shape[1]
    offset = start // _PANEL * _PANEL * columns + start % _PANEL
    first = second = third = fourth = fifth = sixth = repeat(np.float32(0), _LANES)
    for column in range(columns):
        values = load(panels.values, offset + column * _PANEL, _LANES)
        first = multiply_add(values, rows[0, column], first)
        second = multiply_add(values, rows[1, column], second)
        third = multiply_add(values, rows[2, column], third)
        fourth = multiply_add(values, rows[3, column], fourth)
        fifth = multiply_add(values, rows[4, column], fifth)
        sixth = multiply_add(values, rows[5, column], sixth)
    _finish(panels, row, start, first, estimates)
    _finish(panels, row + 1, start, second, estimates)
    _finish(panels, row + 2, start, third, estimates)
    _finish(panels, row + 3, start, fourth, estimates)
    _finish(panels, row + 4, start, fifth, estimates)
    _finish(panels, row + 5, start, sixth, estimates)


@inline
def _finish(panels: Panels, row: int, start: int, products: Lanes, estimates: Singles) -> None:
    norms = load(panels.norms, start, _LANES) + panels.estimator.norms[np.uint32(row)]
    store(estimates, row * estimates.shape[1] + start, larger(norms + products, 0.0))


@inline
def _shortlist(panels: Panels, estimates: Singles, row: int, k: int, found: Candidates) -> int:
    """Gather the members that may be among a query's k nearest, and count them."""
    offset, count = row * estimates.shape[1], 0
    enough = _kth_of_minima(estimates, offset, len(panels.members), k, found.squares)
    cutoff = _cutoff(panels.estimator, row, enough)
    for start in range(0, estimates.shape[1], _PANEL):
        lanes = load(estimates, offset + start, _PANEL) <= cutoff
        while lanes:
            place = np.uint32(start + lowest_bit(lanes))
            lanes &= lanes - 1
            found.points[count], found.squares[count] = panels.members[place], estimates[row, place]
            count += 1
    if count > k:
        cutoff = _cutoff(panels.estimator, row, loose_bound(found.squares, count, k))
        count = drop_beyond(found, count, cutoff)
    return count


@inline
def _kth_of_minima(estimates: Singles, offset: int, size: int, k: int, minima: Floats) -> float:
    """Return a value that k estimates do not exceed: deal them into groups, and keep each least."""
    groups = min(2 * k + _GROUP - 1, size) // _GROUP * _GROUP
    if groups < k:
        return _LARGEST
    for group in range(0, groups, _GROUP):
        low = load(estimates, offset + group, _GROUP)
        for start in range(group + groups, size, groups):
            low = smaller(low, load(estimates, offset + start, _GROUP))
        if k == 1:
            return float(least(low))
        store(minima, group, convert(low, minima))
    return loose_bound(minima, groups, k)


@inline
def _cutoff(estimator: Estimator, row: int, enough: float) -> float:
    """Return the largest estimate of a point that may be as near as one estimated at `enough`."""
    return min(largest_estimate(estimator, row, largest_square(estimator, row, enough)), _LARGEST)
