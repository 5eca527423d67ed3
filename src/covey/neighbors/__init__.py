"""The k-d tree, exact nearest-neighbour search, and the neighbour graph."""
