"""The error for an engine whose libraries are not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, kind: type[Exception] = ModuleNotFoundError) -> Iterator[None]:
    """Tell the user which extra to install, if an import in this block finds no module."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise kind(
            f"{extra.title()} support needs {error.name}, which is not installed. "
            f'Run: pip install "covey[{extra}]"'
        ) from error
