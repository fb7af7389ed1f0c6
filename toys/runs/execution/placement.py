"""Turning the resources asked for into the devices or workers that a run gets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax

from toys.errors import InputError
from toys.runs.execution.resources import QUEUED_JOBS, Resources
from toys.runs.storage import machine
from toys.runs.storage.compilation_cache import keeping_programs
from toys.training.devices import (
    DETERMINISTIC_FLAG,
    ask_for_determinism,
    describe,
    find_devices,
    host_device,
)

PROCESS_BYTES = 700 * 2**20  # Python, JAX and its compiler
_UNSEEN_DEVICE_BYTES = 16 * 2**30  # a cluster's, which the submitting machine cannot ask


@dataclass(frozen=True)
class Placement:
    """Where a run's work is done."""

    resources: Resources
    devices: list[Any]  # empty if the work is done in other processes

    def workers(self, units: int) -> int:
        """How many other processes, or cluster jobs, work at once."""
        if self.devices:
            return 0
        if self.resources.workers or self.resources.cluster == "slurm":
            return min(self.resources.workers or QUEUED_JOBS, units)
        if self.resources.accelerated:
            return 1
        fit_in_memory = machine.memory_bytes() // (2 * PROCESS_BYTES)
        return max(1, min(machine.usable_cores(), units, fit_in_memory))

    @property
    def name(self) -> str:
        return describe(self.devices) if self.devices else self.resources.device or "cpu"

    @property
    def memory_bytes(self) -> int:
        """The memory of one accelerator, or else of this machine."""
        statistics = self.devices and _local(self.devices).memory_stats()
        return int((statistics or {}).get("bytes_limit", machine.memory_bytes()))

    @property
    def group_bytes(self) -> int:
        """Memory that the seeds under one `vmap` may fill: half, as the estimates are rough."""
        if self.devices:
            return self.memory_bytes // 2
        return _UNSEEN_DEVICE_BYTES // 2 if self.resources.accelerated else 0


def _local(devices: list[Any]) -> Any:
    return next(device for device in devices if device.process_index == jax.process_index())


def place(resources: Resources) -> Placement:
    """Find the devices that were asked for, or refuse."""
    in_time = not resources.deterministic or ask_for_determinism()
    if jax.distributed.is_initialized() and (resources.workers or resources.cluster):
        raise InputError("Hosts that train together cannot also use --workers or --cluster.")
    if resources.workers or resources.cluster:
        if not host_device():
            find_devices("cpu")  # this process traces the jobs
        return Placement(resources, [])
    devices = find_devices(resources.device)
    platform = devices[0].platform
    if platform == "gpu" and not in_time:
        raise InputError(
            "JAX has already started, so it cannot be made deterministic. Start Python with "
            f"XLA_FLAGS={DETERMINISTIC_FLAG}."
        )
    in_workers = platform == "cpu" and resources.workers is None and jax.process_count() == 1
    return Placement(resources, [] if in_workers else devices)


@contextmanager
def placed(resources: Resources) -> Iterator[Placement]:
    """Inside this, what is not told otherwise runs on the first device, or else on the CPU."""
    placement = place(resources)
    first = _local(placement.devices) if placement.devices else host_device()
    # Hosts must compile together, which they would not if only some found a program cached.
    with jax.default_device(first), keeping_programs(resources.cache and jax.process_count() == 1):
        yield placement
