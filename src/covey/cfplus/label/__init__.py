"""Labelling rows by their nearest microcluster."""
