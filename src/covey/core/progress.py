"""Progress bars for long steps; off unless a caller turns them on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

_shown: ContextVar[bool] = ContextVar("progress", default=False)


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Within this block, steps that last over a second draw a bar on standard error."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def track(items: Iterable[Item], label: str | None, total: int | None = None) -> Iterable[Item]:
    """Return `items`, drawing a bar as they are consumed if bars are on and there is a label."""
    if label is None or not _shown.get():
        return items
    from tqdm.auto import tqdm

    bar: Iterable[Item] = tqdm(items, desc=label, total=total, delay=1, leave=False, unit="block")
    return bar
