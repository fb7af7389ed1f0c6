"""Finding experiments without importing them."""

import os
import re
from pathlib import Path

from toys.errors import InputError, did_you_mean
from toys.runs.experiment import Handle
from toys.runs.loading.packages import import_name, package_folder, paper_folders
from toys.runs.loading.source import Experiment
from toys.runs.schema import StoredRun

FAMILIES = {
    "othello": "Othello and mazes",
    "maze": "Othello and mazes",
    "recurrent": "Recurrent networks",
    "latent": "Latent variables",
    "vision": "Compositional vision",
    "features": "Features and their analysis",
}


def built_in() -> dict[str, Experiment]:
    """The built-in experiments by name."""
    return {
        name: Experiment(name, folder.parent.name, folder / "method.py", import_name(folder))
        for name, folder in paper_folders().items()
    }


def find(name: Handle) -> Experiment:
    """A built-in experiment by name, the user's by its `.py` file, or one that is an object."""
    if not isinstance(name, str | os.PathLike):
        own = getattr(name, "__name__", type(name).__name__).rpartition(".")[2]
        own = "notebook" if own in ("__main__", "SimpleNamespace") else re.sub(r"\W", "_", own)
        return Experiment(own, None, Path(own), given=name)
    if str(name).endswith(".py"):
        path = Path(name).expanduser().resolve()
        if not path.is_file():
            raise InputError(f"There is no file {name}.")
        return Experiment(path.stem, None, path)
    known = built_in()
    if name not in known:
        raise InputError(f"There is no experiment {str(name)!r}.{did_you_mean(str(name), known)}")
    return known[str(name)]


def run_folder(name: str | Path) -> Path:
    """The folder of that name; or if there is none, the shipped run NAME or NAME/PRESET."""
    path = Path(name).expanduser()
    if path.exists() or path.is_absolute() or len(path.parts) not in (1, 2):
        return path
    root = package_folder("toys_figures")
    folders = (each.parent for each in sorted(root.rglob("results.json")))
    shipped = {folder.relative_to(root).as_posix(): folder for folder in folders}
    wanted = path.as_posix().removesuffix("/quick")
    if wanted not in shipped and not Path(path.parts[0]).exists():
        hint = did_you_mean(wanted, shipped)
        raise InputError(f"{name} is not a run folder, nor the name of a shipped run.{hint}")
    return shipped.get(wanted, path)


def source_of(results: StoredRun) -> Experiment:
    """The experiment that made a run. A user's file is run only if the caller has named it."""
    if results.experiment_file is not None:
        return find(results.experiment_file)
    if results.file or results.experiment not in built_in():
        raise InputError(
            f"{results.experiment!r} is not built in. Name its file with --experiment FILE.py, or "
            "from Python, give it as `experiment`."
        )
    return built_in()[results.experiment]
