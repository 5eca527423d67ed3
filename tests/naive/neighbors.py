"""Nearest neighbours by comparing all pairs."""

import numpy as np


def squared_distances(queries, points):
    squares = np.zeros((len(queries), len(points)))
    for column in range(points.shape[1]):
        squares += (points[:, column].astype(float) - queries[:, column, None].astype(float)) ** 2
    return squares


def nearest(points, queries, k):
    """Return rows of `points` and squared distances; ties go to the smaller coordinates."""
    by_coordinates = np.lexsort(points.T[::-1])
    squares = squared_distances(queries, points[by_coordinates])
    order = np.argsort(squares, axis=1, kind="stable")[:, :k]
    return by_coordinates[order], np.take_along_axis(squares, order, axis=1)


def nearest_others(points, k):
    rows, squares = nearest(points, points, len(points))
    others = rows != np.arange(len(points))[:, None]
    shape = len(points), len(points) - 1
    return rows[others].reshape(shape)[:, :k], squares[others].reshape(shape)[:, :k]
