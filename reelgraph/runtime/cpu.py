"""How many CPUs this process may really use, which in a container is fewer than the machine has."""

import math
import multiprocessing
import os
import threading
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_limit = math.inf


def limit_cpus(count: int) -> None:
    """Keep this process's budget within the CPUs that a scheduler has allotted it."""
    global _limit
    _limit = count


def cpu_budget() -> int:
    """Return the smaller of the CPUs that we may run on and the cgroup quota, rounded up."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(allowed, _limit, cgroup_quota(Path("/proc/self"))))


def spare_threads(most: int) -> int:
    """Return how many threads one call may start: just one where others seem to work beside it."""
    is_worker = multiprocessing.parent_process() or threading.current_thread() is not threading.main_thread()
    return 1 if is_worker or os.environ.get("OMP_NUM_THREADS") == "1" else min(most, cpu_budget())


def cgroup_quota(process: Path) -> float:
    """Return the tightest quota, in CPUs, on the process with this /proc folder; infinity if none."""
    try:
        groups = list(_cpu_groups(process))
    except (OSError, ValueError):
        return math.inf
    return min(map(_quota, groups), default=math.inf)


def _cpu_groups(process: Path) -> Iterator[Path]:
    """Yield the folders of the process's groups and of their ancestors, whose quotas bind it too."""
    groups = {}
    for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:
            groups["cgroup2"] = PurePosixPath(name)
        elif "cpu" in controllers.split(","):
            groups["cgroup"] = PurePosixPath(name)

    for line in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        _, _, _, root, mount_point, *_, kind, _, options = line.split(" ")
        if kind not in groups or (kind == "cgroup" and "cpu" not in options.split(",")):
            continue
        # A container mounts its own group as the top, while the name may still be the host's.
        below = groups[kind].relative_to(root) if groups[kind].is_relative_to(root) else PurePosixPath()
        for level in (below, *below.parents):
            yield Path(mount_point, level)


def _quota(group: Path) -> float:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = (int(word) for name in names for word in (group / name).read_text().split())
        except (OSError, ValueError):  # The other version's files, or v2's "max".
            continue
        if quota > 0:
            return quota / period
    return math.inf
