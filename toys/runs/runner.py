"""A run from start to finish: plan, train, measure, judge, draw."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import jax

from toys.errors import RunError
from toys.runs.execution import estimate
from toys.runs.execution.backends.hosts import Leader, together
from toys.runs.execution.backends.local import Done, InProcess, Pool, Workers
from toys.runs.execution.backends.processes import Compiling
from toys.runs.execution.backends.together import Queue, Together
from toys.runs.execution.gather import environment, gather
from toys.runs.execution.placement import Placement, placed
from toys.runs.execution.plan import Plan
from toys.runs.execution.progress import Progress
from toys.runs.execution.resources import Resources
from toys.runs.execution.schedule import Schedule
from toys.runs.execution.tasks import TaskRunner
from toys.runs.execution.tracker import Tracker
from toys.runs.finished import finished_run
from toys.runs.loading.request import Request
from toys.runs.rehearsal import rehearse
from toys.runs.reporting.drawing import charts_of, draw
from toys.runs.reporting.tables import counted
from toys.runs.results import Results, read_results
from toys.runs.schema import save
from toys.runs.settings import flatten
from toys.runs.storage import compilation_cache, digests
from toys.runs.storage.folder import Manifest, check, default_folder, hold, why_not_resumed
from toys.runs.storage.measurements import KeptMeasurements
from toys.training.sharing import Positions

Outcome = TypeVar("Outcome")
Stages = Generator[None, None, Outcome]  # yields while it waits for a cluster or other cells
_POLL_SECONDS = 0.5
_FEW_STEPS = 10
_TO_MEASURE_AGAIN = "To measure again, add --no-cache."


@dataclass(frozen=True)
class AmongCells:
    """What a run shares with the other cells of its sweep."""

    trainings: dict[str, bool] = field(default_factory=dict)  # so that each model is trained once
    varying: Sequence[Positions] = ()  # so that each program is compiled once
    queue: Queue | None = None  # so that they train together in this process


def plan_for(request: Request, varying: Sequence[Positions] = ()) -> Plan:
    """The jobs that a request describes."""
    return Plan(request.experiment, flatten(request.settings), request.seeds[0], varying)


def carry_out(
    work: Callable[[Placement], Stages[Outcome]],
    resources: Resources,
    reopen: Callable[[Path], Outcome],
) -> Outcome:
    """Take a run or a sweep to its end. `reopen` reads its folder on all hosts but the first."""
    with placed(resources) as placement:
        lead = partial(_lead, work, placement)
        return together(placement.devices, lead, reopen) if jax.process_count() > 1 else lead()


def carry_out_alone(work: Callable[[Placement], Stages[Outcome]], resources: Resources) -> Outcome:
    """The same, for work that one host does."""
    with placed(resources) as placement:
        return _lead(work, placement)


def _lead(work: Callable[[Placement], Stages[Outcome]], placement: Placement) -> Outcome:
    digests.refuse_stale_imports()
    if placement.resources.cache:
        compilation_cache.trim()
    with closing(work(placement)) as stages:
        while True:
            try:
                next(stages)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            if placement.resources.cluster:
                time.sleep(_POLL_SECONDS)


def execute(
    request: Request,
    out: Path | None,
    progress: Progress,
    placement: Placement,
    *,
    began: float,
    stem: Path | None = None,
    among: AmongCells | None = None,
) -> Stages[Results]:
    """Carry out one run in `out`, or else in a folder named after `stem` or after the run."""
    among = among or AmongCells()
    if placement.resources.cache:
        folder = out or default_folder(Manifest.of(request), stem)
        if finished := finished_run(request, folder, placement.name):
            progress.say(f"The run in {folder} is already finished. {_TO_MEASURE_AGAIN}")
            return finished
    plan = plan_for(request, among.varying)
    seeds, cluster = request.seeds, placement.resources.cluster
    workers = placement.workers(max(1, len(plan.jobs)) * len(seeds))
    estimate.refuse_too_many_workers(placement, workers)
    pool = Together(among.queue) if among.queue else pool_for(request, plan, placement, workers)
    with closing(pool):
        progress.stage(f"tracing {len(plan.jobs)} jobs")
        code, files = digests.code_digest(request), digests.input_files(request)
        source = digests.source_digest(request.experiment)
        plan.trace()
        estimate.refuse_oversized(plan, placement, workers)
        if request.experiment.file:
            plan.check_first_step()
        identities = {(name, s): plan.identity(name, s) for s in seeds for name in plan.jobs}
        manifest = Manifest.of(request, {f"{n}/{s}": each for (n, s), each in identities.items()})
        folder = out or default_folder(manifest, stem)
        check(folder, manifest)
        if not (out or folder.exists()) and (reason := why_not_resumed(manifest, stem)):
            progress.say(reason)
        with hold(folder, manifest):
            schedule = Schedule(
                TaskRunner(plan, folder, identities, placement.devices),
                seeds,
                use_cache=placement.resources.cache,
                group_bytes=placement.group_bytes,
                trainings=among.trainings,
                kept=KeptMeasurements.of(folder, manifest, code, placement.name),
            )
            save_with_time, reused = manifest.stopwatch(folder, began), manifest.reused

            def keep_time(done: Done | None = None) -> None:
                if done and done.failure:
                    progress.say(f"{done.failure} The other jobs go on.")
                manifest.reused = reused + schedule.reused
                save_with_time()

            if not cluster:  # whose login node may be far too small to measure
                rehearse(request, plan, schedule.untrained, progress)
            lanes = f"{cluster} job" if cluster else "worker"
            where = counted(workers, f"{placement.name} {lanes}")
            progress.say(
                f"Running {request.experiment.name} ({request.preset}) in {folder} on "
                f"{where if workers else placement.name}: "
                f"{len(schedule.untrained)} jobs to train, {schedule.reused} from the cache."
            )
            if known := len(schedule.measured):
                progress.say(f"Already measured: {counted(known, 'seed')}. {_TO_MEASURE_AGAIN}")
            tracker = Tracker(plan, schedule.untrained, len(seeds), max(1, workers), known)
            progress.follow(tracker.counts if cluster else tracker.snapshot)
            try:
                yield from schedule.run(pool, tracker, keep_time)
                manifest.measuring_failed = schedule.began_measuring  # until its results are saved
            except Exception:
                manifest.measuring_failed = schedule.began_measuring
                raise
            finally:
                pool.close()
                with suppress(OSError):  # which would hide the error that stopped the run
                    keep_time()
            if schedule.failures:
                rest = "Everything else is kept, and the same command resumes the run."
                raise RunError("\n".join([*schedule.failures, rest]))
            digests.refuse_changed_files(files, digests.input_files(request))

            progress.stage("drawing figures")
            stored, arrays = gather(
                request,
                schedule.measured,
                schedule.diverged,
                seconds=manifest.seconds,
                reused=manifest.reused,
                environment=environment(placement, workers, schedule.devices),
                code={"version": version("toyworlds"), "digest": source},
                inputs=manifest.inputs,
            )
            save(stored, arrays, folder)
            outcome = read_results(folder, request.experiment.handle)
            manifest.code, manifest.measuring_failed = digests.UNDRAWN + code, False
            manifest.write(folder)
            if outcome.measured_seeds:
                draw(partial(charts_of, outcome), folder / "figures")
            manifest.code = code
            manifest.write(folder)
    return outcome


def pool_for(request: Request, plan: Plan, placement: Placement, workers: int) -> Pool:
    """What will carry out the tasks."""
    if not workers:
        return Leader() if jax.process_count() > 1 else InProcess()
    few_steps = request.preset == "smoke" and all(j.steps <= _FEW_STEPS for j in plan.jobs.values())
    compiling: Compiling = "unoptimised" if few_steps else "optimised"
    if placement.resources.cluster:
        from toys.runs.execution.backends.slurm import Cluster

        source = digests.source_digest(request.experiment)
        return Cluster(workers, placement.resources, compiling, source)
    return Workers(workers, plan, compiling, cache=placement.resources.cache)
