"""Families of clusters in a background: even, sloping, clumped, or ending at an edge."""

import numpy as np

from benchmarks.families.parts import (
    Noise,
    arc,
    box,
    gaussian,
    polyline,
    size,
    spread,
)
from benchmarks.families.registry import held_out, tuning


def scatter(random, count, chance):
    """Noise in a square 100 wide, thinned by `chance(x, y)`, which is from 0 to 1."""
    rows = box(random, count, (0, 0), (100, 100))
    return rows[random.random(count) < chance(*rows.T / 100)].view(Noise)


def spots(random, count, rows, width):
    """Gaussians that lie apart in that square."""
    centers = 10 + np.array(spread(random, count, 80 / 1.45 / count**0.5))
    return [gaussian(random, size(random, *rows), at, random.uniform(*width)) for at in centers]


@tuning
def even_background(random):
    noise = scatter(random, size(random, 1000, 6000), lambda x, y: 1)
    return [*spots(random, size(random, 3, 20), (60, 200), (0.6, 1.5)), noise]


@tuning
def sloping_background(random):
    noise = scatter(random, 12_000, lambda x, y: 10 ** (x - 1))
    return [*spots(random, 10, (80, 200), (0.6, 1.2)), noise]


@tuning
def clumped_background(random):
    seeds = np.repeat(box(random, 1200, (0, 0), (100, 100)), random.poisson(3, 1200), axis=0)
    noise = (seeds + random.normal(0, 0.4, seeds.shape)).view(Noise)
    return [*spots(random, 10, (100, 300), (0.8, 1.4)), noise]


@tuning
def coast_background(random):
    def on_land(x, y):
        return y < 0.6 + 0.3 * np.sin(8 * x)

    towns = spots(random, 16, (80, 200), (0.6, 1.2))
    inland = [rows for rows in towns if on_land(*rows.mean(axis=0) / 100)]
    return [*inland, scatter(random, 6000, on_land)]


@tuning
def stops_on_a_route(random):
    corners = np.cumsum(random.uniform(-1000, 3000, (5, 2)), axis=0)
    stops = [gaussian(random, size(random, 600, 3000), corner, 10) for corner in corners]
    return [*stops, polyline(random, 4000, corners, 5).view(Noise)]


@tuning
def sparse_and_dense_in_light_noise(random):
    """The wide even cluster is a plateau of density, but no background."""
    wide = box(random, size(random, 1500, 2500), (5, 5), (55, 60))
    dense = [box(random, 500, (x, y), (x + 8, y + 8)) for x, y in ((70, 10), (70, 45), (25, 75))]
    return [wide, *dense, scatter(random, size(random, 100, 300), lambda x, y: 1)]


@held_out
def fading_background(random):
    noise = scatter(random, 15_000, lambda x, y: np.exp(-6 * ((x - 0.5) ** 2 + (y - 0.5) ** 2)))
    return [*spots(random, 8, (100, 300), (0.6, 1.2)), noise]


@held_out
def stepped_background(random):
    noise = scatter(random, 9000, lambda x, y: np.where(x + y > 1, 1, 0.3))
    return [*spots(random, 12, (80, 200), (0.6, 1.2)), noise]


@held_out
def rings_in_background(random):
    rings = [arc(random, 1200, center, 15, 0.4) for center in ((28, 30), (70, 66))]
    return [*rings, scatter(random, 3000, lambda x, y: 1)]
