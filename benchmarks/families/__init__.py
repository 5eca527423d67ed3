"""Seeded families of labelled sets. Importing this registers them all."""

from benchmarks.families import backgrounds, shapes
from benchmarks.families.registry import HELD_OUT, TUNING, draw, generated

__all__ = ["HELD_OUT", "TUNING", "backgrounds", "draw", "generated", "shapes"]
