"""Finding experiments, and the results that ship with them, without importing either."""

from importlib.util import find_spec
from pathlib import Path

from toys.errors import InputError, did_you_mean
from toys.runs.experiment import Experiment
from toys.runs.results import Results, load


def _package_folder(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        raise InputError(f"The package {name} is missing. Reinstall toyworlds.")
    return Path(next(iter(spec.submodule_search_locations))).resolve()


def built_in() -> dict[str, Experiment]:
    """A family's modules are its experiments, except the shared ones, whose names start with _."""
    found = {}
    for path in sorted(_package_folder("toys_experiments").glob("*/[!_]*.py")):
        name, family = path.stem.replace("_", "-"), path.parent.name
        found[name] = Experiment(name, family, path, f"toys_experiments.{family}.{path.stem}")
    return found


def find(name: str | Path) -> Experiment:
    """A built-in experiment by name, or the user's own by the path of its `.py` file."""
    if str(name).endswith(".py"):
        path = Path(name).expanduser().resolve()
        if not path.is_file():
            raise InputError(f"There is no file {name}.")
        return Experiment(path.stem, None, path)
    known = built_in()
    if name not in known:
        raise InputError(f"There is no experiment {str(name)!r}.{did_you_mean(str(name), known)}")
    return known[str(name)]


def source_of(results: Results, file: Path | None) -> Experiment:
    """A run names its experiment, but a user's file is run only if the caller names it too."""
    if file:
        return find(file)
    if results.file or results.experiment not in built_in():
        raise InputError(
            f"{results.experiment!r} is not built in. Name its file with --experiment FILE.py."
        )
    return built_in()[results.experiment]


def every_shipped() -> list[Results]:
    """Each experiment's `quick` run, and then its others."""
    root = _package_folder("toys_figures")
    paths = (sorted((root / name).rglob("results.json"), key=_depth) for name in built_in())
    return [load(path.parent) for group in paths for path in group]


def is_shipped(results: Results) -> bool:
    return results.folder.is_relative_to(_package_folder("toys_figures"))


def _depth(path: Path) -> tuple[int, Path]:
    return len(path.parts), path


def shipped(experiment: Experiment, preset: str = "quick") -> Results | None:
    if experiment.import_name is None:
        return None
    folder = _package_folder("toys_figures") / experiment.name
    folder = folder if preset == "quick" else folder / preset
    return load(folder) if (folder / "results.json").is_file() else None
