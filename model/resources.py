"""How many cores and how much memory this process may really use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path


def available_cores(root: Path = Path("/")) -> int:
    """Returns the cores of the affinity mask, cut to the container's CPU quota.

    The quota is rounded down: threads that overrun it are all stopped for the rest of its period.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = _limits(root, "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], "cpu.max")
    return max(1, math.floor(min([cores or 1, *(quota / period for quota, period in limits)])))


def available_memory(root: Path = Path("/")) -> int:
    """Returns the machine's memory in bytes, cut to the container's limit."""
    limits = _limits(root, "memory", ["memory.limit_in_bytes"], "memory.max")
    return min(
        [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(own[0] for own in limits)]
    )


def _limits(root: Path, controller: str, old_files: list[str], file: str) -> Iterator[list[int]]:
    """Yields the numbers that limit this process's control group, and each one above it.

    Version 1 of control groups has them in `old_files`.
    """
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, own = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        for group in (Path(own), *Path(own).parents):
            folder = root / "sys/fs/cgroup" / controllers / group.relative_to("/")
            words = " ".join(
                _read(folder / name) for name in (old_files if controllers else [file])
            ).split()
            if words and all(map(str.isdigit, words)):  # No limit is "max" or -1.
                yield [*map(int, words)]


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
