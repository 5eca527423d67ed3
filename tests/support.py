"""Inputs and comparisons that many tests share."""

import os

import numpy as np

SEEDS = range(int(os.environ.get("COVEY_SEEDS", 60)))
"""The seeds of the random comparisons. COVEY_SEEDS=5000 makes a long run of them."""


def same_partition(first, second):
    """Whether two labellings have the same noise and the same groups, however numbered."""
    pairs = np.unique(np.column_stack([first, second]), axis=0)
    same_noise = np.array_equal(np.asarray(first) == -1, np.asarray(second) == -1)
    return same_noise and len(pairs) == len(np.unique(first)) == len(np.unique(second))


def awkward_rows(random, most_rows=500, columns=(1, 2, 2, 3, 3, 4, 9, 17, 64)):
    """Blobs of any size and scale, perhaps with piles, rounded or sorted; and a near distance."""
    n_rows, n_columns = int(random.integers(1, most_rows)), int(random.choice(columns))
    centers = random.normal(0, 6, (random.integers(1, 8), n_columns))
    rows = centers[random.integers(len(centers), size=n_rows)]
    rows = rows + random.normal(size=rows.shape)
    if random.random() < 0.3:
        rows[random.random(n_rows) < 0.5] = rows[0]
    if random.random() < 0.2:
        rows = np.round(rows)
    if random.random() < 0.3:
        rows = rows[np.argsort(rows[:, 0])]
    near = random.uniform(0.05, 1) if n_columns < 5 else random.uniform(0.7, 1.6) * n_columns**0.5
    scale = 2.0 ** random.integers(-20, 20)
    return (rows + random.choice([0, 1e4])) * scale, near * scale


def in_background(n_even=3_000, seed=0):
    """Five tight blobs in five times as many even rows, shuffled; and their true clusters."""
    random = np.random.default_rng(seed)
    truth = random.permutation(np.repeat(np.arange(-1, 5), [n_even] + [n_even // 25] * 5))
    centers = np.array([[20, 20], [32, 24], [80, 25], [25, 75], [70, 80]])
    blobs, even = random.normal(centers[truth], 0.7), random.uniform(0, 100, (len(truth), 2))
    return np.where(truth[:, None] < 0, even, blobs), truth
