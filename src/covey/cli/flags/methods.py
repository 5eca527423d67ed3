"""The flags of the two methods."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any

from covey.cfplus.params import CFPlusParams
from covey.cli.flags.values import flag, or_auto
from covey.core.errors import CoveyError
from covey.core.units import Distance, read_distance, read_duration
from covey.snn.params import DENSITIES, SEARCHES, SNNParams

METHODS = {"cfplus": CFPlusParams, "snn": SNNParams}


def add_methods(parser: ArgumentParser) -> None:
    """Add a flag for each parameter, with the purpose that its method declares."""
    both = parser.add_argument_group("method")
    both.add_argument(
        "--method", choices=METHODS, help="default: cfplus, or snn if one of its flags is given"
    )
    names = [{field.name for field in fields(kind)} for kind in METHODS.values()]
    shared, added = set.intersection(*names), {"metric"}
    for kind in METHODS.values():
        own = parser.add_argument_group(kind.__name__.removesuffix("Params"))
        for field in fields(kind):
            if field.name not in added:
                added.add(field.name)
                group = both if field.name in shared else own
                group.add_argument(flag(field.name), **_flag_for(field))


def _flag_for(field: Field[Any]) -> dict[str, Any]:
    purpose = field.metadata["help"]
    if field.default is False:
        return {"action": "store_const", "const": True, "help": purpose}
    kinds: dict[str, tuple[Callable[[str], Any], str]] = {
        "threshold": (_distance, "DISTANCE"),
        "max_radius": (_distance, "DISTANCE"),
        "window": (_duration, "TIME"),
        "valley": (float, "SHARE"),
        "density": (str, "|".join(DENSITIES)),
        "search": (str, "|".join(SEARCHES)),
    }
    kind, metavar = kinds.get(field.name, (int, "N"))
    purpose += "" if field.default is None else f" (default: {field.default})"
    kind = kind if field.name in ("max_radius", "window") else or_auto(kind)
    return {"type": kind, "metavar": metavar, "help": purpose}


def _distance(text: str) -> Distance:
    try:
        return read_distance(text)
    except CoveyError:
        raise ArgumentTypeError(f"{text!r} is not a distance such as 0.5, 100m or 2km") from None


def _duration(text: str) -> float:
    try:
        return read_duration(text)
    except CoveyError:
        raise ArgumentTypeError(f"{text!r} is not a time such as 90s, 30min, 6h or 1d") from None
