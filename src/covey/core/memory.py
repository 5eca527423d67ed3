"""How much memory there is to use."""

from contextlib import suppress
from pathlib import Path

# psutil reports the whole machine, and a container may be allowed far less of it.
_CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def free_bytes() -> int:
    """Return how many more bytes this process can take."""
    import psutil  # small fits never ask

    free = int(psutil.virtual_memory().available)
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or it says "max"
            free = min(free, int(limit.read_text()) - psutil.Process().memory_info().rss)
    return max(free, 0)
