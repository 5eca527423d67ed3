"""Where a file lies: on this machine, or at a URL of one of Arrow's file systems."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from covey.core.errors import CoveyError

StrPath = str | os.PathLike[str]

_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs", "file")
# A secret key can hold a slash, so a login runs to the last @. Azure has its container there.
_LOGIN = r"[^/?]*:[^?]*|(?<!abfs://)(?<!abfss://)[^/?]*"
_URL = re.compile(rf"(\w{{2,}})://(?:({_LOGIN})@)?([^?]*)(\?.*)?", re.DOTALL)


class Url(str):
    """A URL that reads and prints without its login and its query, where credentials are."""

    whole: str

    @classmethod
    def of(cls, text: str) -> Self | None:
        if isinstance(text, cls):
            return text
        if not (found := _URL.fullmatch(text)):
            return None
        scheme, login, place, query = found.groups("")
        url = cls(f"{scheme}://{place}")
        login = login and quote(login, ":%") + "@"
        url.whole = f"{scheme.lower()}://{login}{quote(place, '/:@%=')}{query}"
        return url


class Location(NamedTuple):
    path: str  # within its file system
    name: str  # for messages: never with a credential
    remote: Any = None  # Arrow's file system, unless the file is on this machine

    @property
    def is_remote(self) -> bool:
        return self.remote is not None

    @property
    def filesystem(self) -> Any:
        from pyarrow.fs import LocalFileSystem

        return self.remote or LocalFileSystem()

    def at(self, path: str) -> "Location":
        """Return another place in the same file system."""
        if not self.is_remote:
            return Location(path, path)
        return Location(path, self.name.removesuffix(self.path) + path, self.remote)

    def is_folder(self) -> bool:
        return self._info().type.name == "Directory" if self.remote else Path(self.path).is_dir()

    def exists(self) -> bool:
        return self._info().type.name != "NotFound" if self.remote else Path(self.path).exists()

    def is_same(self, other: "Location") -> bool:
        """Whether writing here would replace the other file."""
        if self.is_remote or other.is_remote:
            return self.name == other.name
        mine, theirs = Path(self.path), Path(other.path)
        if mine.exists() and theirs.exists():
            return mine.samefile(theirs)
        return mine.resolve() == theirs.resolve()

    def stamp(self) -> tuple[int, ...]:
        """Return what changes if the file is written to or replaced. The size comes first."""
        if self.remote:
            info = self._info()
            return info.size or 0, info.mtime_ns or 0
        status = Path(self.path).stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino

    def copy_to(self, other: "Location") -> None:
        """Copy the file in one call, which no signal can end halfway with an upload complete."""
        from pyarrow.fs import copy_files

        copy_files(
            self.path,
            other.path,
            source_filesystem=self.filesystem,
            destination_filesystem=other.filesystem,
        )

    def _info(self) -> Any:
        return self.remote.get_file_info(self.path)


def locate(name: StrPath) -> Location:
    """Return the place that a path or a URL names."""
    if not (isinstance(name, str) and (url := Url.of(name))):
        return Location(os.fspath(name), os.fspath(name))
    scheme = url.partition(":")[0].lower()
    if scheme not in _SCHEMES:
        raise CoveyError(f"Cannot open {url}. A URL starts with s3, gs, abfs, hdfs or file.")
    from pyarrow import ArrowException
    from pyarrow.fs import FileSystem

    try:
        filesystem, path = FileSystem.from_uri(url.whole)
    except (ArrowException, OSError, ValueError) as error:
        # Arrow quotes a URL that it cannot parse, credentials and all.
        cause = error if isinstance(error, OSError) else "Arrow does not take this URL's form"
        raise CoveyError(f"Cannot open {url}: {cause}.") from None
    if scheme == "file":
        return Location(path, path)
    path, shown = path.rstrip("/"), str(url).rstrip("/")
    return Location(path, shown if shown.endswith(path) else f"{scheme}://{path}", filesystem)
