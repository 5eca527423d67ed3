"""The valley guard: find the basins of density, join their peaks, and take in strays."""
