"""Families of clusters of many shapes, with little or no noise."""

import numpy as np

from benchmarks.families.parts import (
    TURN,
    Noise,
    arc,
    ball,
    box,
    curve,
    gaussian,
    lattice,
    line,
    polyline,
    rotate,
    size,
    spread,
    with_noise,
)
from benchmarks.families.registry import held_out, tuning


@tuning
def rings(random):
    count = size(random, 200, 900)
    return [arc(random, count, (0, 0), radius, 0.12) for radius in range(1, random.integers(3, 5))]


@tuning
def noisy_rings(random):
    count = size(random, 350, 800)
    return with_noise(random, [arc(random, count, (0, 0), r, 0.2) for r in (1, 5)], 0.08)


@tuning
def thin_circles(random):
    count = size(random, 150, 1000)
    return [arc(random, count, center, 1, 0.004) for center in spread(random, 4, 2.3)]


@tuning
def moons(random):
    count, blur = size(random, 150, 1500), random.uniform(0.04, 0.1)
    return [
        arc(random, count, (0, 0), 1, blur, (0, 0.5)),
        arc(random, count, (1, 0.5), 1, blur, (0.5, 1)),
    ]


@tuning
def parabolas(random):
    count = size(random, 300, 700)
    cap = curve(random, count, lambda t: (4 * t - 2, 2 - 3 * (2 * t - 1) ** 2), 0.22)
    return [
        cap,
        (2, -0.6) - curve(random, count, lambda t: (4 * t - 2, 2 - 3 * (2 * t - 1) ** 2), 0.22),
    ]


@tuning
def spirals(random):
    count, arms = size(random, 250, 1200), random.integers(2, 4)

    def path(t):
        angle = 1.6 * TURN * np.sqrt(0.02 + t)
        return angle * np.cos(angle), angle * np.sin(angle)

    return [rotate(curve(random, count, path, 0.13), TURN * arm / arms) for arm in range(arms)]


@tuning
def even_curves(random):
    count = size(random, 100, 400)
    return [arc(random, count, (0, 0), radius, 0.005, (0, 0.8), even=True) for radius in (2, 3, 4)]


@tuning
def stripes(random):
    count = size(random, 300, 2500)
    return [
        box(random, count, (1.7 * x, 0), (1.7 * x + 1, 16)) for x in range(random.integers(2, 5))
    ]


@tuning
def long_gaussians(random):
    count = size(random, 100, 1200)
    return [gaussian(random, count, (0, 7 * y), (12, 1)) for y in range(random.integers(3, 5))]


@tuning
def zigzags(random):
    count = size(random, 100, 400)
    corners = np.array([(0, 0), (1, 2), (2, 0), (3, 2), (4, 0)])
    parts = [polyline(random, count, np.add(corners, (0, 2.2 * level)), 0.06) for level in range(3)]
    return with_noise(random, parts, 0.1 * random.integers(2))


@tuning
def smile(random):
    count = size(random, 80, 400)
    eyes = [gaussian(random, count, (x, 0.35), 0.04) for x in (-0.35, 0.35)]
    mouth = arc(random, count, (0, 0), 0.55, 0.02, (0.58, 0.92))
    return [*eyes, mouth, arc(random, 3 * count, (0, 0), 1, 0.02)]


@tuning
def cross_arms(random):
    count = size(random, 150, 600)
    return [
        rotate(gaussian(random, count, (3.2, 0), (1, 0.15)), TURN * arm / 4) for arm in range(4)
    ]


@tuning
def filled_shapes(random):
    count = size(random, 100, 1000)
    corner = [box(random, count, (0, 0), (4, 0.9)), box(random, count, (0, 0.9), (0.9, 5))]
    return [
        np.concatenate(corner),
        ball(random, count, (3, 3), 1.3),
        box(random, count, (5, 0), (7, 4)),
    ]


@tuning
def close_boxes(random):
    count = size(random, 250, 1500)
    gap = random.uniform(3.5, 6) / np.sqrt(count)
    return [box(random, count, (x, 0), (x + 1, 1)) for x in (0, 1 + gap)]


@tuning
def diamonds(random):
    grid = lattice(random, (0, 0), (1, 1), 1 / size(random, 14, 26), random.uniform(0.2, 0.5))
    return [rotate(grid, TURN / 8), rotate(np.add(grid, (1.04, -1.04)), TURN / 8)]


@tuning
def lattices(random):
    step, jitter = 1 / size(random, 8, 25), 0.1 * random.integers(2)
    return [
        lattice(random, (x, 0), (x + 1, 1.5), step, jitter) for x in np.arange(3) * (1 + 2.5 * step)
    ]


@tuning
def frames(random):
    rows = box(random, size(random, 2500, 7000), (-3, -3), (3, 3))
    reach = np.abs(rows).max(axis=1)
    return [rows[reach < 0.8], rows[(reach > 1.3) & (reach < 1.9)], rows[reach > 2.5]]


@tuning
def few_gaussians(random):
    count = size(random, 100, 700)
    return [gaussian(random, count, center) for center in spread(random, random.integers(3, 6), 5)]


