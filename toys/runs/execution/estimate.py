"""What a run will cost."""

import json
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from toys.errors import InputError
from toys.runs.execution.placement import PROCESS_BYTES, Placement
from toys.runs.execution.plan import Plan
from toys.runs.loading.packages import package_folder
from toys.training.program import Program

START_SECONDS = 5.0
UNIT_SECONDS = 0.3  # saving a checkpoint and loading it again
MEASURE_SECONDS_PER_JOB = 1.0
_IDLE_BYTES = PROCESS_BYTES // 2


@dataclass(frozen=True)
class Estimate:
    """What a run would cost from nothing. An accelerator is priced as one H100."""

    jobs: int
    seeds: int
    steps: int
    device: str
    workers: int
    seconds: float
    memory_bytes: int
    disk_bytes: int
    measuring_known: bool = False
    """Whether measuring is priced by that of the paper's `quick` run, or else only guessed."""


class Measuring(NamedTuple):
    """The cost of an experiment's analyses, which cannot be read off a traced program."""

    seconds_a_seed: float
    seconds_once: float = 0.0  # compiling them, and drawing the figures
    worker_bytes: int = 0
    known: bool = False


def measuring_cost(plan: Plan) -> Measuring:
    """For a built-in paper, what `benchmarks.quick_runs` found at the sizes of `quick`."""
    costs = json.loads((package_folder("toys_figures") / "costs.json").read_bytes())
    if not (cost := plan.experiment.import_name and costs.get(plan.experiment.name)):
        return Measuring(MEASURE_SECONDS_PER_JOB * len(plan.jobs))
    once = cost["compiling measurements"] + cost["drawing"]
    return Measuring(cost["measuring"], once, cost["worker bytes"], known=True)


def estimate_plan(plan: Plan, seeds: int, placement: Placement) -> Estimate:
    """The time, memory and disk that training and measuring the plan would need."""
    workers = placement.workers(max(1, len(plan.jobs)) * seeds)
    programs, measuring = [plan.program(name) for name in plan.jobs], measuring_cost(plan)
    lanes = max(1, workers)
    if "cpu" in placement.name:
        each = [p.job.steps * p.step_seconds + UNIT_SECONDS for p in programs]
        training = max([seeds * sum(each) / lanes, *each])
    else:
        training = sum(_on_an_accelerator(program, seeds) for program in programs) / lanes
    distinct = {program.digest: program.compile_seconds for program in programs}
    compiling = min(seeds, lanes) * sum(distinct.values()) / lanes
    analysing = ceil(seeds / lanes) * measuring.seconds_a_seed + measuring.seconds_once
    largest = max((program.memory_bytes for program in programs), default=0)
    checkpoints = sum(program.checkpoint_bytes for program in programs)
    # A worker either trains one job or measures with all of a seed's checkpoints.
    arrays = max(largest * (1 if workers else seeds), checkpoints)
    per_lane = max(_IDLE_BYTES + arrays, measuring.worker_bytes or PROCESS_BYTES)
    return Estimate(
        jobs=len(programs),
        seeds=seeds,
        steps=seeds * sum(program.job.steps for program in programs),
        device=placement.name,
        workers=workers,
        seconds=START_SECONDS + training + compiling + analysing,
        memory_bytes=_IDLE_BYTES + lanes * per_lane,
        disk_bytes=seeds * (checkpoints + 20_000 * len(programs)) + 2**20,
        measuring_known=measuring.known,
    )


def _on_an_accelerator(program: Program, seeds: int) -> float:
    groups, members = (seeds, 1) if program.fills_an_accelerator else (1, seeds)
    stepping = groups * program.job.steps * program.accelerator_step_seconds(members)
    return stepping + seeds * UNIT_SECONDS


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
        needed = max(1, workers) * (plan.program(name).memory_bytes + _IDLE_BYTES)
        if needed > total:
            raise InputError(
                f"The job {name} would need about {needed / 2**30:,.0f} GiB of memory, and this "
                f"machine has {total / 2**30:,.0f}. Make it smaller, or lower --workers."
            )
