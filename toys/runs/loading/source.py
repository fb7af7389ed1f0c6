"""An experiment's code: a built-in package, a user's file, or an object in this process."""

import importlib
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from toys.errors import InputError, did_you_mean
from toys.runs.claims import Claim, Published, Rule
from toys.runs.experiment import Handle, Headline, Paper, Preset
from toys.runs.loading.adaptations import Adapted, completed
from toys.runs.loading.user_errors import explained
from toys.runs.loading.user_modules import import_file
from toys.runs.metrics import Metric
from toys.runs.settings import Section, as_stored, differences, override, refuse_idle

_REQUIRED = ("PAPER", "Settings", "PRESETS", "claims", "jobs", "measure", "figures")


@dataclass(frozen=True)
class Experiment:
    """Where an experiment's code is. Nothing is imported until it is asked for."""

    name: str
    family: str | None
    path: Path
    import_name: str | None = None  # None for a user's own file
    given: Any = field(default=None, compare=False)  # what a notebook gave in place of a file
    _imported_files: set[Path] = field(default_factory=set, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Experiment, (self.name, self.family, self.path, self.import_name)

    @property
    def file(self) -> str | None:
        """The name of a user's own file or object."""
        return None if self.import_name else self.path.name

    @property
    def is_file(self) -> bool:
        """Whether it is a user's own file."""
        return self.import_name is None and self.given is None

    @property
    def handle(self) -> Handle | None:
        """What finds a user's own experiment again."""
        return self.path if self.is_file else self.given

    @cached_property
    def occasion(self) -> str:
        """A text that is new each time that the experiment is asked for."""
        return uuid4().hex

    @property
    def own_files(self) -> list[Path]:
        """A user's file, and the modules beside it that it imports."""
        return [self.path, *sorted(self._imported_files)] if self.is_file and self.module else []

    @property
    def is_adapted(self) -> bool:
        """Whether it is a built-in experiment with some parts replaced."""
        return isinstance(self.module, Adapted)

    @property
    def rehearses(self) -> bool:
        """Whether `measure` and `figures` are tried before a long training."""
        return bool(self.file and getattr(self.module, "REHEARSE", True))

    def explaining_errors(self, doing: str) -> AbstractContextManager[None]:
        """Inside this, an exception in a user's own file becomes a short `InputError`."""
        return explained(self.path, doing) if self.is_file else nullcontext()

    @cached_property
    def module(self) -> Any:
        """A built-in experiment's package, the object given, or the user's file, run afresh."""
        if self.import_name:
            return importlib.import_module(self.import_name)
        module = self.given
        if self.is_file:
            with self.explaining_errors("loading it"):
                module, imported = import_file(self.path)
            self._imported_files.update(imported)
        if hasattr(module, "BASED_ON") and not all(hasattr(module, name) for name in _REQUIRED):
            module = completed(module, self.path.name)
        self._check_names(module)
        return module

    def _check_names(self, module: Any) -> None:
        if missing := [name for name in _REQUIRED if not hasattr(module, name)]:
            raise InputError(f"{self.path} is not an experiment: it lacks {', '.join(missing)}.")
        presets = module.PRESETS.values() if isinstance(module.PRESETS, Mapping) else [None]
        for right, wanted in (
            (isinstance(module.PAPER, Paper), "PAPER must be a Paper"),
            (Section in getattr(module.Settings, "__mro__", ()), "Settings must extend Section"),
            (all(isinstance(p, Preset) for p in presets), "PRESETS must map names to Presets"),
            (
                isinstance(getattr(module, "HEADLINE", None), Headline | None),
                "HEADLINE must be a Headline",
            ),
        ):
            if not right:
                raise InputError(f"In {self.path.name}, {wanted}.")

    def _part(self, name: str) -> Any:
        return self.module if self.file else importlib.import_module(f"{self.import_name}.{name}")

    @property
    def spec(self) -> Any:
        """The module with the citation, settings, presets and claims."""
        return self._part("spec")

    @property
    def method(self) -> Any:
        """The module with `jobs`, `measure` and `sample`."""
        return self._part("method")

    @property
    def plots(self) -> Any:
        """The module with `figures` and `replays`."""
        return self._part("plots")

    @property
    def paper(self) -> Paper:
        paper: Paper = self.spec.PAPER
        return paper

    @property
    def headline(self) -> Headline | None:
        return getattr(self.spec, "HEADLINE", None)

    @property
    def presets(self) -> Mapping[str, Preset]:
        presets: Mapping[str, Preset] = self.spec.PRESETS
        return presets

    @property
    def published(self) -> Mapping[str | Metric, Published]:
        return getattr(self.spec, "PUBLISHED", {})

    @property
    def bounds(self) -> Mapping[str, tuple[float, float]]:
        return getattr(self.spec, "BOUNDS", {})

    @property
    def departures(self) -> list[str]:
        return list(getattr(self.spec, "DEPARTURES", ()))

    def claims(self, settings: Section) -> list[Claim]:
        """The claims that the experiment makes under these settings."""
        with self.explaining_errors("stating its claims"):
            claims = list(self.spec.claims(settings) or ())
            for claim in claims:
                rules = claim.rules if isinstance(claim, Claim) else None
                if not (isinstance(rules, tuple | list) and rules and isinstance(rules[0], Rule)):
                    raise TypeError("claims must give Claims, each with a list or tuple of Rules.")
            if len({claim.id for claim in claims}) < len(claims):
                raise ValueError("two claims have the same id.")
        return claims

    @property
    def defaults(self) -> Section:
        with self.explaining_errors("making its settings"):
            defaults: Section = self.spec.Settings()
        return defaults

    def settings(self, preset: str, changes: Mapping[str, Any] | None = None) -> Section:
        """A preset's settings with some changed."""
        if preset not in self.presets:
            raise InputError(f"There is no preset {preset!r}.{did_you_mean(preset, self.presets)}")
        with self.explaining_errors("making its settings"):
            base = override(self.defaults, self.presets[preset].changes)
        settings = override(base, changes or {})
        # Restating a preset's own value changes nothing, so stored settings can be passed whole.
        refuse_idle(settings, differences(settings, base))
        return settings

    def full_settings(self, values: Mapping[str, Any]) -> Section:
        """A stored run's settings, which are by dotted key, as the experiment's `Settings`."""
        return as_stored(self.defaults, values)
