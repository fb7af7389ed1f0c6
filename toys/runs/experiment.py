"""The contract between the runner and an experiment.

A user's experiment is one file with the names below. A built-in one is a package that divides them
among three modules, so that listing papers and checking settings do not import JAX.

spec.py
    PAPER       a `Paper`
    Settings    a `Section` whose defaults are the paper's
    PRESETS     "quick", and usually "smoke" and "paper", each a `Preset`
    claims      (settings) -> Claims
    HEADLINE    optional: a `Headline`, if one claim has the kind "headline"
    PUBLISHED   optional: {metric: Published}
    DEPARTURES  optional: sentences on departures from the paper that no setting expresses
    BOUNDS      optional: {pattern: (least, most)}, for metrics that are named by plain strings
method.py
    jobs        (settings) -> {name: Job}, parents first
    measure     (settings, {name: Trained}, key) -> {name: number, array or such a dict}, for a seed
    sample      optional: (settings, {name: Trained}, key, count) -> {name: array}, from the world
    world       optional: (settings) -> an object with `encode` and `decode`
    probes      optional: (settings, {name: Trained}, key) -> {name: {layer: SiteProbe}}
plots.py
    figures     (settings, Results) -> Charts
    replays     optional: (settings, Results) -> Replays, which a report's reader steps through
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

Handle = str | Path | object
"""A built-in experiment's name, a `.py` file, or a module or object with the names above."""
PARTS = {
    "spec": ("PAPER", "HEADLINE", "Settings", "PRESETS", "claims", "PUBLISHED", "DEPARTURES"),
    "method": ("jobs", "measure", "sample", "world", "probes"),
    "plots": ("figures", "replays"),
}


@dataclass(frozen=True)
class Paper:
    """The citation of the paper that an experiment reruns."""

    title: str
    _: KW_ONLY
    authors: tuple[str, ...]
    year: int
    arxiv: str | None = None
    analogue: bool = False
    """True if the paper has no toy of its own, and the experiment is ours."""
    code: str | None = None
    """The address of the authors' code, if they released any."""
    full_names: str = ""
    """The authors as BibTeX has them: "Surname, Given Names", joined by " and "."""
    venue: str | None = None
    """The conference or workshop at which it was published."""
    venue_year: int | None = None
    """The year of that, if it is not `year`."""


@dataclass(frozen=True)
class Headline:
    """Where to find the result that a paper is known for."""

    figure: str
    """The name of the figure that corresponds to the paper's main one."""
    preset: str = "quick"
    """The most faithful preset, whose verdict on the headline claim is the answer."""


@dataclass(frozen=True)
class Preset:
    """Changes to the default settings by dotted key, and how many seeds to run."""

    changes: Mapping[str, Any] = field(default_factory=dict)
    seeds: int = 6