@tuning
def touching_pair(random):
    count = size(random, 200, 2000)
    return [
        gaussian(random, count, (0, 0)),
        gaussian(random, count, (random.uniform(3.6, 4.6), 0), (1, 1.5)),
    ]


@tuning
def many_gaussians(random):
    count = size(random, 40, 200)
    return [gaussian(random, count, center) for center in spread(random, size(random, 12, 40), 4.5)]


@tuning
def touching_balls(random):
    corners = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]) * 0.78
    count = size(random, 100, 500)
    return [ball(random, count, corner, 1) for corner in corners]


@tuning
def unequal_widths(random):
    count = size(random, 100, 600)
    places = (((0, 0), 3), ((11, 0), 0.3), ((13, 2), 0.3), ((4, 13), 1))
    return [gaussian(random, count, center, width) for center, width in places]


@tuning
def unequal_sizes(random):
    count = size(random, 500, 3000)
    small = [
        gaussian(random, count // 15, (7 * np.cos(a), 7 * np.sin(a)), 0.5) for a in (0, 1, 2.5)
    ]
    return [gaussian(random, count, (0, 0), 1.4), *small]


@tuning
def target(random):
    count = size(random, 300, 600)
    corners = [gaussian(random, 4, (x, y), 0.06) for x in (-3, 3) for y in (-3, 3)]
    return [gaussian(random, count, (0, 0), 0.25), ball(random, count, (0, 0), 1.9, 1.5), *corners]


@tuning
def bridged(random):
    count = size(random, 200, 1200)
    bridge = line(random, count // 20, (1, 0), (2.5, 0), 0.02, even=True).view(Noise)
    return [ball(random, count, (0, 0), 1), ball(random, count, (3.5, 0), 1), bridge]


@tuning
def shapes_in_noise(random):
    count = size(random, 300, 1500)
    wave = curve(random, count, lambda t: (10 * t, np.sin(9 * t)), 0.15)
    parts = [wave, ball(random, count, (2, 4), 1.8, 1.1), box(random, count, (5, 3), (9, 4.5))]
    return with_noise(random, [*parts, gaussian(random, count // 3, (5, -3), 0.4)], 0.2)


@tuning
def shells(random):
    count = size(random, 300, 1500)
    return [ball(random, count, (0, 0, 0), 1), ball(random, count, (0, 0, 0), 4.2, 3.8)]


@tuning
def helices(random):
    count = size(random, 250, 1500)
    strand = lambda t: (np.cos(2 * TURN * t), np.sin(2 * TURN * t), 6 * t)  # noqa: E731
    return [rotate(curve(random, count, strand, 0.1), angle) for angle in (0, np.pi)]


@tuning
def heavy_tails(random):
    count = size(random, 120, 800)
    return [random.standard_t(3, (count, 2)) + center for center in spread(random, 4, 7)]


@tuning
def tiny_groups(random):
    return [
        ball(random, size(random, 25, 60), c, random.uniform(0.2, 1))
        for c in spread(random, 9, 3, 3)
    ]


@tuning
def uneven_rings(random):
    """Density changes up to fivefold along each ring, as when a hand draws it."""

    def path(t, radius):
        angle = TURN * t + random.uniform(0.1, 0.22) * np.sin(3 * TURN * t + radius)
        return radius * np.cos(angle), radius * np.sin(angle)

    count = size(random, 150, 1500)
    return [curve(random, count, lambda t, r=r: path(t, r), 0.08) for r in (1.5, 3, 4.5)]


@tuning
def thinning_spirals(random):
    def path(t):
        angle = 2 + 1.5 * TURN * t
        return angle * np.cos(angle), angle * np.sin(angle)

    count = size(random, 250, 1000)
    return [rotate(curve(random, count, path, 0.2), angle) for angle in (0, np.pi)]


@tuning
def sparse_curves(random):
    count = size(random, 80, 160)
    steep = [curve(random, count, lambda t: (np.sin(8 * t), 6 * t), 0.07) for _ in range(3)]
    parts = [np.add(part, (2.6 * place, 0)) for place, part in enumerate(steep)]
    return with_noise(random, parts, 0.15 * random.integers(2))


@tuning
def converging_paths(random):
    count = size(random, 300, 2500)
    return [
        curve(random, count, lambda t, y=y: (8 * t, y * (0.45 + t * t) + np.sin(5 * t)), 0.06)
        for y in range(4)
    ]


@tuning
def sprayed_shapes(random):
    """Each shape is a row of overlapping dabs, so its density is lumpy."""
    count = size(random, 15, 60)
    strokes = [arc(random, 22, (0, 0), 4, 0.1, (0, 0.6), even=True)]
    strokes += [line(random, 9, (-2, y), (2.5, y), 0.15, even=True) for y in (1, -1.2)]
    return [
        np.concatenate([ball(random, size(random, count, 2 * count), dab, 0.55) for dab in stroke])
        for stroke in strokes
    ]


@tuning
def overlapping_gaussians(random):
    count = size(random, 100, 600)
    return [
        gaussian(random, count, center) for center in spread(random, random.integers(3, 6), 3.5)
    ]


@tuning
def necked_lattice(random):
    rows = lattice(random, (-3, -3), (6, 3), 1 / random.uniform(3, 6), 0.35)
    small = np.linalg.norm(rows - (3.5, 0), axis=1) < 1.3
    return [rows[(np.linalg.norm(rows, axis=1) < 2.35) & ~small], rows[small]]


@tuning
def dense_in_sparse(random):
    count = size(random, 150, 700)
    return [gaussian(random, count, (0, 0), 0.35), gaussian(random, count, (4.5, 0), 1.7)]


@tuning
def small_mixture(random):
    return [
        gaussian(random, size(random, 30, 120), center, random.uniform(0.5, 1.3, 2))
        for center in spread(random, 5, 5)
    ]


@held_out
def nested_bands(random):
    count = size(random, 500, 3000)
    return [ball(random, count, (0, 0), radius + 0.4, radius) for radius in (0.5, 1.5, 2.5)]


@held_out
def ring_and_blobs(random):
    count = size(random, 80, 400)
    inside = [gaussian(random, count, (x, 0), 0.45) for x in (-1.4, 1.4)]
    return [*inside, arc(random, 2 * count, (0, 0), 4.5, 0.2)]


@held_out
def waves(random):
    count = size(random, 300, 2500)
    return [
        curve(random, count, lambda t, y=y: (10 * t, y + np.sin(7 * t)), 0.13)
        for y in (0, 1.2, 2.4, 3.6)
    ]


@held_out
def maze(random):
    count = size(random, 200, 900)
    hook = np.array([(0, 0), (0, 6), (6, 6), (6, 2), (3, 2)])
    walls = [hook, [(1.5, 4), (1.5, 0.5), (8, 0.5), (8, 6)], [(3, 3.5), (4.8, 3.5), (4.8, 4.8)]]
    return [polyline(random, count, np.array(wall), 0.12) for wall in walls]


@held_out
def scattered_lines(random):
    parts = [
        rotate(line(random, size(random, 60, 300), (-1, 0), (1, 0), 0.03), random.uniform(0, TURN))
        + center
        for center in spread(random, 7, 2.3)
    ]
    return with_noise(random, parts, 0.05)


@held_out
def mixed_ellipses(random):
    return [
        gaussian(
            random,
            size(random, 80, 600),
            center,
            random.uniform(0.4, 1.5, 2),
            random.uniform(0, TURN),
        )
        for center in spread(random, random.integers(4, 10), 5.5)
    ]


@held_out
def gaussians_in_noise(random):
    count = size(random, 100, 700)
    return with_noise(random, [gaussian(random, count, c) for c in spread(random, 6, 7)], 0.3)


@held_out
def gaussians_3d(random):
    count = size(random, 70, 500)
    return [gaussian(random, count, center) for center in spread(random, 6, 5, 3)]


@held_out
def checkers(random):
    count = size(random, 80, 600)
    corners = [(x, y) for x in range(3) for y in range(3) if (x + y) % 2 == 0]
    return [box(random, count, corner, np.add(corner, 0.97)) for corner in corners]


@held_out
def graded_boxes(random):
    rows = lattice(random, (0, 0), (1, 1), 1 / size(random, 17, 32), 0.4).clip(0)
    wedge = np.column_stack([rows[:, 0] * 2, rows[:, 1] ** 1.5 * 3])
    return [wedge, (4.35, 3) - wedge]


@held_out
def unequal_discs(random):
    count = size(random, 100, 800)
    places = (((0, 0), 3), ((4.6, 1), 0.9), ((4.4, -1.2), 0.5), ((-1, 5.5), 1.7))
    return [ball(random, count, center, radius) for center, radius in places]


@held_out
def cup_and_ball(random):
    count = size(random, 150, 700)
    cup = ball(random, 3 * count, (0, 0), 3, 1.7)
    return [cup[cup[:, 1] < -0.3], ball(random, count, (0, 0.2), 1.5)]


@held_out
def linked_rings(random):
    count = size(random, 200, 1000)
    flat = [
        np.c_[arc(random, count, (1.4 * x, 0), 1, 0.05), random.normal(0, 0.05, count)]
        for x in range(3)
    ]
    return [flat[0], flat[1][:, [0, 2, 1]], flat[2]]


@held_out
def sheets(random):
    count = size(random, 300, 2000)
    layers = [box(random, count, (0, 0, z), (5, 5, z + 0.15)) for z in (0, 1.1, 2.2)]
    return [layer + np.outer(np.sin(layer[:, 0]), (0, 0, 0.5)) for layer in layers]


@held_out
def skewed(random):
    count = size(random, 150, 900)
    return [
        rotate(random.gamma(2, 0.7, (count, 2)) - 1.4, random.uniform(0, TURN)) + center
        for center in spread(random, 4, 6)
    ]


@held_out
def rounded_gaussians(random):
    count = size(random, 300, 2000)
    return [np.round(gaussian(random, count, center) * 3) for center in spread(random, 4, 5.5)]
