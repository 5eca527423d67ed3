"""Small pieces of messages."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """Return names for a message, leaving out the middle of a long list."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 2])} ... {names[-1]} ({len(names)} in all)"


def printable(text: str) -> str:
    """Escape what a terminal would act on, as names and cells come from the user's file."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
