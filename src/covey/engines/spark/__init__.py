"""The Spark engine, its input and its session."""
