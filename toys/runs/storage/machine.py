"""The cores and memory that this process may use. In a container, that is less than it sees."""

import os
import platform
import sys
from math import ceil, inf
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")


def _limit(name: str) -> list[float]:
    """The numbers in a cgroup v2 file; none if it is missing or says `max`."""
    try:
        return [float(word) for word in (_CGROUP / name).read_text(encoding="ascii").split()]
    except (OSError, ValueError):
        return []


def _cpu_fact(*names: str) -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    except OSError:
        return ""
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(names)), "")


def processor() -> str:
    """The processor's name."""
    return _cpu_fact("model name") or platform.processor() or platform.machine()


def instruction_set() -> str:
    """Text that differs between processors that cannot run each other's programs."""
    return f"{processor()} {_cpu_fact('flags', 'Features')}"


def visible_cores() -> list[int]:
    """The numbers of the cores that this process may run on."""
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def usable_cores() -> int:
    """How many cores this process can keep busy, within any container's quota."""
    visible, quota = len(visible_cores()), _limit("cpu.max")
    return min(visible, ceil(quota[0] / quota[1])) if quota else visible


def memory_bytes() -> int:
    """The machine's memory, or any container's lower limit."""
    return int(min(psutil.virtual_memory().total, *_limit("memory.max"), inf))
