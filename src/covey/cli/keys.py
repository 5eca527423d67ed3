"""What --by and --summarize name: columns, and parts of times."""

from collections.abc import Sequence

from covey.cli.choice import listed_names
from covey.core.errors import CoveyError
from covey.core.words import listed
from covey.io.groups import Key
from covey.io.source import Source
from covey.io.times import PARTS, holds_times


def group_keys(source: Source, lists: Sequence[str]) -> list[Key]:
    return list(
        dict.fromkeys(read_key(source, name, "--by") for name in listed_names(source, lists))
    )


def read_key(source: Source, text: str, flag: str) -> Key:
    """A column's own name comes first, so "month" is a part of a time only if no column has it."""
    column, colon, part = text.rpartition(":")
    part = part.strip().lower()
    if text in source.names or (not colon and (source.match(text) or part not in PARTS)):
        return Key(source.find(text))
    if part not in PARTS:
        raise CoveyError(
            f'{flag} {text}: a time has no part "{part}". Take one of {listed(PARTS)}.'
        )
    names = [source.find(column)] if colon else source.names
    times = [name for name in names if holds_times(source, name)]
    if len(times) == 1:
        return Key(times[0], part)
    if times:
        raise CoveyError(
            f"{source.name} has times in {listed(times)}. Give {flag} {times[0]}:{part}."
        )
    what = f'"{names[0]}" holds no times' if colon else f'has no column "{text}", and none of times'
    raise CoveyError(f"{flag} {text}: {'the column' if colon else source.name} {what}.")
