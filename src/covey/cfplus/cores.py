"""Dense places and their borders, as in DBSCAN (Ester et al. 1996)."""

import numpy as np

from covey.core.arrays import Floats, Indices
from covey.jit.decorators import inline, kernel
from covey.jit.threads import parallel_map, spans
from covey.neighbors.tree import FAN, LEAF, Tree, enclose

_STACK = 16 * FAN  # for the deepest tree


def hosts_of(tree: Tree, weights: Floats, radius: float, least: float) -> Indices:
    """Return for each point the nearest dense one within the radius, or -1.

    A point is dense, and so its own host, if the weight within the radius is at least `least`.
    """
    is_dense = _surroundings(tree, weights, radius)[0] >= least
    return _surroundings(tree, is_dense.astype(np.float64), radius)[1]


def _surroundings(tree: Tree, weights: Floats, radius: float) -> tuple[Floats, Indices]:
    """Return the weight within the radius of each point, and the nearest point there with any."""
    n_leaves, columns = -(-len(weights) // LEAF), tree.points.shape[1]
    sums, closest = np.zeros((n_leaves, LEAF)), np.full((n_leaves, LEAF), -1)

    def visit(span: slice) -> None:
        scratch = np.zeros((columns + 2, LEAF)), np.empty((2, columns)), np.empty(_STACK, np.int64)
        _visit(tree, weights, radius**2, span.start, *scratch, sums[span], closest[span])

    parallel_map(visit, spans(n_leaves, 4096 // columns**2 + 1))
    return sums.ravel()[: len(weights)], closest.ravel()[: len(weights)]


@kernel
def _visit(
    tree: Tree,
    weights: Floats,
    limit: float,
    first: int,
    lanes: Floats,
    box: Floats,
    stack: Indices,
    sums: Floats,
    closest: Indices,
) -> None:
    """A leaf's points ask together, one in each lane, so that one walk serves them all."""
    for leaf in range(len(sums)):
        points = tree.points[(first + leaf) * LEAF : (first + leaf + 1) * LEAF]
        enclose(points, box)
        for lane in range(LEAF):
            lanes[-1, lane] = np.inf
            for column in range(points.shape[1]):
                lanes[column, lane] = points[min(lane, len(points) - 1), column]
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if node < tree.first_leaf:
                for child in range(FAN):
                    stack[depth] = FAN * node + 1 + child
                    depth += (
                        _gap(box, tree.boxes[node, :, 0, child], tree.boxes[node, :, 1, child])
                        <= limit
                    )
                continue
            start = (node - tree.first_leaf) * LEAF
            for other in range(start, min(start + LEAF, len(weights))):
                point = tree.points[other]
                if (weights[other] > 0) & (_gap(box, point, point) <= limit):
                    _meet(lanes, point, other, weights[other], limit, sums[leaf], closest[leaf])


@inline
def _gap(box: Floats, low: Floats, high: Floats) -> float:
    square = 0.0
    for column in range(len(low)):
        square += max(low[column] - box[1, column], box[0, column] - high[column], 0.0) ** 2
    return square


@inline
def _meet(
    lanes: Floats,
    point: Floats,
    other: int,
    weight: float,
    limit: float,
    sums: Floats,
    closest: Indices,
) -> None:
    """The last two rows of `lanes` are the squared distances to this point and to the closest."""
    squares, least = lanes[-2], lanes[-1]
    for lane in range(len(squares)):
        squares[lane] = 0.0
    for column in range(len(point)):
        value, asking = point[column], lanes[column]
        for lane in range(len(squares)):
            squares[lane] += (asking[lane] - value) ** 2
    for lane in range(len(squares)):
        is_within = squares[lane] <= limit
        sums[lane] += weight if is_within else 0.0
        closest[lane] = other if is_within & (squares[lane] < least[lane]) else closest[lane]
        least[lane] = min(least[lane], squares[lane])
