"""Hotspots by their definitions."""

import numpy as np

from tests.naive.cfplus import distances


def first_discs(points, fences, centers, radius):
    """The first pair of discs that both hold each point, or -1."""
    held = (distances(points, fences) <= radius) & (distances(points, centers) <= radius)
    return np.where(held.any(axis=1), held.argmax(axis=1), -1)


def settled(points, weights, fence, radius):
    """Shift a disc to the mean of what it and the fence hold. Return its centre and its points."""
    fenced, center, held = distances(points, fence[None])[:, 0] <= radius, fence, None
    while True:
        before = held
        held = fenced & (weights > 0) & (distances(points, center[None])[:, 0] <= radius)
        if not held.any() or np.array_equal(held, before):
            return center, held
        center = np.average(points[held], axis=0, weights=weights[held])


def moved(points, weights, fence, radius):
    """The points of a hotspot whose fence follows its centre for as long as that gains weight."""
    best = np.zeros(len(points), bool)
    while True:
        fence, held = settled(points, weights, fence, radius)
        if weights[held].sum() <= weights[best].sum():
            return best
        best = held


def fullest_discs(points, weights, starts, radius, least):
    """Move every start, take the heaviest hotspot, and repeat. Return each point's turn, or -1."""
    weights, turns = weights.copy(), np.full(len(points), -1)
    while True:
        spots = [moved(points, weights, start, radius) for start in starts]
        held = max(spots, key=lambda held: weights[held].sum())
        if weights[held].sum() < least:
            return turns
        turns[held], weights[held] = turns.max() + 1, 0
