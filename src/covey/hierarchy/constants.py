"""The constants of the valley path that move labels. Light to import, for `covey --help`.

`python -m benchmarks.constants` measures what each one is worth.
"""

import math

# Neighbours and density
MOST_NEIGHBORS = 24  # longer lists reach across clusters of a few dozen rows
NEIGHBORS_PER_ROOT = 0.75  # times the square root of the nodes, as a small set has small clusters
FEWEST_NEIGHBORS = 7
MOST_DIMENSIONS = 5.0  # in more, tiny changes of distance would pass for deep valleys
SAMPLE_SIZE = 1 << 14  # points that stand for the whole; enough for a hundred clusters

# The valley test
CLIMB_SHARE = 0.22
OV = 1.2
DEV = 0.31
GAP_WEIGHT = 0.3
SHARE = 0.08
PRIOR = 0.04
SMALL_DOUBT = 0.37
THIN_DOUBT = 1.5
SMOOTH = 9.0

# The choice of clusters
LIFE_RATE = 1.3
PEAK_CREDIT = 3.3
THIN_DEBIT = 1.0
SHARE_POWER = 1.0

# The background
BAND = 0.6  # how far the heights of an even scatter stray, at about two standard deviations
CUT = 1.3
MOST_SKIRT = 2.0  # rows in the band above the plateau for each in it; a Gaussian's tail has 3
MOST_BELOW = 0.155  # and in all that lies below it, where a Gaussian's tail has 0.4
LEAST_CONTRAST = 1.7  # of the foreground; the tops of touching Gaussians stand lower
HOLE = 4.0  # rows that the plateau would have put in a hole; chance makes one such in 50
LONGEST_LINK = 1.3  # in the radii of its ends; longer ones take in the background around a cluster


def usual_neighbors(n_nodes: int) -> int:
    """Return how many neighbours each node should list."""
    fewest = min(FEWEST_NEIGHBORS, (n_nodes - 1) // 2)
    return max(min(round(NEIGHBORS_PER_ROOT * math.sqrt(n_nodes)), MOST_NEIGHBORS), fewest, 1)
