"""What the defaults lose without each constant of the valley path, on the tuning sets alone.

    python -m benchmarks.constants [--quick] [NAME ...]

Each line gives the change in the mean score of both methods, with one constant at the value that
switches its rule off, or where no value does, at half of its own.
"""

import argparse
import sys
from contextlib import ExitStack
from itertools import islice
from unittest.mock import patch

import numpy as np

from benchmarks.families.stress import stress_sets
from benchmarks.quality import run, sets_of
from benchmarks.timing import print_header, print_row
from covey.cfplus import constants as of_cfplus
from covey.hierarchy import constants as of_hierarchy

CONSTANTS = {
    name: value
    for module in (of_hierarchy, of_cfplus)
    for name, value in vars(module).items()
    if name.isupper()
}
NEVER = 1e9
SWITCHED_OFF = {
    **dict.fromkeys(["NEIGHBORS_PER_ROOT", "SMOOTH", "MOST_CREDIT"], NEVER),
    **dict.fromkeys(["MOST_SKIRT", "MOST_BELOW", "HOLE", "LONGEST_LINK", "CLUMPED"], NEVER),
    **dict.fromkeys(["OVERLAP_WEIGHT", "GAP_WEIGHT"], 0.0),
    **dict.fromkeys(["DOUBT", "THIN_DOUBT", "PEAK_CREDIT", "LEAST_FILLED"], 0.0),
    **dict.fromkeys(["CLUMPED_SHARE", "LINKED_SHARE", "FLAT_SHARE"], 1),
    **{"MOST_NEIGHBORS": 100, "LEAST_CONTRAST": 0.0, "HALVINGS": 0, "LINK_MARGIN": 1.0},
}


def means(suites):
    """Return each suite's mean score over both methods."""
    return np.array(
        [
            np.mean([run(method, *each)[1] for each in sets for method in ("CFPlus()", "SNN()")])
            for sets in suites.values()
        ]
    )


def without(name):
    """Return the value that stands in for a constant, and a context in which it does."""
    value, patches = CONSTANTS[name], ExitStack()
    other = SWITCHED_OFF.get(name, type(value)(value / 2))
    for module in [each for key, each in sys.modules.items() if key.startswith("covey.")]:
        if vars(module).get(name) is value:
            patches.enter_context(patch.object(module, name, other))
    return other, patches


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(CONSTANTS), metavar="NAME")
    parser.add_argument("--quick", action="store_true", help="two sets of each suite")
    options = parser.parse_args()
    suites = {
        suite: ((each.rows, each.truth) for each in sets_of(suite) if not each.held_out)
        for suite in ("shapes", "background", "objects", "families")
    } | {"stress": stress_sets()}
    suites = {
        name: list(islice(sets, 2 if options.quick else None)) for name, sets in suites.items()
    }
    usual = means(suites)
    print_header("constant", "value", "tried", *suites)
    print_row("with all", "", "", *(f"{score:.3f}" for score in usual))
    for name in options.names:
        other, context = without(name)
        with context:
            changes = (f"{change:+z.3f}" for change in means(suites) - usual)
        print_row(f"`{name}`", CONSTANTS[name], "∞" if other == NEVER else other, *changes)


if __name__ == "__main__":
    main()
