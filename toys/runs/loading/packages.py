"""Where the built-in papers and the shipped runs are installed."""

from importlib.util import find_spec
from pathlib import Path

from toys.errors import InputError


def package_folder(name: str) -> Path:
    """Where one of our packages is installed."""
    spec = find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        raise InputError(f"The package {name} is missing. Reinstall toyworlds.")
    return Path(next(iter(spec.submodule_search_locations))).resolve()


def paper_folders() -> dict[str, Path]:
    """Each built-in paper's package by name. It has a `spec.py`, and lies in a family's."""
    specs = sorted(package_folder("toys_experiments").glob("*/*/spec.py"))
    return {spec.parent.name.replace("_", "-"): spec.parent for spec in specs}


def import_name(folder: Path) -> str:
    """The name under which a paper's package is imported."""
    return f"toys_experiments.{folder.parent.name}.{folder.name}"
