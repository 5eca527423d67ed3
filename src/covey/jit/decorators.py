"""The decorators that compile kernels.

A kernel releases the GIL, and is compiled without Numba's runtime: it cannot allocate or return an
array, and in exchange it never counts references, which threads would contend for. Callers pass in
outputs and scratch space.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from covey.jit.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_CALLED_BY_ALL = ("jit", "core", "neighbors", "hierarchy")
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    # Numba watches only the function's own file, so the name carries what else the code depends on.
    function.__qualname__ += "_" + _digest(function.__module__.split(".")[1])
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder to keep a cache in
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function that only kernels call. Calling it from Python crashes the process."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Like `step`, for a small function that is pasted into its callers."""
    return cast(
        Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    )


def paste(function: Function) -> Function:
    """Like `inline`, but never compiled by itself.

    Only such a function can return a slice of an array. It also suits a link in a chain of large
    functions, as each link that is compiled optimises all those below it again.
    """
    return cast(Function, numba.njit(inline="always")(function))


@cache
def _digest(folder: str) -> str:
    """Fingerprint the bounds-check flag and every source that a kernel in `folder` can call."""
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for name in (*takewhile(lambda name: name != folder, _CALLED_BY_ALL), folder):
        for path in sorted((_PACKAGE / name).rglob("*.py")):
            source = path.read_bytes()
            if b"covey.jit.decorators" in source or b"NamedTuple" in source:
                digest.update(source)
    return digest.hexdigest()[:12]
