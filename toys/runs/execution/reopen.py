"""A finished run's models and world, for use from Python."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import jax

from toys.errors import InputError, did_you_mean
from toys.runs.execution.plan import Plan
from toys.runs.execution.tasks import TaskRunner
from toys.runs.loading.catalog import source_of
from toys.runs.schema import StoredRun
from toys.runs.storage.folder import Manifest
from toys.training.job import Trained
from toys.training.program import Stream, stream_key

MAX_SAMPLE = 10_000_000


class Reopened(Mapping[str, Trained]):
    """One seed's jobs by name. A checkpoint is read only when its job is asked for."""

    def __init__(self, results: StoredRun, seed: int | None) -> None:
        known = results.measured_seeds
        if not known or seed not in (None, *known):
            raise InputError(f"The run has no finished seed {seed}. Its finished seeds: {known}.")
        self._results, self._seed = results, known[0] if seed is None else seed
        self._plan = Plan(source_of(results), results.settings, self._seed)
        # The stored ones, so that a model still opens after jax or toyworlds is upgraded.
        self._identities = held.identities if (held := Manifest.read(results.folder)) else {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._plan.jobs)

    def __len__(self) -> int:
        return len(self._plan.jobs)

    def __getitem__(self, name: str) -> Trained:
        if name not in self._plan.jobs:
            raise InputError(f"There is no job {name!r}.{did_you_mean(name, self._plan.jobs)}")
        folder, unit = self._results.folder, (name, self._seed)
        identities = {
            (job, self._seed): self._identities.get(f"{job}/{self._seed}", "") for job in self
        }
        runner = TaskRunner(self._plan, folder, identities)
        if not identities[unit] or runner.store(unit).status() is None:
            raise InputError(
                f"{folder} holds no checkpoint of {name} for seed {self._seed}. Shipped runs have "
                "none: make the run with `toys run`."
            )
        self._warn_if_changed(name)
        return runner.trained(unit)

    def _warn_if_changed(self, name: str) -> None:
        stored = self._identities.get(f"{name}/{self._seed}")
        if stored and stored != self._plan.identity(name, self._seed):
            message = f"The job {name} was trained by other code or library versions than today's."
            warnings.warn(message, stacklevel=1)

    def job(self, name: str | None) -> Trained:
        if not self._plan.jobs:
            raise InputError("This run trained no models.")
        return self[next(iter(self)) if name is None else name]

    def sample(self, count: int, draw: int) -> dict[str, Any]:
        experiment = self._plan.experiment
        if not hasattr(experiment.method, "sample"):
            raise InputError(f"{experiment.path.name} has no sample(s, trained, key, count).")
        if not 1 <= count <= MAX_SAMPLE:
            raise InputError(f"A sample has from 1 to {MAX_SAMPLE:,} examples, not {count}.")
        for name in [*self][:1]:
            self._warn_if_changed(name)
        key = jax.random.fold_in(stream_key(self._seed, Stream.SAMPLE), draw)
        return dict(experiment.method.sample(self._plan.settings, self, key, count))
