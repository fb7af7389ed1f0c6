"""Where and how a run is carried out. None of it is part of a job's identity."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from math import ceil

from toys.errors import InputError, did_you_mean
from toys.runs.storage.environment import checkpoint_seconds

MAX_WORKERS = 1024
QUEUED_JOBS = 64
_CHOICES = {"device": ("cpu", "gpu", "tpu"), "cluster": ("slurm", "local")}


@dataclass(frozen=True, kw_only=True)
class Resources:
    """The devices, workers or cluster that a run asks for, checked without JAX."""

    workers: int | None = None
    device: str | None = None
    deterministic: bool = False
    cache: bool = True
    cluster: str | None = None
    sbatch: Mapping[str, str | int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checkpoint_seconds()  # so that a bad value is refused here, and not in a worker
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                raise InputError(f"There is no {name} {given!r}.{did_you_mean(given, choices)}")
        least = 1 if self.cluster else 0
        if self.workers is not None and not least <= self.workers <= MAX_WORKERS:
            raise InputError(
                f"The number of workers must be from {least} to {MAX_WORKERS}, not {self.workers}."
            )
        if self.workers and self.accelerated and not self.cluster:
            raise InputError(f"Workers are CPU processes. Leave --workers out on a {self.device}.")
        if self.sbatch and self.cluster != "slurm":
            raise InputError("Options for sbatch need --cluster slurm.")
        for key, value in self.sbatch.items():
            if not re.fullmatch(r"[a-z][a-z_-]*", key) or not str(value).isprintable():
                raise InputError(f"{key}={value!r} is not an option such as partition=short.")
        slurm_minutes(self.sbatch.get("time", 1))
        if self.cluster and not find_spec("submitit"):
            raise InputError(
                "--cluster needs submitit. Install toyworlds with the `cluster` extra."
            )
        if self.cluster == "slurm" and not shutil.which("sbatch"):
            raise InputError("--cluster slurm needs Slurm's sbatch command, which was not found.")

    @property
    def accelerated(self) -> bool:
        return self.device in ("gpu", "tpu")

    @property
    def may_use_cores(self) -> bool:
        """Whether the work could go to workers on this machine. JAX may yet find an accelerator."""
        return self.workers != 0 and not (self.accelerated or self.cluster)


def slurm_minutes(time: str | int) -> int:
    """Slurm's M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, rounded up as Slurm does."""
    given = re.fullmatch(r"(?:(\d{1,4})-)?(\d{1,7}(?::\d{1,2}){0,2})", str(time), re.ASCII)
    if given:
        parts = [int(part) for part in given[2].split(":")]
        units = (3600, 60, 1) if given[1] or len(parts) == 3 else (60, 1)
        seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
        if minutes := 24 * 60 * int(given[1] or 0) + ceil(seconds / 60):
            return minutes
    raise InputError(f"A job's time is a limit such as 90, 1:30:00 or 2-0, not {time!r}.")
