"""`covey cluster` on an engine. Either the driver reads and writes the rows, or the workers do."""
