"""Shared-nearest-neighbour clustering: its steps, its model and its distributed job."""
