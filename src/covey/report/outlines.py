"""A polygon around the rows of each cluster: concave, valid, and apart from the others.

It is an alpha shape (Edelsbrunner et al. 1983) by edge length: the Delaunay triangles and edges
that are short, widened to hold the rows that thinning dropped. Where two overlap, each place goes
to the cluster of the nearest row.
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
_FEW = 12  # so few places show no bay
_FINEST_GAP = 0.03  # of the cluster's width; narrower bays are filled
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
    # A row is within 0.71 cells of its cell's centre; the rest is for rounding and simplifying.
    margin = max(0.85, _MARGIN / cell)
    shape = shapely.buffer(_alpha_shape(steps // cell * 1.0), margin, quad_segs=3)
    shape = shapely.simplify(shape, margin / 10)
    shape = shapely.transform(shape, lambda cells: sites.to_plane(label, (cells + 0.5) * cell))
    return on_globe(_valid(shape)) if geo else _valid(shape)


def _alpha_shape(places: Floats) -> Shape:
    """Return polygons, lines and points that together hold distinct places with whole numbers."""
    cloud = shapely.linestrings(places[[0, *range(len(places))]])  # far cheaper than many points
    if len(places) <= _FEW:
        return shapely.convex_hull(cloud)
    tree, width = KDTree(places), np.ptp(places, axis=0).max()
    spacings = np.sort(tree.query(places, [_NEIGHBORS + 1])[0][:, 0])
    gap = max(_GAP * spacings[int(_SHARE * len(places))], _FINEST_GAP * width)
    if gap >= width or not len(triangles := shapely.get_parts(shapely.delaunay_triangles(cloud))):
        return shapely.convex_hull(cloud)
    keys = places @ [1 << 20, 1]
    order = np.argsort(keys)
    rings = order[np.searchsorted(keys[order], shapely.get_coordinates(triangles) @ [1 << 20, 1])]
    corners = rings.reshape(-1, 4)[:, :3]
    sides = np.sort(np.stack([corners, np.roll(corners, 1, axis=1)], axis=2), axis=2)
    lengths = np.linalg.norm(places[sides[..., 0]] - places[sides[..., 1]], axis=2)
    longest, smallest = lengths.max(axis=1), np.full(len(places), np.inf)
    np.minimum.at(smallest, corners, longest[:, None])
    # A place with under two short edges keeps its smallest triangle, so as to be no whisker.
    smallest[np.bincount(sides[lengths <= gap].ravel(), minlength=len(places)) > 2] = 0
    kept = longest <= np.where((smallest[corners] == longest[:, None]).any(axis=1), 1.5, 1) * gap
    numbers = sides @ [len(places), 1]
    bare = np.setdiff1d(numbers[~kept][lengths[~kept] <= gap], numbers[kept].ravel())
    lines = np.column_stack(np.divmod(bare, len(places)))
    alone = np.ones(len(places), bool)
    alone[corners[kept]] = alone[lines] = False
    body = shapely.coverage_union_all(triangles[kept])
    return shapely.geometrycollections(
        [body, *shapely.linestrings(places[lines]), *shapely.points(places[alone])]
    )


def on_globe(shape: Shape) -> Shape:
    """Cut a shape at the antimeridian and the poles, as RFC 7946 requires."""
    if shape.is_empty or _GLOBE.covers(shape):
        return shape
    turned = [shapely.transform(shape, np.array([turn, 0]).__add__) for turn in (-360, 0, 360)]
    joined = shapely.union_all(list(map(_valid, turned)))
    return shapely.normalize(_valid(shapely.intersection(joined, _GLOBE)))


def _valid(shape: Shape) -> Shape:
    """Drop stray lines and points, and mend what rounding broke."""
    if shape.geom_type == "GeometryCollection" or not shape.is_valid or not shape.area:
        parts = shapely.get_parts(shapely.make_valid(shape))
        shape = shapely.union_all(parts[shapely.area(parts) > 0])
    return shape if shape.area else shapely.Polygon()


def _separate(shapes: Shapes, sites: Sites, geo: bool, groups: Indices) -> None:
    """Share out each overlap, in place, and leave a hairline between the two sides."""

    def places_near(label: int, bounds: Floats, reach: Floats) -> Floats:
        places = sites.to_plane(label, sites.steps_of(label).astype(np.float64) + 0.5)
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
