"""Reading the values of flags."""

from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable


class Once(Action):
    """Stores a flag's value, and refuses a second one, where argparse would drop the first."""

    def __call__(
        self, parser: ArgumentParser, options: Namespace, value: object, flag: str | None = None
    ) -> None:
        given = vars(options).setdefault("given_flags", set())
        if self.dest in given:
            raise ArgumentError(self, "is given twice, but takes one value")
        given.add(self.dest)
        setattr(options, self.dest, value)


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
