"""How far a run is and how long is left: the cost model at first, then measured speeds."""

import time
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from toys.runs.execution.estimate import UNIT_SECONDS, measuring_cost
from toys.runs.execution.plan import Plan
from toys.runs.execution.progress import Snapshot
from toys.runs.execution.tasks import MeasureTask, Task, TrainTask, Unit

_TRUST_AFTER_SECONDS = 0.5


@dataclass
class _Running:
    first: tuple[int, float] | None = None  # the step and time of the first report
    step: int = 0


class Tracker:
    """Follows the steps taken, and estimates the time left.

    `snapshot` is called from the display's thread, so it only reads copies.
    """

    def __init__(
        self, plan: Plan, waiting: Mapping[Unit, int], seeds: int, lanes: int, measured: int = 0
    ) -> None:
        self._plan, self._lanes = plan, lanes
        self._left = {unit: plan.jobs[unit[0]].steps - max(at, 0) for unit, at in waiting.items()}
        self._units = len(plan.jobs) * seeds
        self._unmeasured = seeds - measured
        self._measuring_seconds = measuring_cost(plan).seconds_a_seed
        self._running: dict[Task, _Running] = {}
        self._timed: dict[str, float] = {}  # seconds per step and unit, by job
        self._began = time.monotonic()

    def started(self, task: Task) -> None:
        self._running[task] = _Running()

    def advanced(self, task: Task, step: int) -> None:
        assert isinstance(task, TrainTask)
        running, now = self._running[task], time.monotonic()
        running.first, running.step = running.first or (step, now), step
        first_step, first_time = running.first
        for name, seed in task.units:
            self._left[name, seed] = self._plan.jobs[name].steps - step
            if now - first_time > _TRUST_AFTER_SECONDS:
                self._timed[name] = (now - first_time) / (step - first_step) / len(task.units)

    def finished(self, task: Task, waiting: Container[Unit]) -> None:
        del self._running[task]
        if isinstance(task, MeasureTask):
            self._unmeasured -= 1
        else:
            self.skip(unit for unit in task.units if unit not in waiting)

    def skip(self, units: Iterable[Unit]) -> None:
        for unit in units:
            del self._left[unit]

    def snapshot(self) -> Snapshot:
        left, elapsed = self._seconds_left(), time.monotonic() - self._began
        details = tuple(self._describe(*item) for item in self._running.copy().items())
        if not self._left:  # measuring reports no progress
            return Snapshot(f"seeds left to measure: {self._unmeasured}", details=details)
        stage = f"{self._units - len(self._left)}/{self._units} jobs"
        return Snapshot(stage, elapsed / max(elapsed + left, 1e-9), left, details)

    def counts(self) -> Snapshot:
        """Progress as a count of jobs, for a cluster, whose jobs report no steps."""
        done = f"{self._units - len(self._left)}/{self._units} jobs"
        return Snapshot(f"{done}, {len(self._running)} tasks queued or running")

    def _seconds_left(self) -> float:
        timed, left, program = self._timed.copy(), self._left.copy(), self._plan.program
        # Jobs not yet seen are taken to be as much slower than modelled as the others were.
        modelled = sum(program(name).step_seconds * program(name).job.steps for name in timed)
        actual = sum(seconds * program(name).job.steps for name, seconds in timed.items())
        slowdown = actual / modelled if timed else 1.0
        costs = [
            UNIT_SECONDS + steps * timed.get(name, slowdown * program(name).step_seconds)
            for (name, _), steps in left.items()
        ]
        compiling = sum(
            program(name).compile_seconds for name in {n for n, _ in left} - timed.keys()
        )
        measuring = self._unmeasured * self._measuring_seconds
        return max([sum(costs) / self._lanes, *costs]) + compiling + measuring / self._lanes

    def _describe(self, task: Task, running: _Running) -> str:
        if isinstance(task, MeasureTask):
            return str(task)
        if running.first is None:
            return f"{task}: compiling"
        return f"{task}: step {running.step:,} of {self._plan.jobs[task.units[0][0]].steps:,}"
