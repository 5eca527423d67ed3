"""How much memory there is to use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controller's name, which is empty in cgroup v2: the file with the limit, and the line of
# memory.stat that counts what cannot be reclaimed.
_ACCOUNTS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def free_bytes() -> int:
    """Return how many more bytes this process can take, on this machine and within its quotas."""
    import psutil  # small fits never ask

    free = [int(psutil.virtual_memory().available), *_left_in_cgroups()]
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):  # 0 is the whole node
        free.append((megabytes << 20) - psutil.Process().memory_info().rss)
    return max(min(free), 0)


def _left_in_cgroups() -> Iterator[int]:
    """Yield what is left under each limit. A container's is at the top, and a batch job's below."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _ACCOUNTS:
            limit, used = _ACCOUNTS[controller]
            own = Path(path.lstrip("/"))
            for folder in (_CGROUPS / controller / group for group in (own, *own.parents)):
                with suppress(OSError, ValueError):  # no such file, or it says "max"
                    counts = (folder / "memory.stat").read_text().split()
                    yield int((folder / limit).read_text()) - int(counts[counts.index(used) + 1])
