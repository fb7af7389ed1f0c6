"""A checked request for a run. Making one writes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from toys.errors import InputError
from toys.runs.experiment import Handle
from toys.runs.loading.catalog import built_in, find
from toys.runs.loading.config_files import Config, read_config
from toys.runs.loading.source import Experiment
from toys.runs.schema import Scale
from toys.runs.settings import (
    Section,
    as_declared,
    differences,
    flatten,
    former_values,
    refuse_near_repeats,
)

MAX_SEEDS = 1000
_SEED_LIMIT = 2**31
Value = TypeVar("Value")


@dataclass(frozen=True)
class Request:
    """An experiment with its preset, settings and seeds, all checked."""

    experiment: Experiment
    preset: str
    settings: Section
    seeds: tuple[int, ...]

    @property
    def differences(self) -> dict[str, tuple[Any, Any]]:
        """Our value and the paper's, for each setting that departs from the `paper` preset."""
        if "paper" not in self.experiment.presets:
            return {}
        return differences(self.settings, self.experiment.settings("paper"))

    @property
    def changes(self) -> dict[str, Any]:
        """The settings that differ from the preset's."""
        changed = differences(self.settings, self.experiment.settings(self.preset))
        return {key: ours for key, (ours, _) in changed.items()}

    @property
    def scale(self) -> Scale:
        if self.experiment.is_adapted or self.settings != self.experiment.settings(self.preset):
            return "modified"
        if self.experiment.paper.analogue:
            return "analogue"
        if self.differences:
            return "reduced"
        return "custom" if self.experiment.file else "paper"


def make_request(
    name: Handle,
    changes: Mapping[str, Any] | None = None,
    preset: str | None = None,
    seeds: int | None = None,
    first_seed: int | None = None,
    config: str | Path | None = None,
) -> Request:
    """Check a request. What is given here overrides the config file, and that the preset."""
    experiment = name if isinstance(name, Experiment) else find(name)
    filed = Config() if config is None else read_config(config)
    if not experiment.file and filed.experiment in built_in().keys() - {experiment.name}:
        raise InputError(f"{config} holds settings of {filed.experiment}, not {experiment.name}.")
    preset = _first(preset, filed.preset, "quick")
    preset = preset if preset in experiment.presets else preset.lower()
    base = experiment.defaults
    former = former_values(base) if filed.complete else {}
    # YAML gives null for a heading with nothing under it.
    headings = {key[:end].lower() for key in flatten(base) for end, c in enumerate(key) if c == "."}
    written = {
        k: v for k, v in filed.settings.items() if v is not None or k.lower() not in headings
    }
    changes = former | as_declared(base, written) | as_declared(base, changes or {})
    settings = experiment.settings(preset, changes)
    refuse_near_repeats(settings)
    experiment.claims(settings)  # so that a mistake in them is found before any training
    count = _first(seeds, filed.seeds, experiment.presets[preset].seeds)
    first_seed = _first(first_seed, filed.first_seed, 0)
    if not 1 <= count <= MAX_SEEDS:
        raise InputError(f"The number of seeds must be from 1 to {MAX_SEEDS}, not {count}.")
    if not 0 <= first_seed <= _SEED_LIMIT - count:
        raise InputError(
            f"The first seed must be from 0 to {_SEED_LIMIT - count}, not {first_seed}."
        )
    return Request(experiment, preset, settings, tuple(range(first_seed, first_seed + count)))


def _first(given: Value | None, filed: Value | None, default: Value) -> Value:
    return given if given is not None else filed if filed is not None else default
