"""Reading the values of flags."""

from argparse import ArgumentTypeError
from collections.abc import Callable


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def whole_number(least: int, most: int = 1_000_000) -> Callable[[str], int]:
    def whole(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most:,}")
        return int(text)

    return whole


def or_auto(kind: Callable[[str], object]) -> Callable[[str], object]:
    def number(text: str) -> object:
        return "auto" if text == "auto" else kind(text)

    return number
