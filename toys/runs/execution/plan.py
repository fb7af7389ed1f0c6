"""An experiment's jobs for given settings: their programs, inputs and identities."""

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from toys.errors import InputError, did_you_mean
from toys.models.token_checks import checked
from toys.runs.loading.source import Experiment
from toys.training.checkpoints import Store
from toys.training.devices import host_device
from toys.training.fingerprint import digest
from toys.training.job import Job
from toys.training.program import Inputs, Program
from toys.training.sharing import Positions, SharedProgram


class Plan:
    """An experiment's jobs under given settings.

    Programs are traced when first asked for, so a worker pays only for the jobs it gets.
    `varying` says, for each job in order, which constants differ among the cells of a sweep.
    """

    def __init__(
        self,
        experiment: Experiment,
        values: Mapping[str, Any],
        a_seed: int,
        varying: Sequence[Positions] = (),
    ) -> None:
        self.experiment, self.arguments = experiment, (experiment, dict(values), a_seed, varying)
        with _on_host():
            self.settings = experiment.full_settings(values)
        with experiment.explaining_errors("listing its jobs"), _on_host():
            jobs = experiment.method.jobs(self.settings)
        if not isinstance(jobs, Mapping) or not all(isinstance(j, Job) for j in jobs.values()):
            raise InputError(f"In {experiment.path.name}, jobs must return a dict of Jobs by name.")
        self.jobs: dict[str, Job] = dict(jobs)
        self._a_seed = a_seed
        self._programs: dict[str, Program] = {}
        self._varying = dict(zip(self.jobs, varying, strict=False))
        self._shared: dict[str, Program] = {}
        self._identities: dict[tuple[str, int], str] = {}
        _check_graph(self.jobs)

    def job_named(self, name: str | None) -> str:
        """The name if it is a job's, or the first job's for None."""
        if not self.jobs:
            raise InputError("This run trained no models.")
        if name not in (None, *self.jobs):
            raise InputError(f"There is no job {name!r}.{did_you_mean(str(name), self.jobs)}")
        return name or next(iter(self.jobs))

    def keep_only(self, name: str | None) -> str:
        """Drop every job but one and its ancestors. Gives its name."""
        needed = {name := self.job_named(name)}
        for each, job in reversed(self.jobs.items()):
            needed |= {*job.parents.values()} if each in needed else set()
        self.jobs = {each: job for each, job in self.jobs.items() if each in needed}
        return name

    def data(self, name: str, seed: int) -> Any:
        build = self.jobs[name].data
        try:
            with _on_host():
                return build(seed) if build else None
        except MemoryError as error:
            raise InputError(
                f"The data of the job {name} does not fit in memory: {error}"
            ) from None

    def program(self, name: str) -> Program:
        if name not in self._programs:
            job = self.jobs[name]
            parents = {role: self.program(parent) for role, parent in job.parents.items()}
            seed, data = jax.eval_shape(lambda x: x, (np.uint32(0), self.data(name, self._a_seed)))
            shapes = Inputs(seed, data, {role: parent.model for role, parent in parents.items()})
            generation = max((parent.generation + 1 for parent in parents.values()), default=0)
            self._programs[name] = Program(job, shapes, generation)
        return self._programs[name]

    def to_train(self, name: str) -> Program:
        """The program that is compiled. It computes what `program` does, up to rounding."""
        if not self._varying.get(name):
            return self.program(name)
        if name not in self._shared:
            with _on_host():
                self._shared[name] = SharedProgram(self.program(name), self._varying[name])
        return self._shared[name]

    def identity(self, name: str, seed: int) -> str:
        """Covers the code and settings as traced, the seed, the data and the parents' identities.

        It leaves out the job's name and experiment, the device, and the grouping of seeds.
        """
        if (name, seed) not in self._identities:
            parents = sorted(self.jobs[name].parents.items())
            with self.experiment.explaining_errors(f"tracing the job {name}"), _on_host():
                self._identities[name, seed] = digest(
                    self.program(name).digest,
                    seed,
                    jax.tree.leaves(self.data(name, seed)),
                    [self.identity(parent, seed) for _, parent in parents],
                )
        return self._identities[name, seed]

    def trace(self) -> None:
        for name in self.jobs:
            self.identity(name, self._a_seed)

    def check_first_step(self) -> None:
        """Check each job's data, and the token ids of its first step, with untrained parents."""
        models: dict[str, Any] = {}
        for name, job in self.jobs.items():
            program, seed = self.program(name), np.asarray(self._a_seed, np.uint32)
            parents = {role: models[parent] for role, parent in job.parents.items()}
            data, again = (self.data(name, self._a_seed) for _ in range(2))
            if digest(jax.tree.leaves(data)) != digest(jax.tree.leaves(again)):
                raise InputError(
                    f"In {self.experiment.path.name}, the job {name} gets other data each time. "
                    "Draw it from the seed that `data` is given."
                )
            inputs = Inputs(seed, data, parents)  # type: ignore[arg-type]
            try:
                checked(program.first_step, inputs)
            except InputError as error:
                where = f"{self.experiment.path.name}, in the first step of the job {name}"
                raise InputError(f"{where}:\n{error}") from None
            if any(name in other.parents.values() for other in self.jobs.values()):
                models[name] = job.model(program.single.start(inputs))


def _on_host() -> AbstractContextManager[Any]:
    """An accelerator rounds differently, and what is computed here is part of an identity."""
    context: AbstractContextManager[Any] = jax.default_device(host_device())
    return context


def store_in(folder: Path, name: str, seed: int, identity: str) -> Store:
    """Where a run folder keeps the checkpoints of one job and seed."""
    return Store(folder / "checkpoints" / name / f"seed-{seed}", identity)


def _check_graph(jobs: Mapping[str, Job]) -> None:
    earlier: list[str] = []
    for name, job in jobs.items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"The job name {name!r} may hold only letters, digits, . _ and -.")
        for parent in job.parents.values():
            if parent not in earlier:
                hint = did_you_mean(parent, earlier)
                raise InputError(f"Job {name!r} needs {parent!r}, which must come before it.{hint}")
        earlier.append(name)
