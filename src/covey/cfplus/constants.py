"""The constants of CFPlus that move labels. `python -m benchmarks.constants` measures each."""

HALVINGS = 5  # links must be this many octaves longer than cells, to serve sparse and dense alike
FINE_CELLS = 1 << 14  # so many cost a few milliseconds, however few microclusters they make
K_POWER = 1.0
K_LEAST = 12
LINKED_SHARE = 0.98  # of the points, whose neighbourhoods an automatic threshold spans
LINK_MARGIN = 1.3
CLUMPED = 1.25
