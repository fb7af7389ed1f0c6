"""Opening the runs and sweeps of a writeup, under names that tell them apart."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from toys.errors import InputError
from toys.runs.experiment import Handle
from toys.runs.loading import catalog
from toys.runs.results import Results, read_results
from toys.runs.shipped import is_shipped
from toys.runs.sweeps.stored import Sweep, load_sweep

if TYPE_CHECKING:
    from toys.plotting.charts import Chart

Run = str | Path | Results | Sweep
Runs = Run | Iterable[Run]
Files = Handle | Iterable[Handle] | None


@dataclass(frozen=True)
class Comparison:
    """Several runs of one experiment, by name."""

    experiment: str
    runs: dict[str, Results]


@dataclass(frozen=True)
class Section:
    """One run, sweep or comparison in a report or an export."""

    name: str  # as the user wrote it
    slug: str  # for files and links
    subject: Results | Sweep | Comparison

    def charts(self) -> Iterator["Chart"]:
        from toys.runs.reporting.drawing import charts_of
        from toys.runs.sweeps.charts import sweep_charts
        from toys.runs.writeup.comparison import comparison_charts

        if isinstance(self.subject, Comparison):
            yield from comparison_charts(self.subject.runs)
        elif isinstance(self.subject, Sweep):
            yield from sweep_charts(self.subject)
        elif self.subject.measured_seeds:
            yield from charts_of(self.subject)


def open_stored(runs: Runs) -> dict[str, Results | Sweep]:
    """Each run or sweep once, under a name that tells it from the others."""
    given = [runs] if isinstance(runs, str | Path | Results | Sweep) else list(runs)
    stored = list({each.folder: each for each in map(_open, given)}.values())
    if not stored:
        raise InputError("Name at least one run folder.")
    return dict(zip(distinct(_names([*map(_known_as, stored)])), stored, strict=True))


def open_sections(runs: Runs, experiment: Files, compare: bool = True) -> list[Section]:
    """A section for each run or sweep, and one for each experiment with several runs."""
    by_name = open_stored(runs)
    stored = [*by_name.values()]
    several = isinstance(experiment, Iterable) and not isinstance(experiment, str)
    files: Any = experiment if several else [] if experiment is None else [experiment]
    for source in map(catalog.find, files):
        chosen, own = _runs_of(source.path, stored), source.handle or source.path
        stored = [_attached(each, own) if each.folder in chosen else each for each in stored]
    for each in stored:
        if isinstance(each, Results):
            _ = each.source  # a missing file is refused before anything is written
    named: list[tuple[str, Results | Sweep | Comparison]] = [*zip(by_name, stored, strict=True)]
    groups: dict[str, dict[str, Results]] = {}
    for name, subject in named:
        if compare and isinstance(subject, Results) and subject.measured_seeds:
            groups.setdefault(subject.experiment, {})[name] = subject
    named += [(f"{e}-comparison", Comparison(e, g)) for e, g in groups.items() if len(g) > 1]
    # Repeats are numbered in the order of the names, whatever the order of the arguments.
    order = sorted(range(len(named)), key=lambda index: named[index][0])
    plain = (re.sub(r"[^A-Za-z0-9]+", "-", named[i][0]).strip("-")[:80] or "run" for i in order)
    slugs = dict(zip(order, distinct(plain), strict=True))
    return [Section(name, slugs[index], each) for index, (name, each) in enumerate(named)]


def check_verdicts(sections: Iterable[Section]) -> None:
    """Refuse verdicts that are not of the stored numbers, and warn of those by earlier rules."""
    for section in sections:
        if isinstance(section.subject, Results):
            _check_verdicts(section.subject)
        elif isinstance(section.subject, Sweep):
            for _, run in section.subject.finished:
                _check_verdicts(run)


def _check_verdicts(run: Results) -> None:
    from toys.runs.judging.conclusions import by_todays_rules  # SciPy is slow to import

    advice = f"`toys judge {run.folder}` judges it again."
    for rule in (rule for claim in run.claims for rule in (*claim.rules, *claim.requires)):
        if {rule.metric, rule.minus or rule.metric} <= run.metrics.keys():
            stored = np.array(run.metrics[rule.metric], float)
            stored -= np.array(run.metrics[rule.minus], float) if rule.minus else 0
            if not np.array_equal(stored, np.array(rule.values, float), equal_nan=True):
                raise InputError(
                    f"In {run.folder}, {rule.rule} was judged on other numbers than its metrics "
                    f"hold, so results.json has been changed. {advice}"
                )
    if run.file and run.experiment_file is None:
        return  # a sweep's own figures need no file, and so its rules are unknown
    try:
        today = [(c.id, c.rule, c.verdict) for c in by_todays_rules(run).claims]
    except InputError as error:
        warnings.warn(f"The verdicts of a run are by earlier rules. {error}", stacklevel=1)
        return
    if today != [(c.id, c.rule, c.verdict) for c in run.claims]:
        message = f"The verdicts of a run are by earlier rules, or have been edited. {advice}"
        warnings.warn(message, stacklevel=1)


def distinct(names: Iterable[str]) -> list[str]:
    """The name, numbered if it is a repeat. Case does not count, as on some file systems."""
    taken: dict[str, str] = {}
    for name in names:
        number, candidate = 1, name
        while candidate.lower() in taken:
            number += 1
            candidate = f"{name}-{number}"
        taken[candidate.lower()] = candidate
    return list(taken.values())


def _open(run: Run) -> Results | Sweep:
    if isinstance(run, Results | Sweep):
        return run
    is_sweep = (Path(run).expanduser() / "sweep.json").is_file()
    return load_sweep(run) if is_sweep else read_results(run)


def _runs_of(file: Path, stored: list[Results | Sweep]) -> list[Path]:
    """By its name. A renamed file, or a copy of a built-in one, is taken if there is no doubt."""
    if named := [each.folder for each in stored if each.file == file.name]:
        return named
    rest = [each for each in stored if each.file] or stored
    if len(names := {each.experiment for each in rest}) > 1:
        raise InputError(f"None of these runs was made by a file named {file.name}.")
    warnings.warn(f"Drawing {names.pop()} with {file.name}, which did not make it.", stacklevel=1)
    return [each.folder for each in rest]


def _attached(stored: Results | Sweep, file: Handle) -> Results | Sweep:
    if isinstance(stored, Sweep):
        return load_sweep(stored.folder, experiment=file)
    return read_results(stored.folder, file)


def _known_as(stored: Results | Sweep) -> Path:
    """Its folder. A shipped run in a preset's folder, such as gpt2, takes its paper's name too."""
    if is_shipped(stored) and stored.preset != "quick":
        return stored.folder.with_name(f"{stored.experiment}-{stored.preset}")
    return stored.folder


def _names(folders: list[Path]) -> list[str]:
    """The last part of each path, or as many parts as it takes to tell it from the others."""
    names = [folder.name for folder in folders]
    for parts in range(2, max(len(folder.parts) for folder in folders) + 1):
        counts = Counter(names)
        names = [
            name if counts[name] == 1 else Path(*folder.parts[-parts:]).as_posix()
            for name, folder in zip(names, folders, strict=True)
        ]
    return [name.encode(errors="replace").decode() for name in names]
