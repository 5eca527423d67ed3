"""The constants of CFPlus that move labels. `python -m benchmarks.constants` measures each."""

HALVINGS = 3  # links must be this many octaves longer than cells, to serve sparse and dense alike
FINE_CELLS = 1 << 14  # so many cost a few milliseconds, however few microclusters they make
FREE_GROWTH = 1.5  # and so many for each microcluster cost little more than those do
LINKED_SHARE = 0.98  # of the points, whose neighbourhoods an automatic threshold spans
THRESHOLD_FACTOR = 1.6
LEAST_FACTOR = 0.6
