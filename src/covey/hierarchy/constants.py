"""The constants of the valley path that move labels. Light to import, for `covey --help`.

`python -m benchmarks.constants` measures what the scores lose without each one.
"""

import math

# Neighbours and density
MOST_NEIGHBORS = 24  # longer lists reach across clusters of a few dozen rows
NEIGHBORS_PER_ROOT = 0.75  # times the square root of the nodes, as a small set has small clusters
FEWEST_NEIGHBORS = 8  # shorter lists break one cluster into pieces
SAMPLE_SIZE = 1 << 14  # points or cells that stand for the whole; enough for a hundred clusters
CLUMPED = 1.25  # how far a measure of clumping must exceed that of an even scatter or curve
CLUMPED_SHARE = 0.2  # of the nodes, in clumps that are worth shorter lists for all

# The valley test
OVERLAP_WEIGHT = 1.3  # shared neighbours are counted along a whole border, and so stray the least
GAP_WEIGHT = 0.14  # lists reach across the gap between two lines, but no short link does
SHORT_SHARE = 0.067  # of the links across a border in even density, as `borders` weighs them
DOUBT = 2.4  # times the root of log(nodes on both sides) / neighbours: the depth of chance valleys
THIN_DOUBT = 1.4  # more in a curve, as no path leads around a chance gap in it
SMOOTH = 7.2  # a regular lattice has no counting noise; a random scatter has about 1 / SMOOTH

# The choice of clusters
PEAK_CREDIT = 2.0  # so that Gaussians which touch are not taken for parts of one object
MOST_CREDIT = 2.0  # times a group's own life, so that the arcs between chance valleys earn little

# The background, in logarithms of density
BAND = 0.6  # how far the heights of an even scatter stray, at about two standard deviations
MOST_SKIRT = 2.0  # rows in the band above the plateau for each in it; a Gaussian's tail has 3
MOST_BELOW = 0.155  # and in all that lies below it, where a Gaussian's tail has 0.4
LEAST_CONTRAST = 1.62  # of the foreground; the tops of touching Gaussians stand lower
FLAT_SHARE = 0.65  # of the rows, in one band clear of the plateau; Gaussians have half
LEAST_FILLED = 2.8  # dimensions, in a space of three or more; an even scatter shows 2.9 to 3
HOLE = 4.0  # rows that the plateau would have put in a hole; chance makes one such in 50
LONGEST_LINK = 1.3  # in the radii of its ends; longer ones take in the background around a cluster


def usual_neighbors(n_nodes: int, dimensions: int = 2) -> int:
    """Return how many neighbours each node should list. On a line, any gap cuts a short list."""
    wanted = NEIGHBORS_PER_ROOT * math.sqrt(n_nodes) * max(2 / dimensions, 1)
    fewest = min(FEWEST_NEIGHBORS, (n_nodes - 1) // 2)
    return max(min(round(wanted), MOST_NEIGHBORS, n_nodes // 2), fewest, 1)


def fewest_links(k: int) -> int:
    """Return the links of a core node. With fewer, a few repeated rows pass for a cluster."""
    return max(k // FEWEST_NEIGHBORS, 1)
