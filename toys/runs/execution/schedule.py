"""Deciding what runs next, until every seed is measured or has diverged."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from toys.runs.execution.backends.local import Done, Pool
from toys.runs.execution.tasks import Measurements, MeasureTask, Task, TaskRunner, TrainTask, Unit
from toys.runs.execution.tracker import Tracker
from toys.runs.schema import Divergence
from toys.runs.storage import model_cache
from toys.runs.storage.environment import checkpoint_seconds
from toys.runs.storage.measurements import KeptMeasurements
from toys.training.checkpoints import Status


class Schedule:
    """Decides which jobs and seeds train next, and when each seed is measured.

    `group_bytes` is the memory that units trained together may fill; 0 trains each alone.

    `trainings` says, by identity, whether a model that some cell of a sweep has begun is finished.
    What one cell is training, the others wait for.
    """

    def __init__(
        self,
        runner: TaskRunner,
        seeds: Sequence[int],
        *,
        use_cache: bool,
        group_bytes: int,
        trainings: dict[str, bool],
        kept: KeptMeasurements | None = None,
    ) -> None:
        self.runner, self.plan = runner, runner.plan
        self.use_cache, self.group_bytes = use_cache, group_bytes
        self.measured: dict[int, Measurements] = {}
        self.diverged: list[Divergence] = []
        self.reused = 0
        self.began_measuring = False
        self.failures: list[str] = []
        self.devices: set[str] = set()  # on which the finished units were trained
        self.waiting: dict[Unit, int] = {}  # the step each stands at, or -1 if it has not begun
        self._finished: set[Unit] = set()
        self._unmeasured, self._seed_count = list(seeds), len(seeds)
        self._largest_group: dict[str, int] = {}  # by program, once memory has run out
        self._priority = cache(self._critical_path_seconds)
        self._blocked = dict.fromkeys(runner.identities)  # whose parents are not all finished
        self._trainings, self._asked_again = trainings, set[Unit]()
        self._kept = kept
        self._admit()
        for seed in self._measurable():
            if use_cache and kept and (found := kept.load(seed, self._models(seed))):
                self.measured[seed] = found
                self._unmeasured.remove(seed)

    @property
    def untrained(self) -> dict[Unit, int]:
        return self.waiting | dict.fromkeys(self._blocked, -1)

    def run(
        self, pool: Pool, tracker: Tracker, on_progress: Callable[[Done | None], None]
    ) -> Iterator[None]:
        """Hand out tasks until all are done.

        Yields while it waits for a cluster or for other cells. A task whose process dies holds up
        no other. `on_progress` gets each task that ends, and None as often as a checkpoint is due,
        so that the caller can save what a kill would lose.
        """
        pool.prepare(self.runner)
        running: set[Task] = set()
        told = time.monotonic()

        def on_step(task: Task, step: int) -> None:
            nonlocal told
            tracker.advanced(task, step)
            if time.monotonic() - told >= checkpoint_seconds():
                told = time.monotonic()
                on_progress(None)

        try:
            while True:
                tracker.skip(self._admit())
                while pool.idle and (task := self._take()):
                    running.add(task)
                    self._mark(task, finished=False)
                    pool.submit(task)
                    tracker.started(task)
                if not (running or self.waiting):
                    return
                if not running or (done := pool.wait(on_step)) is None:
                    yield
                    continue
                if (
                    done.out_of_memory
                    and isinstance(done.task, TrainTask)
                    and len(done.task.units) > 1
                ):
                    self._largest_group[done.task.program_digest] = len(done.task.units) // 2
                    done = Done(done.task, {})  # which puts its unfinished units back
                self._record(done)
                tracker.finished(done.task, self.waiting)
                running.remove(done.task)
                self._mark(done.task, finished=True)
                on_progress(done)
        finally:
            for task in running:
                self._mark(task, finished=True)

    def _mark(self, task: Task, *, finished: bool) -> None:
        if self.use_cache and isinstance(task, TrainTask):
            self._trainings |= {self.runner.identities[unit]: finished for unit in task.units}

    def _record(self, done: Done) -> None:
        if done.failure:
            self.failures.append(done.failure)
        elif isinstance(done.task, MeasureTask):
            self.measured[done.task.seed] = done.measurements
            if self._kept:
                self._kept.save(done.task.seed, self._models(done.task.seed), done.measurements)
        else:
            for unit in done.task.units:
                self._note(unit)
                if self.use_cache and unit in self._finished:
                    label = f"{self.plan.experiment.name}: {unit[0]}, seed {unit[1]}"
                    model_cache.keep(self.runner.store(unit), self.runner.lineage(unit), label)

    def _admit(self) -> list[Unit]:
        """Take stock of the units whose parents are finished. Gives those that need no training."""
        for unit in list(self.waiting):
            if self._trainings.get(self.runner.identities[unit]) and unit not in self._asked_again:
                self._asked_again.add(unit)
                del self.waiting[unit]
                self._blocked = {unit: None} | self._blocked
        admitted = []
        for unit in list(self._blocked):  # parents come first
            parents = self.plan.jobs[unit[0]].parents.values()
            if not all((parent, unit[1]) in self._finished for parent in parents):
                continue
            store, lineage = self.runner.store(unit), self.runner.lineage(unit)
            store.remove_damaged()
            if (status := store.status()) and status.lineage != lineage:
                stale = f"{store.folder} was fitted to other weights, and will be made again."
                warnings.warn(stale, stacklevel=1)
                store.clear()
                status = None
            if self.use_cache and not (status and status.finished):
                self.reused += model_cache.fetch(store, lineage)
            del self._blocked[unit]
            self._note(unit)
            admitted.append(unit)
        return [unit for unit in admitted if unit not in self.waiting]

    def _note(self, unit: Unit) -> None:
        status = self.runner.store(unit).status()
        if status is None or not status.finished:
            self.waiting[unit] = status.step if status else -1
            return
        self.devices.update(status.devices)
        if status.diverged_at is None:
            self._finished.add(unit)
        else:
            self.diverged.append(Divergence(job=unit[0], seed=unit[1], step=status.diverged_at))

    def _take(self) -> Task | None:
        """The ready job with the most work behind it goes first, so no core idles at the end.

        But one seed is measured as soon as it can be, which finds a mistake in `measure` early.
        """
        measurable = self._measurable()
        ready = [u for u in self.waiting if self._trainings.get(self.runner.identities[u], True)]
        if ready and not (measurable and len(self._unmeasured) == self._seed_count):
            first = max(ready, key=lambda unit: self._priority(unit[0]))
            program = self.plan.program(first[0])
            alike = [
                unit
                for unit in ready
                if self.plan.program(unit[0]).digest == program.digest
                and self.waiting[unit] == self.waiting[first]
            ]
            fitting = self.group_bytes // max(1, program.memory_bytes)
            fitting = min(fitting, self._largest_group.get(program.digest, fitting))
            units = (first,) if program.fills_an_accelerator else tuple(alike[: max(1, fitting)])
            for unit in units:
                del self.waiting[unit]
            return TrainTask(units, program.digest)
        if measurable:
            self._unmeasured.remove(measurable[0])
            self.began_measuring = True
            return MeasureTask(measurable[0])
        return None

    def _measurable(self) -> list[int]:
        return [
            seed
            for seed in self._unmeasured
            if all((name, seed) in self._finished for name in self.plan.jobs)
        ]

    def _models(self, seed: int) -> list[Status]:
        statuses = (self.runner.store((name, seed)).status() for name in self.plan.jobs)
        return [status for status in statuses if status]

    def _critical_path_seconds(self, name: str) -> float:
        children = [child for child, job in self.plan.jobs.items() if name in job.parents.values()]
        own = self.plan.jobs[name].steps * self.plan.program(name).step_seconds
        return own + max(map(self._priority, children), default=0.0)
