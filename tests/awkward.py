"""Seeded point sets of the kinds that break neighbour searches."""

import numpy as np


def _blobs(random, shape):
    centers = random.uniform(-10, 10, (5, shape[1]))
    return centers[random.integers(5, size=shape[0])] + random.normal(size=shape)


def _wild(random, shape):
    points = _blobs(random, shape)
    points[::97] *= 10.0 ** random.integers(5, 140, (len(points[::97]), 1))
    return points


def _placeholders(random, shape):
    return np.where(random.random(shape) < 0.1 / shape[1], -9e30, _blobs(random, shape))


def _far_and_tight(random, shape):
    return random.normal(size=shape) * 1e-4 + 1e8 * random.integers(3, size=(shape[0], 1))


KINDS = {
    "blobs": _blobs,
    "uniform": lambda random, shape: random.random(shape),
    "lattice": lambda random, shape: random.integers(-3, 4, shape).astype(float),
    "binary": lambda random, shape: (random.random(shape) < 0.1).astype(np.uint8),
    "rounded": lambda random, shape: _blobs(random, shape).round(1),
    "line": lambda random, shape: np.outer(random.permutation(shape[0]), np.ones(shape[1])),
    "float32": lambda random, shape: (_blobs(random, shape) + 4e5).astype(np.float32),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape) ** 3,
    "tiny": lambda random, shape: _blobs(random, shape) * 1e-120,
    "wild": _wild,
    "placeholders": _placeholders,
    "far and tight": _far_and_tight,
}


def awkward(kind, rows, columns, seed=0):
    return KINDS[kind](np.random.default_rng(seed), (rows, columns))


def random_rows(random):
    """Any kind of rows in any shape, perhaps with copies."""
    size, columns = int(700 ** random.random()), int(random.choice([1, 2, 2, 3, 4, 8, 16, 17, 40]))
    rows = KINDS[random.choice(list(KINDS))](random, (size, columns))
    copied = (size * random.random(2 * size) ** 2).astype(int)
    return rows[copied] if random.random() < 0.4 else rows


def random_settings(random):
    """Any parameters of SNN without its guard."""
    k = int(random.integers(1, 25))
    shared, links = (int(value) for value in random.integers(0, k * 3 // 4 + 1, 2))
    density = str(random.choice(["count", "sum"]))
    return {
        "n_neighbors": k,
        "min_shared": shared,
        "min_density": links * (1 if density == "count" else k // 2),
        "density": density,
        "assign_all": bool(random.random() < 0.25),
    }
