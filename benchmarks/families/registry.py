"""Seeded families of small labelled sets in 2 and 3 columns.

The automatic parameters were developed on TUNING. HELD_OUT is only ever scored: once you have
changed a rule because of one of its families, move that family to TUNING.
"""

from collections.abc import Callable, Iterator
from zlib import crc32

import numpy as np

from benchmarks.families.parts import Noise
from covey.datasets import Labelled

# A family takes a random generator and returns one array of rows for each cluster.
TUNING: dict[str, Callable] = {}
HELD_OUT: dict[str, Callable] = {}


def draw(name: str, seed: int = 0) -> Labelled:
    """Return one shuffled set of a family."""
    random = np.random.default_rng([seed, crc32(name.encode())])
    parts = (TUNING | HELD_OUT)[name](random)
    numbers = [-1 if isinstance(part, Noise) else index for index, part in enumerate(parts)]
    labels = np.repeat(numbers, [len(part) for part in parts]).astype(np.int32)
    order = random.permutation(len(labels))
    return Labelled(np.asarray(np.concatenate(parts), float)[order], labels[order])


def generated(families: dict, seeds: int = 1) -> Iterator[tuple[str, Labelled]]:
    """Yield the name and the data of `seeds` sets from each family."""
    return ((name, draw(name, seed)) for name in families for seed in range(seeds))


def tuning(family):
    TUNING[family.__name__] = family
    return family


def held_out(family):
    HELD_OUT[family.__name__] = family
    return family
