"""A run from start to finish: plan, train, measure, judge, draw."""

import time
from contextlib import closing
from functools import partial
from pathlib import Path

from toys.runs import estimate, results
from toys.runs.drawing import charts_of, draw
from toys.runs.folder import Manifest, check, default_folder, hold
from toys.runs.freshness import UNDRAWN, code_digest
from toys.runs.gather import environment, gather
from toys.runs.plan import Plan
from toys.runs.pools import InProcess, Pool, Workers
from toys.runs.progress import Progress
from toys.runs.request import Request
from toys.runs.schedule import Schedule
from toys.runs.settings import flatten
from toys.runs.tasks import Workbench
from toys.runs.tracker import Tracker


def plan_for(request: Request) -> Plan:
    return Plan(request.experiment, flatten(request.settings), request.seeds[0])


def execute(
    request: Request,
    out: Path | None,
    progress: Progress,
    *,
    workers: int | None,
    use_cache: bool,
    began: float,
    stem: Path | None = None,
) -> results.Results:
    """Without `out`, the run takes a folder named after `stem`, or after itself under `runs/`."""
    plan, seeds = plan_for(request), request.seeds
    workers = estimate.count_workers(plan, len(seeds), workers)
    device = estimate.device_name(workers)
    smoke = request.preset == "smoke"
    pool: Pool = Workers(workers, plan, seeds[0], smoke=smoke) if workers else InProcess()
    with closing(pool):
        progress.stage(f"tracing {len(plan.jobs)} jobs")
        code = code_digest(request)
        plan.trace()
        estimate.refuse_oversized(plan, workers)
        if request.experiment.file:
            plan.rehearse()
        identities = {(name, s): plan.identity(name, s) for s in seeds for name in plan.jobs}
        manifest = Manifest.of(request, {f"{n}/{s}": each for (n, s), each in identities.items()})
        folder = out or default_folder(manifest, stem)
        check(folder, manifest)
        with hold(folder, manifest):
            schedule = Schedule(
                Workbench(plan, folder, identities),
                seeds,
                use_cache=use_cache,
                group_bytes=estimate.group_bytes(workers),
            )
            manifest.reused += schedule.reused
            earlier = manifest.seconds

            def keep_time() -> None:
                manifest.seconds = round(earlier + time.monotonic() - began, 1)
                manifest.write(folder)

            where = f"{workers} {device} worker{'s' * (workers > 1)}" if workers else device
            progress.say(
                f"Running {request.experiment.name} ({request.preset}) in {folder} on {where}: "
                f"{len(schedule.waiting)} jobs to train, {schedule.reused} from the cache."
            )
            tracker = Tracker(plan, schedule.waiting, len(seeds), max(1, workers))
            progress.follow(tracker.snapshot)
            try:
                schedule.run(pool, tracker, keep_time)
            finally:
                pool.close()
                keep_time()

            progress.stage("drawing figures")
            outcome, arrays = gather(
                request,
                schedule.measured,
                schedule.diverged,
                seconds=manifest.seconds,
                reused=manifest.reused,
                environment=environment(device, workers),
            )
            results.save(outcome, arrays, folder)
            outcome.attach(folder, request.experiment.path if request.experiment.file else None)
            manifest.code = UNDRAWN + code
            manifest.write(folder)
            if outcome.measured_seeds:
                draw(partial(charts_of, outcome), folder / "figures")
            manifest.code = code
            manifest.write(folder)
    return outcome
