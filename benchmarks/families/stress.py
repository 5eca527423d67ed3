"""Sets of the sizes and kinds that the suites lack: no structure, many clusters, long rings."""

import numpy as np


def gaussians(random, centers, sizes, widths=1.0):
    """Return shuffled rows and their true clusters."""
    truth = random.permutation(np.repeat(np.arange(len(centers)), sizes))
    noise = random.normal(size=(len(truth), np.shape(centers)[1]))
    return np.asarray(centers)[truth] + noise * np.resize(widths, len(centers))[truth, None], truth


def grid(count, step, columns=2):
    side = int(np.ceil(count ** (1 / columns) - 1e-9))
    return step * np.indices([side] * columns, float).reshape(columns, -1).T[:count]


def rings(random, n_rows, width):
    truth, angles = np.arange(n_rows) % 2, random.uniform(0, 2 * np.pi, n_rows)
    places = np.c_[np.cos(angles), np.sin(angles)] * (1 + truth[:, None]) / 2
    return random.normal(places, width), truth


def scanned_sheets(random, size):
    """Return three surfaces, each scanned ten times as densely in one part as in the rest."""
    sheets = random.random((3, size, 3)) * [10, 10, 0.01]
    sheets[:, : size // 2, :2] = sheets[:, : size // 2, :2] / 3 + 3
    sheets[..., 2] += [[0], [4], [8]]
    return sheets.reshape(-1, 3), np.repeat(range(3), size)


def stress_sets():
    """Yield rows and their true clusters."""
    random = np.random.default_rng(0)
    for shape in (30, 2), (50, 3), (300, 1), (300, 2), (3_000, 1), (3_000, 7), (25_000, 2):
        for draw in random.random, random.standard_normal:
            # Two far copies, as any noise at all would make the score of one cluster 0.
            yield np.r_[draw(shape), draw(shape) + 100], np.repeat([0, 1], shape[0])
    for n_rows in 2_000, 5_000, 20_000:
        yield rings(random, n_rows, 0.05)
        yield rings(random, n_rows, 0.0)
    for count, size in (4, 10), (500, 16), (2_500, 30):
        yield gaussians(random, grid(count, 12), size)
    yield gaussians(random, grid(8, 5, 7), 1_000)
    yield scanned_sheets(random, 3_000)
    rows, truth = gaussians(random, grid(2, 4), 50_000)
    yield np.round(3 * rows), truth
