"""The two kinds of work in a run, and doing them in this process."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from toys.errors import MeasurementWarning, RunError
from toys.runs.execution.plan import Plan, store_in
from toys.runs.judging.verdicts import check_measured
from toys.runs.metrics import flatten_measurements
from toys.runs.storage.environment import checkpoint_seconds
from toys.training.checkpoints import Checkpoint, Store
from toys.training.fingerprint import digest
from toys.training.job import Trained
from toys.training.loop import Member, train
from toys.training.program import Inputs, Stream, stream_key

Unit = tuple[str, int]  # a job's name and a seed
Measurements = dict[str, np.ndarray]
DOUBTS = "\0"  # the key, among a seed's measurements, of the warnings that they gave


@dataclass(frozen=True)
class TrainTask:
    """Units that share a program and stand at the same step."""

    units: tuple[Unit, ...]
    program_digest: str

    def __str__(self) -> str:
        (name, seed), *others = self.units
        return f"{name}, seed {seed}" + (f" and {len(others)} more" if others else "")


@dataclass(frozen=True)
class MeasureTask:
    """The measuring of one seed, once all its jobs have finished."""

    seed: int

    def __str__(self) -> str:
        return f"measurements, seed {self.seed}"


Task = TrainTask | MeasureTask


@dataclass(frozen=True)
class RunnerSetup:
    """What another machine needs to open the same `TaskRunner`."""

    plan_arguments: tuple[Any, ...]
    folder: Path
    identities: Mapping[Unit, str]

    def open(self, devices: Sequence[Any]) -> "TaskRunner":
        return TaskRunner(Plan(*self.plan_arguments), self.folder, self.identities, devices)


@dataclass
class TaskRunner:
    """Carries out a run's tasks in this process."""

    plan: Plan
    folder: Path
    identities: Mapping[Unit, str]
    devices: Sequence[Any] = ()

    def setup(self, task: Task) -> RunnerSetup:
        seeds = {task.seed} if isinstance(task, MeasureTask) else {seed for _, seed in task.units}
        needed = {unit: identity for unit, identity in self.identities.items() if unit[1] in seeds}
        return RunnerSetup(self.plan.arguments, self.folder.resolve(), needed)

    def memory_bytes(self, task: Task) -> int:
        if isinstance(task, MeasureTask):
            return sum(self.plan.program(name).checkpoint_bytes for name in self.plan.jobs)
        return sum(self.plan.program(name).memory_bytes for name, _ in task.units)

    def store(self, unit: Unit) -> Store:
        return store_in(self.folder, *unit, self.identities[unit])

    def lineage(self, unit: Unit) -> str:
        """A digest of the weights of a unit's finished parents.

        Their identities would not do, since one job gives other weights on another device.
        """
        parents = sorted(self.plan.jobs[unit[0]].parents.items())
        statuses = [self.store((parent, unit[1])).status() for _, parent in parents]
        weights = [status.weights for status in statuses if status]
        return digest(weights) if any(weights) else ""

    def do(self, task: Task, report: Callable[[int], None]) -> Measurements:
        if isinstance(task, MeasureTask):
            with self.plan.experiment.explaining_errors("measuring"):
                trained = {name: self.trained((name, task.seed)) for name in self.plan.jobs}
                return measure(self.plan, trained, task.seed)
        self.train(task, self.members(task), report)
        return {}

    def members(self, task: TrainTask) -> list[Member]:
        """The task's unfinished units, with their inputs and checkpoints."""
        self.plan.identity(*task.units[0])  # traces it as the planner did
        if self.plan.program(task.units[0][0]).digest != task.program_digest:
            raise RunError(
                f"The job {task} is not the one that was planned. Either its code changed just "
                "now, or it uses randomness that does not come from its seed."
            )
        program = self.plan.to_train(task.units[0][0])
        return [
            Member(program.with_numbers(self._inputs(unit)), self.store(unit), self.lineage(unit))
            for unit in task.units
            if not ((status := self.store(unit).status()) and status.finished)
        ]

    def train(self, task: TrainTask, members: list[Member], report: Callable[[int], None]) -> None:
        """Train members with the task's program. They may come from several runs."""
        # A task that was pre-empted may have saved some of its units and not others.
        by_step: dict[int | None, list[Member]] = {}
        for member in members:
            status = member.store.status()
            by_step.setdefault(status.step if status else None, []).append(member)
        program, every = self.plan.to_train(task.units[0][0]), checkpoint_seconds()
        with self.plan.experiment.explaining_errors(f"training {task}"):
            for group in by_step.values():
                train(program, group, devices=self.devices, report=report, checkpoint_seconds=every)

    def _inputs(self, unit: Unit) -> Inputs:
        name, seed = unit
        parents = {
            role: self.plan.jobs[parent].model(self._checkpoint((parent, seed)).state)
            for role, parent in self.plan.jobs[name].parents.items()
        }
        return Inputs(np.asarray(seed, np.uint32), self.plan.data(name, seed), parents)  # type: ignore[arg-type]

    def _checkpoint(self, unit: Unit) -> Checkpoint:
        checkpoint = self.store(unit).load(self.plan.program(unit[0]))
        if checkpoint is None:
            raise RunError(f"The checkpoint in {self.store(unit).folder} has disappeared.")
        return checkpoint

    def _untrained(self, unit: Unit) -> Any:
        _, data, parents = self._inputs(unit)
        return self.plan.to_train(unit[0]).untrained(unit[1], data, parents)

    def trained(self, unit: Unit) -> Trained:
        checkpoint = self._checkpoint(unit)
        return Trained(
            self.plan.jobs[unit[0]].model(checkpoint.state),
            self.plan.data(*unit),
            {name: np.stack(rows) for name, rows in checkpoint.history.items()},
            checkpoint.snapshots,
            partial(self.plan.program(unit[0]).step_key, unit[1]),
            partial(self._untrained, unit),
            unit[1],
        )


def measure(plan: Plan, trained: Mapping[str, Trained], seed: int) -> Measurements:
    """One seed's measurements, checked against what the claims need."""
    key = stream_key(seed, Stream.MEASURE)
    # Accelerators otherwise multiply float32 matrices to two or three digits.
    with jax.default_matmul_precision("highest"), _noting_doubts() as doubts:
        measured = plan.experiment.method.measure(plan.settings, trained, key)
    if not isinstance(measured, Mapping):
        raise RunError("measure must return a dict of numbers and arrays by name.")
    arrays = {name: np.asarray(value) for name, value in flatten_measurements(measured).items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise RunError(f"The measurement {name!r} is not a number or an array of numbers.")
    check_measured(plan.experiment.claims(plan.settings), arrays)
    return arrays | {DOUBTS: np.array(doubts, str)}


@contextmanager
def _noting_doubts() -> Iterator[list[str]]:
    """Afterwards, the list holds each `MeasurementWarning`. Other warnings are passed on."""
    doubts: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", MeasurementWarning)
            yield doubts
    finally:
        for each in caught:
            if each.category is MeasurementWarning:
                doubts.append(str(each.message))
            else:
                warnings.showwarning(each.message, each.category, each.filename, each.lineno)
