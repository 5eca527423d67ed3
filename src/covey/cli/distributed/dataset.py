"""An output that workers write: a folder of Parquet files, which appear only once all are whole."""

import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from pyarrow.fs import FileSelector

from covey.core.errors import CoveyError
from covey.io.locations import Location, Url, locate

_DONE = "_SUCCESS"  # as Hadoop and Spark mark a folder that is complete
_OWN_NAME = re.compile(rf"part-\d+\.parquet|{_DONE}")
_MOVERS = 16  # on an object store a move is a copy, which the store makes while the thread waits


def check_dataset(output: str, inputs: Sequence[Location]) -> None:
    """Refuse an output whose replacement would lose anything but an earlier output."""
    place = locate(output)
    if any(f"{each.name}/".startswith(f"{place.name}/") for each in inputs):
        raise CoveyError(f"{place.name} is an input, and is never replaced. Name another output.")
    for name in _contents(place):
        if not _OWN_NAME.fullmatch(name):
            raise CoveyError(
                f"Cannot write {place.name}: it is a folder with other files, such as {name}. "
                "Name another output."
            )


@contextmanager
def staged_dataset(output: str) -> Iterator[Callable[[], Url]]:
    """Yield a function that gives the URL for the next file. They move if the block ends well."""
    place, url = locate(output), Url.of(output)
    assert url is not None
    hidden = f".covey-{secrets.token_hex(4)}.partial"
    drafts = place.at(str(PurePosixPath(place.path).with_name(hidden)))
    names: list[str] = []

    def next_file() -> Url:
        names.append(f"part-{len(names):05}.parquet")
        return _beside(url, f"{hidden}/{names[-1]}")

    try:
        place.filesystem.create_dir(drafts.path)
        yield next_file
        _commit(drafts, place, names)
    finally:
        with suppress(FileNotFoundError):
            place.filesystem.delete_dir(drafts.path)


def _commit(drafts: Location, place: Location, names: list[str]) -> None:
    files = place.filesystem
    if place.exists():
        (files.delete_dir if place.is_folder() else files.delete_file)(place.path)
    try:
        files.create_dir(place.path)
        with ThreadPoolExecutor(_MOVERS) as pool:
            moves = ((f"{drafts.path}/{name}", f"{place.path}/{name}") for name in names)
            list(pool.map(lambda move: files.move(*move), moves))
    except BaseException:
        files.delete_dir(place.path)
        raise
    files.open_output_stream(f"{place.path}/{_DONE}").close()


def _beside(url: Url, name: str) -> Url:
    """Return the URL of a name in the same folder, with the same login and settings."""
    start, mark, query = url.whole.partition("?")
    sibling = Url(f"{url.rstrip('/').rpartition('/')[0]}/{name}")
    sibling.whole = f"{start.rstrip('/').rpartition('/')[0]}/{name}{mark}{query}"
    return sibling


def _contents(place: Location) -> list[str]:
    if not place.is_folder():
        return []
    return [info.base_name for info in place.filesystem.get_file_info(FileSelector(place.path))]
