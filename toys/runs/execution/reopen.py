"""One seed's models, probes and world, from a run's checkpoints or from a file of weights."""

import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np

from toys.analysis.probes.at_site import FittedOnUse, SiteProbe
from toys.errors import InputError, did_you_mean
from toys.runs.execution.plan import Plan
from toys.runs.execution.tasks import TaskRunner
from toys.runs.loading.catalog import source_of
from toys.runs.schema import StoredRun
from toys.runs.storage.folder import Manifest
from toys.training.checkpoints import filled
from toys.training.job import Trained
from toys.training.program import Stream, stream_key

MAX_SAMPLE = 10_000_000


class OneSeed(Mapping[str, Trained]):
    """One seed's jobs by name. Weights are read only when their job is asked for."""

    def __init__(self, plan: Plan, seed: int) -> None:
        self.plan, self.seed = plan, seed

    def _read(self, name: str) -> Trained:
        raise NotImplementedError

    def __iter__(self) -> Iterator[str]:
        return iter(self.plan.jobs)

    def __len__(self) -> int:
        return len(self.plan.jobs)

    def __getitem__(self, name: str) -> Trained:
        return self._read(self.plan.job_named(name))

    def job(self, name: str | None) -> Trained:
        return self._read(self.plan.job_named(name))

    def model(self, name: str | None, step: int | None = None) -> Any:
        name = self.plan.job_named(name)
        trained, last = self._read(name), self.plan.jobs[name].steps
        if step in (None, last):
            return trained.model
        if step not in (0, *trained.snapshots):
            kept = ", ".join(map(str, sorted({0, *trained.snapshots, last})))
            raise InputError(f"The job {name} kept its model at the steps {kept}, not at {step}.")
        return trained.snapshots[step] if step else trained.untrained

    def world(self) -> Any:
        return self._optional("world", "s")(self.plan.settings)

    def sample(self, count: int, draw: int) -> dict[str, Any]:
        sample = self._optional("sample", "s, trained, key, count")
        if not 1 <= count <= MAX_SAMPLE:
            raise InputError(f"A sample has from 1 to {MAX_SAMPLE:,} examples, not {count}.")
        key = jax.random.fold_in(stream_key(self.seed, Stream.SAMPLE), draw)
        return dict(sample(self.plan.settings, self, key, count))

    def probes(self) -> Mapping[str, Mapping[int, SiteProbe]]:
        """By name and layer."""
        key = stream_key(self.seed, Stream.MEASURE)
        return dict(self._optional("probes", "s, trained, key")(self.plan.settings, self, key))

    def probe(self, name: str, layer: int | None, measured: Mapping[str, Any]) -> SiteProbe:
        """By default at the layer that `measured` holds as NAME/layer, or else the first listed."""
        probes = self.probes()
        if name not in probes:
            raise InputError(f"There is no probe {name!r}.{did_you_mean(name, probes)}")
        by_layer = probes[name]
        chosen = measured.get(f"{name}/layer") if layer is None else layer
        if chosen is not None and chosen not in by_layer:
            raise InputError(f"The probe {name} reads the layers {sorted(by_layer)}, not {layer}.")
        return by_layer[next(iter(by_layer)) if chosen is None else int(chosen)]

    def _optional(self, function: str, arguments: str) -> Any:
        experiment = self.plan.experiment
        if not callable(found := getattr(experiment.method, function, None)):
            raise InputError(
                f"{experiment.file or experiment.name} has no {function}({arguments})."
            )
        return found


class Reopened(OneSeed):
    """From a run folder."""

    def __init__(self, results: StoredRun, seed: int | None) -> None:
        known = results.measured_seeds
        if not known or seed not in (None, *known):
            raise InputError(f"The run has no finished seed {seed}. Its finished seeds: {known}.")
        seed, self._folder = known[0] if seed is None else seed, results.folder
        super().__init__(Plan(source_of(results), results.settings, seed), seed)
        # The stored ones, so that a model still opens after jax or toyworlds is upgraded.
        self._identities = held.identities if (held := Manifest.read(results.folder)) else {}

    def _read(self, name: str) -> Trained:
        unit = name, self.seed
        identities = {
            (job, self.seed): self._identities.get(f"{job}/{self.seed}", "") for job in self
        }
        runner = TaskRunner(self.plan, self._folder, identities)
        status = runner.store(unit).status() if identities[unit] else None
        if status is None or not status.finished:
            raise InputError(
                f"{self._folder} holds no finished checkpoint of {name} for seed {self.seed}. "
                "Shipped runs have none: see `toys.pretrained()`, or train it with `toys.train`."
            )
        self._warn_if_changed(name)
        return runner.trained(unit)

    def _warn_if_changed(self, name: str) -> None:
        stored = self._identities.get(f"{name}/{self.seed}")
        if stored and stored != self.plan.identity(name, self.seed):
            message = f"The job {name} was trained by other code or library versions than today's."
            warnings.warn(message, stacklevel=1)

    def sample(self, count: int, draw: int) -> dict[str, Any]:
        for name in [*self][:1]:
            self._warn_if_changed(name)
        return super().sample(count, draw)


class Packed(OneSeed):
    """From a file of weights, which has each array of each job's model as JOB:PATH.

    A job that takes no step is left out, and made again. What probes fit on use is kept too.
    """

    def __init__(self, plan: Plan, seed: int, arrays: dict[str, np.ndarray]) -> None:
        super().__init__(plan, seed)
        self._arrays = arrays

    def _read(self, name: str) -> Trained:
        program, data = self.plan.program(name), self.plan.data(name, self.seed)

        def untrained() -> Any:
            parents = {role: self[parent].model for role, parent in program.job.parents.items()}
            return program.untrained(self.seed, data, parents)

        stored = any(path.startswith(f"{name}:") for path in self._arrays)
        made_again = not (stored or program.job.steps)
        model = untrained() if made_again else filled(program.model, self._arrays, f"{name}:")
        return Trained(
            model, data, {}, {}, partial(program.step_key, self.seed), untrained, self.seed
        )

    def probes(self) -> Mapping[str, Mapping[int, SiteProbe]]:
        found = super().probes()
        for path, probe in fitted_on_use(found).items():
            probe.weights = partial(self._arrays.__getitem__, path)
        return found


def fitted_on_use(probes: Mapping[str, Mapping[int, SiteProbe]]) -> dict[str, FittedOnUse]:
    """The probes with weights that no job trains, by their names in a file of weights."""
    return {
        f"probe {name}:{layer}": probe
        for name, by_layer in probes.items()
        for layer, probe in by_layer.items()
        if isinstance(probe, FittedOnUse)
    }
