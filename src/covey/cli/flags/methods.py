"""The flags of the two methods."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any, NamedTuple

from covey.cfplus.params import CFPlusParams
from covey.cli.flags.values import flag, or_auto
from covey.snn.params import DENSITIES, SEARCHES, SNNParams

METHODS = {"cfplus": CFPlusParams, "snn": SNNParams}
_METRES = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}


class Distance(NamedTuple):
    value: float
    in_metres: bool  # whether it was given with a unit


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
        "valley": (float, "SHARE"),
        "density": (str, "|".join(DENSITIES)),
        "search": (str, "|".join(SEARCHES)),
    }
    kind, metavar = kinds.get(field.name, (int, "N"))
    purpose += "" if field.default is None else f" (default: {field.default})"
    return {"type": or_auto(kind), "metavar": metavar, "help": purpose}


def _distance(text: str) -> Distance:
    number, unit = re.split(rf"\s*({'|'.join(_METRES)})?$", text.lower(), maxsplit=1)[:2]
    try:
        return Distance(float(number) * _METRES.get(unit, 1), bool(unit))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a distance such as 0.5, 100m or 2km") from None
