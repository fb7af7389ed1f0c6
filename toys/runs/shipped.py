"""The reference runs that ship with the package."""

from pathlib import Path
from typing import Any

from toys.runs.loading.catalog import built_in
from toys.runs.loading.packages import package_folder
from toys.runs.loading.source import Experiment
from toys.runs.results import Results, load


def every_shipped() -> list[Results]:
    """Each experiment's `quick` run, and then its others."""
    root = package_folder("toys_figures")
    paths = (sorted((root / name).rglob("results.json"), key=_depth) for name in built_in())
    return [load(path.parent) for group in paths for path in group]


def is_shipped(results: Any) -> bool:
    """Whether a run or a sweep is one of those that come with the package."""
    return bool(results.folder.is_relative_to(package_folder("toys_figures")))


def _depth(path: Path) -> tuple[int, Path]:
    return len(path.parts), path


def shipped_run(experiment: Experiment, preset: str = "quick") -> Results | None:
    """The run of that preset that comes with the package, if there is one."""
    if experiment.import_name is None:
        return None
    folder = package_folder("toys_figures") / experiment.name
    folder = folder if preset == "quick" else folder / preset
    return load(folder) if (folder / "results.json").is_file() else None
