"""The constants of CFPlus that move labels. `python -m benchmarks.constants` measures each."""

HALVINGS = 5  # cells can be this many octaves finer than links, to serve sparse and dense alike
LINKED_SHARE = 0.98  # of the points, whose neighbourhoods an automatic threshold spans
LINK_MARGIN = 1.3  # for the widest chance gap in a curve
