"""The flags, by topic. Nothing here imports NumPy, so that `covey --help` answers at once."""
