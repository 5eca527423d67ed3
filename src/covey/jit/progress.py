"""Progress bars for long steps; off unless a caller turns them on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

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
    bar: Iterable[Item] = _bar(items, desc=label, total=total, unit="block")
    return bar


def track_rows(
    batches: Iterable[Item], label: str | None, size: Callable[[Item], int], total: int | None
) -> Iterator[Item]:
    """Like `track`, counting the rows in the batches."""
    if label is None or not _shown.get():
        yield from batches
        return
    with _bar(desc=label, total=total, unit=" rows", unit_scale=True) as bar:
        for batch in batches:
            yield batch
            bar.update(size(batch))


def _bar(*items: object, **options: object) -> Any:
    from tqdm.auto import tqdm

    return tqdm(*items, delay=1, leave=False, **options)
