import numpy as np
import pytest
from scipy.spatial import ConvexHull

from covey.report.outlines import Outlines


@pytest.mark.parametrize("seed", range(10))
def test_outlines_are_the_convex_hulls_in_any_batches(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(600, 2)) * 3
    rows, labels = rows.round() if seed % 2 else rows, random.integers(-1, 4, 600).astype(np.int32)
    outlines = Outlines(4, geo=False)
    for batch in np.array_split(np.arange(600), seed + 1):
        outlines.add(rows[batch], labels[batch])
    for label, geometry in enumerate(outlines.geometries()):
        ring, hull = np.array(geometry["coordinates"][0]), ConvexHull(rows[labels == label])
        assert set(map(tuple, ring)) == set(map(tuple, hull.points[hull.vertices]))
        x, y = ring.T
        assert (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 == pytest.approx(hull.volume)  # anticlockwise


def test_piles_are_points_and_rows_in_line_are_lines():
    outlines = Outlines(2, geo=True)
    rows = np.array([[1.0, 350], [1, 350], [5, 5], [6, 6], [7, 7]])
    outlines.add(rows, np.array([0, 0, 1, 1, 1], np.int32))
    assert outlines.geometries() == [
        {"type": "Point", "coordinates": [-10, 1]},
        {"type": "LineString", "coordinates": [[5, 5], [7, 7]]},
    ]
