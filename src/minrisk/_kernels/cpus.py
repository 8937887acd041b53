"""How many processors this process may really use."""

import math
import os
from functools import cache

from . import cgroups


def default_thread_count() -> int:
    """The least of the CPU affinity, the container's quota and OMP_NUM_THREADS."""
    # A server may pin a worker at any time, so the affinity is never cached.
    pinned = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([pinned or 1, *_settled_limits(os.getpid())])


@cache
def _settled_limits(process: int) -> list[int]:
    """The limits that are read once. `process` is the cache's key, so a fork reads them anew."""
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limits = [container_quota(cgroups.ROOT), int(outermost) if outermost.isdecimal() else None]
    return [limit for limit in limits if limit]


def container_quota(root: str) -> int | None:
    """How many processors' time the control groups under `root` allow, rounded up."""
    quotas = [
        *cgroups.settings("", "cpu.max", root=root),
        *cgroups.settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", root=root),
    ]
    return min((math.ceil(quota / period) for quota, period in quotas), default=None)
