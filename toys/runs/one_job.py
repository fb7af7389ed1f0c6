"""Training one job of an experiment with its parents, and measuring nothing."""

import time
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from toys.errors import RunError
from toys.runs.execution import estimate
from toys.runs.execution.placement import Placement
from toys.runs.execution.progress import Progress
from toys.runs.execution.schedule import Schedule
from toys.runs.execution.tasks import TaskRunner
from toys.runs.execution.tracker import Tracker
from toys.runs.loading.request import Request
from toys.runs.runner import Stages, plan_for, pool_for
from toys.runs.storage.folder import Manifest, check, hold
from toys.training.job import Trained


def train_job(
    request: Request, job: str | None, out: Path | None, progress: Progress, placement: Placement
) -> Stages[Trained]:
    """In `out`, which is then an unfinished run of the request's one seed; or else in no folder."""
    plan, (seed,) = plan_for(request), request.seeds
    job = plan.keep_only(job)
    workers = placement.workers(1)
    with closing(pool_for(request, plan, placement, workers)) as pool:
        plan.trace()
        estimate.refuse_oversized(plan, placement, workers)
        if request.experiment.file:
            plan.check_first_step()
        identities = {(name, seed): plan.identity(name, seed) for name in plan.jobs}
        manifest = Manifest.of(request, {f"{n}/{s}": each for (n, s), each in identities.items()})
        if out:
            check(out, manifest)
            # Another job may have been trained here, and its checkpoints keep their identities.
            held = Manifest.read(out)
            manifest.identities |= held.identities if held else {}
            if held:
                manifest.code, manifest.measuring_failed = held.code, held.measuring_failed
        with (
            nullcontext(out) if out else TemporaryDirectory() as folder,
            hold(Path(folder), manifest),
        ):
            runner = TaskRunner(plan, Path(folder), identities, placement.devices)
            schedule = Schedule(
                runner,
                seeds=[],  # of those that are to be measured
                use_cache=placement.resources.cache,
                group_bytes=placement.group_bytes,
                trainings={},
            )
            tracker = Tracker(plan, schedule.untrained, 1, max(1, workers))
            progress.follow(tracker.snapshot)
            keep_time = manifest.stopwatch(Path(folder), time.monotonic())
            yield from schedule.run(pool, tracker, lambda done: keep_time())
            keep_time()
            lost = [
                f"The job {each.job} diverged at step {each.step}." for each in schedule.diverged
            ]
            if schedule.failures or lost:
                raise RunError("\n".join([*schedule.failures, *lost]))
            trained = runner.trained((job, seed))
            start = trained.untrained  # now, while its parents' checkpoints are there
            return replace(trained, _initialise=lambda: start)
