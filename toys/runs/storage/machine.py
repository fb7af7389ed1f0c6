"""The cores and memory that this process may use. A container or a job may limit them."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from math import ceil, inf
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def _groups(controller: str) -> Iterator[Path]:
    """This process's cgroups and all above them, in v2 and v1. Any of them may set a limit."""
    yield from (_CGROUP, _CGROUP / controller)
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIP.read_text(encoding="utf-8").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root, own = _CGROUP / (controllers and controller), Path(name.lstrip("/"))
                yield from (root / each for each in (own, *own.parents))


def _numbers(file: Path) -> list[float]:
    """The numbers in a cgroup's file; none if it is missing or says `max`."""
    try:
        return [float(word) for word in file.read_text(encoding="ascii").split()]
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
    """How many cores this process can keep busy, within any quota."""
    cores = len(visible_cores())
    for group in _groups("cpu"):
        older = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        match _numbers(group / "cpu.max") or older:
            case [quota, period] if quota > 0:
                cores = min(cores, ceil(quota / period))
    return cores


def memory_bytes() -> int:
    """The machine's memory, or the lower limit of a container or a Slurm job."""
    names = "memory.max", "memory.limit_in_bytes"
    limits = [x for group in _groups("memory") for name in names for x in _numbers(group / name)]
    # Not every cluster enforces its limits through cgroups. These are in MiB, and 0 means all.
    with suppress(ValueError):
        per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
        of_cpus = per_cpu * int(os.environ.get("SLURM_CPUS_ON_NODE", 0))
        limits.append(2**20 * (int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or of_cpus or inf))
    return int(min(psutil.virtual_memory().total, *limits, inf))
