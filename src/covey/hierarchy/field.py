"""What holds for all the nodes, as read from a sample: their dimension and their background."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Points
from covey.core.params import Metric, Timed
from covey.hierarchy.background import Background, find_background
from covey.hierarchy.borders import NodeGraph
from covey.hierarchy.constants import CLUMPED, CLUMPED_SHARE, SAMPLE_SIZE
from covey.hierarchy.density import Neighborhoods, dimension_of
from covey.neighbors.dimension import FEW_DIMENSIONS
from covey.neighbors.hashes import hashes_of, lowest_hashes


class FieldSample(NamedTuple):
    """Some nodes, picked without regard to their order or their density."""

    points: Points
    weights: Floats
    around: Neighborhoods


class Field(NamedTuple):
    dimension: float  # that neighbourhoods fill
    axes: int  # along which the nodes spread beyond a neighbourhood
    background: Background | None
    overreaches: bool = False  # whether many lists are longer than their nodes' clusters


def field_of(graph: NodeGraph, metric: Metric, seeks_background: bool) -> Field:
    """Return the field of nodes in memory, from those up to the `SAMPLE_SIZE`-th lowest hash."""
    hashes = hashes_of(graph.points)
    some = np.flatnonzero(hashes <= hashes[lowest_hashes(hashes, SAMPLE_SIZE)[-1]])
    sample = FieldSample(
        graph.points[some].astype(float), graph.weights[some], graph.around.take(some)
    )
    return read_field(sample, graph.shared.shape[1], metric, seeks_background)


def read_field(sample: FieldSample, k: int, metric: Metric, seeks_background: bool) -> Field:
    """Return the field of nodes that each list k neighbours."""
    order = np.argsort(hashes_of(sample.points))  # so that sums do not depend on who sent them
    points, weights, around = sample.points[order], sample.weights[order], sample.around.take(order)
    most = 2 + isinstance(metric, Timed) if metric == "geo" else len(points)
    axes = min(_count_axes(points, _median(around.radii)), most)
    dimension = min(float(dimension_of(_median(around.near_spreads))), axes, FEW_DIMENSIONS)
    if not seeks_background:
        return Field(dimension, axes, None)
    background = find_background(points, weights, around, k, dimension, axes)
    # Even along a curve, a whole list reaches only twice as far as its nearer half.
    jumps = around.radii - around.near_radii > np.log(2 * CLUMPED)
    return Field(dimension, axes, background, not background and jumps.mean() > CLUMPED_SHARE)


def _count_axes(points: Points, log_radius: Floats) -> int:
    """Count the principal axes that a neighbourhood does not span. Wild rows are drawn in first."""
    offsets = (points[:1024] - _median(points[:1024])) / np.exp(log_radius)
    lengths = np.abs(offsets).max(axis=1, keepdims=True).clip(1)
    offsets *= np.minimum(1 / lengths * 1e3, 1)
    widths = 2 * np.linalg.svd(offsets, compute_uv=False) / np.sqrt(len(offsets))
    return max(int(np.count_nonzero(widths > 1)), 1)


def _median(values: Floats) -> Floats:
    return np.asarray(np.partition(values, len(values) // 2, axis=0)[len(values) // 2])
