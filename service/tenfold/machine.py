"""What this machine lets the process use: within its container, or its share of a Slurm node."""

import math
import os
import shutil
import socket
import sys
import zlib
from pathlib import Path

from tenfold.slurm_job import get_memory_limit_bytes, get_node_cpu_count

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_TASKS_SHARE = 0.85
_LEAST_OBJECT_STORE = 80 * 2**20


def usable_cores(most: int | None = None) -> int:
    """Within the process's affinity, its control group's quota, its Slurm job, and `most`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _limits("", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    limits = [math.ceil(quota / period) for quota, period in quotas]
    return min(cores or 1, most or sys.maxsize, get_node_cpu_count() or sys.maxsize, *limits)


def usable_memory() -> int:
    """In bytes."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = _limits("", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    # Some clusters enforce Slurm's limit by polling, and not through a control group.
    slurm_limit = get_memory_limit_bytes() or sys.maxsize
    return min(installed, slurm_limit, *(limit for (limit,) in limits))


def memory_for_tasks() -> int:
    """The same on threads and on Ray, so that both take the same plans."""
    return int(_TASKS_SHARE * usable_memory())


def object_store_bytes() -> int | None:
    """For Ray, whose own choice ignores a nested control group, and goes on disk as a whole if it
    exceeds the shared memory. Only what is used takes memory.
    """
    if sys.platform != "linux":
        return None
    shared = int(0.9 * shutil.disk_usage("/dev/shm").free)
    return max(min(shared, usable_memory() // 2), _LEAST_OBJECT_STORE)


def host_tag() -> str:
    """Marks this host's files in a folder that others may share. Their locks may not reach it."""
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def _limits(controller: str, *names: str) -> list[list[int]]:
    """The numbers in these files of the process's control group and its parents, where set.

    Version 1 has a tree of groups for each controller. Version 2 has one, whose name is empty.
    """
    lines = (line.split(":", 2) for line in _text(_OWN_CGROUPS).splitlines())
    own = next((path for _, tree, path in lines if controller in tree.split(",")), "")
    group = Path(own.lstrip("/"))
    folders = (_CGROUPS / controller / each for each in (group, *group.parents))
    found = (" ".join(_text(folder / name) for name in names).split() for folder in folders)
    return [list(map(int, words)) for words in found if words and words[0].isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
