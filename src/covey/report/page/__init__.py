"""The report: one HTML file with a map and a table, which needs no network."""
