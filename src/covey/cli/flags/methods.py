"""The flags of the two methods."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any, NamedTuple

from covey.cfplus.params import CFPlusParams
from covey.cli.flags.values import flag, or_auto
from covey.snn.params import DENSITIES, SNNParams

METHODS = {"cfplus": CFPlusParams, "snn": SNNParams}
_METRES = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}


class Distance(NamedTuple):
    value: float
    in_metres: bool  # whether it was given with a unit


def add_methods(parser: ArgumentParser) -> None:
    def group(title: str, params: object) -> Callable[..., None]:
        def add(name: str, kind: Callable[[str], Any], purpose: str, metavar: str = "N") -> None:
            default = getattr(params, name)
            purpose += "" if default is None else f" (default: {default})"
            flags.add_argument(flag(name), type=kind, metavar=metavar, help=purpose)

        flags = parser.add_argument_group(title)
        return add

    both = parser.add_argument_group("method").add_argument
    both("--method", choices=METHODS, help="default: cfplus, or snn if one of its flags is given")
    both(
        "--valley",
        type=or_auto(float),
        metavar="SHARE",
        help="0 to 1: how deep a dip in density separates two clusters; 0 ignores dips",
    )
    both("--assign-all", action="store_const", const=True, help="give noise to the nearest cluster")
    add = group("CFPlus", CFPlusParams)
    add(
        "threshold",
        or_auto(_distance),
        "the distance that counts as near; for geo 100m, 2km, 500ft or 1mi",
        "DISTANCE",
    )
    add("min_cluster_size", int, "smaller clusters become noise")
    add("n_clusters", int, "ask for this many clusters")
    add("max_microclusters", int, "bounds memory")
    add("branching_factor", int, "the most entries in an inner node of the tree")
    add("leaf_size", int, "the most entries in a leaf")
    add = group("SNN", SNNParams)
    add("n_neighbors", or_auto(int), "the neighbours that each point lists")
    add("min_shared", or_auto(int), "the shared neighbours that make a link strong")
    add("min_density", or_auto(int), "the least density of a core point; 0 is Jarvis-Patrick")
    add("density", str, "count the strong links, or sum the similarities", "|".join(DENSITIES))


def _distance(text: str) -> Distance:
    number, unit = re.split(rf"\s*({'|'.join(_METRES)})?$", text.lower(), maxsplit=1)[:2]
    try:
        return Distance(float(number) * _METRES.get(unit, 1), bool(unit))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a distance such as 0.5, 100m or 2km") from None
