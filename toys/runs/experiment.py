"""The contract between the runner and an experiment, which is a module with these names.

PAPER       a `Paper`
Settings    a `Section` whose defaults are the paper's
PRESETS     "smoke", "quick" and "paper", each a `Preset`
jobs        (settings) -> {name: Job}, parents first
measure     (settings, {name: Trained}, key) -> {name: number or array}, for one seed
claims      (settings) -> Claims
figures     (settings, Results) -> Charts
sample      optional: (settings, {name: Trained}, key, count) -> {name: array}, from the world
replays     optional: (settings, Results) -> Replays, which a report's reader steps through
PUBLISHED   optional: {metric: Published}
BOUNDS      optional: {pattern of metrics: (least, most)}, outside which no interval goes
DEPARTURES  optional: sentences on departures from the paper that no setting expresses
"""

import hashlib
import importlib
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from toys.errors import InputError, did_you_mean
from toys.runs.claims import Claim, Published, Rule
from toys.runs.mistakes import explained
from toys.runs.neighbours import importable
from toys.runs.outline import load_module
from toys.runs.settings import Section, as_stored, flatten, override, refuse_idle

_DECLARED = ("PAPER", "Settings", "PRESETS", "claims")
_OPTIONAL = ("PUBLISHED", "BOUNDS", "DEPARTURES")
_COMPUTED = ("jobs", "measure", "figures")


@dataclass(frozen=True)
class Paper:
    title: str
    _: KW_ONLY
    authors: tuple[str, ...]
    year: int
    arxiv: str | None = None
    analogue: bool = False
    """True if the paper has no toy of its own, and the experiment is ours."""


@dataclass(frozen=True)
class Preset:
    """Changes to the default settings by dotted key, and how many seeds to run."""

    changes: Mapping[str, Any] = field(default_factory=dict)
    seeds: int = 6


@dataclass(frozen=True)
class Experiment:
    """An experiment's file. Only `module` imports JAX."""

    name: str
    family: str | None
    path: Path
    import_name: str | None = None  # None for a user's own file
    _neighbours: set[Path] = field(default_factory=set, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Experiment, (self.name, self.family, self.path, self.import_name)

    @property
    def file(self) -> str | None:
        """The name of a user's own file."""
        return None if self.import_name else self.path.name

    @property
    def own_files(self) -> list[Path]:
        """A user's file, and the modules beside it that it imports."""
        return [self.path, *sorted(self._neighbours)] if self.file and self.module else []

    def plainly(self, doing: str) -> AbstractContextManager[None]:
        """Inside this, an exception in a user's own file becomes a short `InputError`."""
        return explained(self.path, doing) if self.file else nullcontext()

    @cached_property
    def module(self) -> ModuleType:
        if self.import_name:
            return importlib.import_module(self.import_name)
        return self._load("whole", None, required=_COMPUTED)

    @cached_property
    def _outline(self) -> ModuleType:
        outline = self._load("outline", _DECLARED + _OPTIONAL, required=_DECLARED)
        presets = outline.PRESETS.values() if isinstance(outline.PRESETS, Mapping) else [None]
        for right, wanted in (
            (isinstance(outline.PAPER, Paper), "PAPER must be a Paper"),
            (Section in getattr(outline.Settings, "__mro__", ()), "Settings must extend Section"),
            (all(isinstance(p, Preset) for p in presets), "PRESETS must map names to Presets"),
        ):
            if not right:
                raise InputError(f"In {self.path.name}, {wanted}.")
        return outline

    def _load(
        self, kind: str, only: tuple[str, ...] | None, required: tuple[str, ...]
    ) -> ModuleType:
        unique = hashlib.sha256(bytes(self.path)).hexdigest()[:12]
        beside: Any = importable(self.path.parent) if self.file else nullcontext([])
        with self.plainly("loading it"), beside as imported:
            module = load_module(self.path, f"_toys_{kind}_{unique}", only)
        self._neighbours.update(imported)
        if missing := [name for name in required if not hasattr(module, name)]:
            raise InputError(f"{self.path} is not an experiment: it lacks {', '.join(missing)}.")
        return module

    @property
    def paper(self) -> Paper:
        paper: Paper = self._outline.PAPER
        return paper

    @property
    def presets(self) -> Mapping[str, Preset]:
        presets: Mapping[str, Preset] = self._outline.PRESETS
        return presets

    @property
    def published(self) -> Mapping[str, Published]:
        return getattr(self._outline, "PUBLISHED", {})

    @property
    def bounds(self) -> Mapping[str, tuple[float, float]]:
        return getattr(self._outline, "BOUNDS", {})

    @property
    def departures(self) -> list[str]:
        return list(getattr(self._outline, "DEPARTURES", ()))

    def claims(self, settings: Section) -> list[Claim]:
        with self.plainly("stating its claims"):
            claims = list(self._outline.claims(settings) or ())
            for claim in claims:
                rules = claim.rules if isinstance(claim, Claim) else None
                if not (isinstance(rules, tuple | list) and rules and isinstance(rules[0], Rule)):
                    raise TypeError("claims must give Claims, each with a tuple of Rules.")
            if len({claim.id for claim in claims}) < len(claims):
                raise ValueError("two claims have the same id.")
        return claims

    @property
    def defaults(self) -> Section:
        with self.plainly("making its settings"):
            defaults: Section = self._outline.Settings()
        return defaults

    def settings(self, preset: str, changes: Mapping[str, Any] | None = None) -> Section:
        if preset not in self.presets:
            raise InputError(f"There is no preset {preset!r}.{did_you_mean(preset, self.presets)}")
        with self.plainly("making its settings"):
            base = override(self.defaults, self.presets[preset].changes)
        settings = override(base, changes or {})
        # Restating a preset's own value changes nothing, so stored settings can be passed whole.
        refuse_idle(settings, differences(settings, base))
        return settings

    def full_settings(self, values: Mapping[str, Any]) -> Section:
        """Stored settings as the whole module's own class, for `jobs`, `measure` and `figures`."""
        settings: Section = as_stored(self.module.Settings(), values)
        return settings


def differences(ours: Section, theirs: Section) -> dict[str, tuple[Any, Any]]:
    other = flatten(theirs)
    return {key: (value, other[key]) for key, value in flatten(ours).items() if value != other[key]}
