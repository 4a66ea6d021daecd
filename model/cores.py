"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path


def available_cores(root: Path = Path("/")) -> int:
    """The affinity mask, cut to the container's CPU quota.

    The quota is rounded down: threads that overrun it are all stopped for the rest of its period.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.floor(min([cores or 1, *_quotas(root)])))


def _quotas(root: Path) -> Iterator[float]:
    """The quota, in cores, of this process's control group and of each one above it."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, own = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        for group in (Path(own), *Path(own).parents):
            folder = root / "sys/fs/cgroup" / controllers / group.relative_to("/")
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            match " ".join(_read(folder / name) for name in names).split():
                case [quota, period] if quota.isdigit():
                    yield int(quota) / int(period)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
