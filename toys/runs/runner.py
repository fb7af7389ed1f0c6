"""A run from start to finish: plan, train, measure, judge, draw."""

import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import jax

from toys.errors import RunError
from toys.runs import compilation, estimate, freshness, results
from toys.runs.drawing import charts_of, draw
from toys.runs.folder import Manifest, check, default_folder, hold
from toys.runs.gather import environment, gather
from toys.runs.hosts import Leader, together
from toys.runs.placement import Placement, placed
from toys.runs.plan import Plan
from toys.runs.pools import Compiling, Done, InProcess, Pool, Workers
from toys.runs.progress import Progress
from toys.runs.request import Request
from toys.runs.resources import Resources
from toys.runs.schedule import Schedule
from toys.runs.settings import flatten
from toys.runs.tasks import Workbench
from toys.runs.tracker import Tracker

Outcome = TypeVar("Outcome")
Stages = Generator[None, None, Outcome]  # yields whenever it can only wait for a cluster
_POLL_SECONDS = 0.5
_BRIEF_STEPS = 10


def plan_for(request: Request) -> Plan:
    return Plan(request.experiment, flatten(request.settings), request.seeds[0])


def carry_out(
    work: Callable[[Placement], Stages[Outcome]],
    resources: Resources,
    load: Callable[[Path], Outcome],
) -> Outcome:
    """Take a run or a sweep to its end. `load` opens its folder on hosts other than the first."""

    def lead() -> Outcome:
        freshness.refuse_stale_imports()
        if resources.cache:
            compilation.trim()
        with closing(work(placement)) as stages:
            while True:
                try:
                    next(stages)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
                time.sleep(_POLL_SECONDS)

    with placed(resources) as placement:
        return together(placement.devices, lead, load) if jax.process_count() > 1 else lead()


def execute(
    request: Request,
    out: Path | None,
    progress: Progress,
    placement: Placement,
    *,
    began: float,
    stem: Path | None = None,
) -> Stages[results.Results]:
    """Without `out`, the run takes a folder named after `stem`, or after itself under `runs/`."""
    plan, seeds, cluster = plan_for(request), request.seeds, placement.resources.cluster
    workers = placement.workers(max(1, len(plan.jobs)) * len(seeds))
    estimate.refuse_crowd(placement, workers)
    with closing(_pool(request, plan, placement, workers)) as pool:
        progress.stage(f"tracing {len(plan.jobs)} jobs")
        code, files = freshness.code_digest(request), freshness.input_files(request)
        plan.trace()
        estimate.refuse_oversized(plan, placement, workers)
        if request.experiment.file:
            plan.rehearse()
        identities = {(name, s): plan.identity(name, s) for s in seeds for name in plan.jobs}
        manifest = Manifest.of(request, {f"{n}/{s}": each for (n, s), each in identities.items()})
        folder = out or default_folder(manifest, stem)
        check(folder, manifest)
        with hold(folder, manifest):
            schedule = Schedule(
                Workbench(plan, folder, identities, placement.devices),
                seeds,
                use_cache=placement.resources.cache,
                group_bytes=placement.group_bytes,
                trainings=placement.trainings,
            )
            earlier, reused = manifest.seconds, manifest.reused

            def keep_time(done: Done | None = None) -> None:
                if done and done.death:
                    progress.say(f"{done.death} The other jobs go on.")
                manifest.seconds = round(earlier + time.monotonic() - began, 1)
                manifest.reused = reused + schedule.reused
                manifest.write(folder)

            lanes = f"{cluster} job" if cluster else "worker"
            where = f"{workers} {placement.name} {lanes}{'s' * (workers > 1)}"
            progress.say(
                f"Running {request.experiment.name} ({request.preset}) in {folder} on "
                f"{where if workers else placement.name}: "
                f"{len(schedule.untrained)} jobs to train, {schedule.reused} from the cache."
            )
            tracker = Tracker(plan, schedule.untrained, len(seeds), max(1, workers))
            progress.follow(tracker.counts if cluster else tracker.snapshot)
            try:
                yield from schedule.run(pool, tracker, keep_time)
            finally:
                pool.close()
                with suppress(OSError):  # which would hide the error that stopped the run
                    keep_time()
            if schedule.deaths:
                rest = "Everything else is kept, and the same command resumes the run."
                raise RunError("\n".join([*schedule.deaths, rest]))
            freshness.refuse_changed_files(files, freshness.input_files(request))

            progress.stage("drawing figures")
            outcome, arrays = gather(
                request,
                schedule.measured,
                schedule.diverged,
                seconds=manifest.seconds,
                reused=manifest.reused,
                environment=environment(placement, workers, schedule.devices),
            )
            outcome = results.save(outcome, arrays, folder)
            outcome.attach(folder, request.experiment.path if request.experiment.file else None)
            manifest.code = freshness.UNDRAWN + code
            manifest.write(folder)
            if outcome.measured_seeds:
                draw(partial(charts_of, outcome), folder / "figures")
            manifest.code = code
            manifest.write(folder)
    return outcome


def _pool(request: Request, plan: Plan, placement: Placement, workers: int) -> Pool:
    if not workers:
        return Leader() if jax.process_count() > 1 else InProcess()
    brief = request.preset == "smoke" and all(j.steps <= _BRIEF_STEPS for j in plan.jobs.values())
    compiling: Compiling = "brief" if brief else "optimised"
    if placement.resources.cluster:
        from toys.runs.cluster import Cluster

        source = freshness.source_digest(request.experiment)
        return Cluster(workers, placement.resources, compiling, source)
    return Workers(workers, plan, compiling, cache=placement.resources.cache)
