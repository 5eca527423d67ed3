"""Small pieces of messages."""

import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """Return names for a message, leaving out the middle of a long list."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 2])} ... {names[-1]} ({len(names)} in all)"


def did_you_mean(name: str, known: Sequence[str]) -> str:
    """Return a sentence that offers the known name most like a wrong one, or else lists them."""
    keys, key = {bare(each): each for each in known}, bare(name)
    close = [each for each in keys if key in each or (len(each) > 2 and each in key)]
    close += get_close_matches(key, keys, 1)
    return f'Did you mean "{keys[close[0]]}"?' if close else f"It has {listed(known, 12)}."


def bare(name: str) -> str:
    """Return a name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def printable(text: str) -> str:
    """Escape what a terminal would act on, as names and cells come from the user's file."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
