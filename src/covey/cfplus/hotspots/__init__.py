"""Hotspots: the fullest discs of at most `max_radius`, taken one after another."""
