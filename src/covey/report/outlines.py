"""A polygon around the rows of each cluster: concave, valid, and apart from the others.

It is the chi-shape (Duckham et al. 2008), which erodes the Delaunay triangulation down to an edge
length, widened to hold the rows that thinning dropped. Where two overlap, each place goes to the
cluster of the nearest row.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from covey.core.arrays import Floats, Indices, Labels, Rows
from covey.jit.threads import parallel_map, spans
from covey.report.plane import Shapes
from covey.report.sites import Boxes, Sites, choose_sites

Shape = Any

# Among even random rows, this multiple of the distance within which 99% have their 4 nearest is
# longer than nearly every Delaunay edge. So chance gaps make no bays or holes.
_NEIGHBORS, _SHARE, _GAP = 4, 0.99, 2.5
_FINEST_GAP = 0.04  # of the cluster's width; narrower bays are left in
_MARGIN = 160.0  # in grid squares, 0.25% of the cluster's width: a line or a pile has an area too
_GLOBE = shapely.box(-180, -90, 180, 90)


def trace_outlines(
    boxes: Boxes, blocks: Iterable[tuple[Rows, Labels]], groups: Indices | None = None
) -> Shapes:
    """Return a polygon or multipolygon for each cluster; an empty one if it has no row.

    `groups` numbers the clustering that each cluster is from, as only those of one are kept apart.
    """
    sites, geo = choose_sites(boxes, blocks), boxes.plane.geo
    labels = range(len(sites.cells))
    parts = parallel_map(
        lambda span: [_outline(sites, label, geo) for label in labels[span]],
        spans(len(labels), len(labels) // 500 + 1),
        "Outlines",
    )
    shapes = np.array([shape for part in parts for shape in part], object)
    if boxes.plane.whole:
        _separate(shapes, sites, geo, np.zeros(len(shapes), np.int64) if groups is None else groups)
    return np.asarray(shapely.orient_polygons(shapes))


def _outline(sites: Sites, label: int, geo: bool) -> Shape:
    cell, steps = sites.cells[label], sites.steps_of(label)
    if not len(steps):
        return shapely.Polygon()
    # Every row is within 0.71 cells of a centre. Rounding and simplifying take under 0.3 margins.
    margin = max(cell, _MARGIN)
    hull = _concave_hull((steps // cell + 0.5) * cell)
    shape = shapely.simplify(shapely.buffer(hull, margin, quad_segs=3), margin / 5)
    shape = shapely.transform(shape, lambda steps: sites.to_plane(label, steps))
    return _on_globe(_valid(shape)) if geo else _valid(shape)


def _concave_hull(places: Floats) -> Shape:
    cloud = shapely.linestrings(places[[0, *range(len(places))]])  # far cheaper than many points
    if len(places) <= _NEIGHBORS:
        return shapely.convex_hull(cloud)
    width = np.ptp(places, axis=0).max()
    spacings = KDTree(places).query(places, [_NEIGHBORS + 1])[0]
    gap = max(_GAP * np.sort(spacings[:, 0])[int(_SHARE * len(places))], _FINEST_GAP * width)
    if gap >= width:
        return shapely.convex_hull(cloud)
    # GEOS takes the length as a share of the way from the shortest edge to the longest.
    ends = shapely.get_coordinates(shapely.delaunay_triangles(cloud, only_edges=True))
    lengths = np.hypot(*(ends[::2] - ends[1::2]).T)
    if gap >= lengths.max():
        return shapely.convex_hull(cloud)
    return shapely.concave_hull(cloud, (gap - lengths.min()) / np.ptp(lengths), allow_holes=True)


def _on_globe(shape: Shape) -> Shape:
    """Cut a shape at the antimeridian and the poles, as RFC 7946 requires."""
    if _GLOBE.covers(shape):
        return shape
    turned = [shapely.transform(shape, np.array([turn, 0]).__add__) for turn in (-360, 0, 360)]
    return _valid(shapely.intersection(shapely.union_all(list(map(_valid, turned))), _GLOBE))


def _valid(shape: Shape) -> Shape:
    """Drop stray lines and points, and mend what rounding broke."""
    if shape.geom_type == "GeometryCollection" or not shape.is_valid or not shape.area:
        parts = shapely.get_parts(shapely.make_valid(shape))
        shape = shapely.union_all(parts[shapely.area(parts) > 0])
    return shape if shape.area else shapely.Polygon()


def _separate(shapes: Shapes, sites: Sites, geo: bool, groups: Indices) -> None:
    """Share out each overlap, in place, and leave a hairline between the two sides."""

    def places_near(label: int, bounds: Floats, reach: Floats) -> Floats:
        places = sites.to_plane(label, sites.steps_of(label) + 0.5)
        places[:, 0] -= 360 * (geo & (places[:, 0] > 180))
        return places[((places >= bounds[:2] - reach) & (places <= bounds[2:] + reach)).all(axis=1)]

    for one, other in _close_pairs(shapes, groups):
        if not shapely.intersects(shapes[one], shapes[other]):
            continue
        overlap = shapely.intersection(shapes[one], shapes[other])
        cells = sites.squares[[one, other]] * np.maximum(sites.cells[[one, other], None], _MARGIN)
        bounds, reach = shapely.bounds(overlap), 3 * cells.max(axis=0)
        own, others = (places_near(label, bounds, reach) for label in (one, other))
        hairline = sites.squares[[one, other]].min() / 4
        if len(others):
            won = _nearer(others, own, overlap, sites.squares[other]) if len(own) else overlap
            won = _valid(shapely.intersection(_valid(won), shapes[other]))
            shapes[one] = _valid(shapely.difference(shapes[one], _widened(won, hairline)))
        near = shapely.intersection(shapes[one], shapely.box(*bounds + np.r_[-reach, reach]))
        shapes[other] = _valid(shapely.difference(shapes[other], _widened(near, hairline)))


def _close_pairs(shapes: Shapes, groups: Indices) -> Iterable[tuple[int, int]]:
    """Yield the pairs of one group whose boxes meet."""
    order = np.argsort(groups, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(members) > 1:
            pairs = members[shapely.STRtree(shapes[members]).query(shapes[members])]
            yield from sorted(map(tuple, pairs.T[pairs[0] < pairs[1]].tolist()))


def _nearer(places: Floats, rivals: Floats, region: Shape, square: Floats) -> Shape:
    """Return where, around the region, one of the places is nearer than any rival."""
    origin = places[0]
    # On a whole-number grid, no two sites are so close that the diagram fails.
    steps = np.rint((np.concatenate([places, rivals]) - origin) / square)
    steps, firsts = np.unique(steps, axis=0, return_index=True)
    if len(steps) < 2:
        return region
    frame = shapely.box(*((shapely.bounds(region).reshape(2, 2) - origin) / square).ravel())
    diagram = shapely.voronoi_polygons(shapely.multipoints(steps), extend_to=frame, ordered=True)
    cells = shapely.make_valid(shapely.get_parts(diagram)[firsts < len(places)])
    return shapely.transform(shapely.union_all(cells), lambda steps: origin + steps * square)


def _widened(shape: Shape, distance: float) -> Shape:
    return shapely.buffer(shape, distance, quad_segs=1)
