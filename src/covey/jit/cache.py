"""Numba's cache of compiled kernels, in which a file that is of no use counts as absent.

Compiling happens between a load and a save, so nothing here can hide its errors.
"""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

# What reading a file raises, and what unpickling one that is cut or garbled does.
_UNREADABLE = (
    OSError,
    EOFError,
    pickle.UnpicklingError,
    AttributeError,
    ImportError,
    LookupError,
    MemoryError,
    OverflowError,
    TypeError,
    ValueError,
)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Raises RuntimeError if there is no folder to keep a cache in."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # such as a full disk: the next process compiles again
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Stores machine code with its key and a checksum, as running the wrong code would crash.

    Two hosts that share a cache can give one file name to the code for their different CPUs.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = dumps(data)
        super().save(key, (key, zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        with suppress(*_UNREADABLE):
            match super().load(key):
                case (saved_key, checksum, payload) if saved_key == key:
                    return pickle.loads(payload) if zlib.crc32(payload) == checksum else None
        return None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except _UNREADABLE:
            return {}
