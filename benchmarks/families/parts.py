"""The pieces that the families are made of."""

import numpy as np

TURN = 2 * np.pi


class Noise(np.ndarray):
    """Rows that belong to no cluster."""


def size(random, fewest, most):
    return int(np.exp(random.uniform(np.log(fewest), np.log(most))))


def gaussian(random, count, center, width=1.0, angle=0.0):
    return rotate(random.normal(size=(count, len(center))) * width, angle) + center


def box(random, count, low, high):
    return random.uniform(low, high, (count, len(low)))


def sphere(random, count, center, radius):
    directions = random.normal(size=(count, len(center)))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) * radius + center


def ball(random, count, center, outer, inner=0.0):
    power = len(center)
    radii = random.uniform(inner**power, outer**power, (count, 1)) ** (1 / power)
    return sphere(random, count, center, radii)


def curve(random, count, path, blur, even=False):
    """Rows along `path`, which maps 0 to 1 to a tuple of coordinates."""
    rows = np.column_stack(path(np.linspace(0, 1, count) if even else random.random(count)))
    return rows + random.normal(0, blur, rows.shape)


def line(random, count, start, end, blur, even=False):
    return curve(
        random, count, lambda t: (start + np.outer(t, np.subtract(end, start))).T, blur, even
    )


def arc(random, count, center, radius, blur, turns=(0, 1), even=False):
    def path(t):
        angle = TURN * (turns[0] + t * (turns[1] - turns[0]))
        return center[0] + radius * np.cos(angle), center[1] + radius * np.sin(angle)

    return curve(random, count, path, blur, even)


def polyline(random, count, corners, blur):
    along = np.cumsum([0, *np.linalg.norm(np.diff(corners, axis=0), axis=1)])
    columns = np.transpose(corners)
    return curve(
        random, count, lambda t: [np.interp(t * along[-1], along, c) for c in columns], blur
    )


def lattice(random, low, high, step, jitter=0.0):
    axes = [np.arange(start, end + step / 2, step) for start, end in zip(low, high, strict=True)]
    rows = np.stack(np.meshgrid(*axes), -1).reshape(-1, len(low))
    return rows + random.uniform(-jitter, jitter, rows.shape) * step


def rotate(rows, angle):
    turned = rows.copy()
    turned[:, :2] = rows[:, :2] @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    return turned


def spread(random, count, gap, columns=2):
    """Random centres at least `gap` apart, and not much farther."""
    side, centers = 1.45 * gap * count ** (1 / columns), []
    while len(centers) < count:
        center = random.uniform(0, side, columns)
        if all(np.linalg.norm(center - other) >= gap for other in centers):
            centers.append(center)
    return centers


def with_noise(random, parts, share):
    rows = np.concatenate(parts)
    margin = 0.1 * np.ptp(rows, axis=0)
    noise = box(random, int(share * len(rows)), rows.min(0) - margin, rows.max(0) + margin)
    return [*parts, noise.view(Noise)]
