"""Communities of the neighbour graph, for points that fill too many dimensions to have valleys."""
