"""What a run will cost."""

from dataclasses import dataclass

from toys.errors import InputError
from toys.runs.execution.placement import PROCESS_BYTES, Placement
from toys.runs.execution.plan import Plan

START_SECONDS = 5.0
UNIT_SECONDS = 0.3  # saving a checkpoint and loading it again
MEASURE_SECONDS_PER_JOB = 1.0


@dataclass(frozen=True)
class Estimate:
    """What a run would cost from nothing. The time is that of CPU cores on any device."""

    jobs: int
    seeds: int
    steps: int
    device: str
    workers: int
    seconds: float
    memory_bytes: int
    disk_bytes: int


def estimate_plan(plan: Plan, seeds: int, placement: Placement) -> Estimate:
    """The time, memory and disk that training and measuring the plan would need."""
    workers = placement.workers(max(1, len(plan.jobs)) * seeds)
    programs = [plan.program(name) for name in plan.jobs]
    lanes = max(1, workers)
    training = [
        p.job.steps * p.step_seconds + UNIT_SECONDS + MEASURE_SECONDS_PER_JOB for p in programs
    ]
    compiling = min(seeds, lanes) * sum(program.compile_seconds for program in programs)
    largest = max((program.memory_bytes for program in programs), default=0)
    checkpoints = sum(program.checkpoint_bytes for program in programs)
    # A worker either trains one job or measures with all of a seed's checkpoints.
    per_lane = max(largest * (1 if workers else seeds), checkpoints)
    return Estimate(
        jobs=len(programs),
        seeds=seeds,
        steps=seeds * sum(program.job.steps for program in programs),
        device=placement.name,
        workers=workers,
        seconds=START_SECONDS + max([(seeds * sum(training) + compiling) / lanes, *training]),
        memory_bytes=(1 + workers) * PROCESS_BYTES + lanes * per_lane,
        disk_bytes=seeds * (checkpoints + 20_000 * len(programs)) + 2**20,
    )


def refuse_too_many_workers(placement: Placement, workers: int) -> None:
    """Refuse more workers than memory holds. An idle one takes half of what a busy one does."""
    most = max(1, 2 * placement.memory_bytes // PROCESS_BYTES)
    if placement.resources.cluster != "slurm" and workers > most:
        raise InputError(f"This machine has memory for {most} workers, not {workers}.")


def refuse_oversized(plan: Plan, placement: Placement, workers: int) -> None:
    """Refuse a job too large for this machine. Accelerators and clusters refuse by themselves."""
    if "cpu" not in placement.name or placement.resources.cluster:
        return
    total = placement.memory_bytes
    for name in plan.jobs:
        needed = max(1, workers) * (plan.program(name).memory_bytes + PROCESS_BYTES // 2)
        if needed > total:
            raise InputError(
                f"The job {name} would need about {needed / 2**30:,.0f} GiB of memory, and this "
                f"machine has {total / 2**30:,.0f}. Make it smaller, or lower --workers."
            )
