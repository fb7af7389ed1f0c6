"""Files for a user to start from: an experiment, or its settings."""

import ast
import re
from pathlib import Path

from toys.errors import InputError
from toys.runs.catalog import find
from toys.runs.experiment import Experiment

_TEMPLATE = Path(__file__).with_name("hidden_chain.py.txt")


def new(file: str | Path, *, based_on: str | None = None) -> list[Path]:
    """Write a working experiment, or a copy of a built-in one, and return the files.

    A copy gets its family's shared modules too, in a folder beside it, so that all can be edited.
    """
    path = Path(file).expanduser()
    if path.suffix != ".py":
        raise InputError(f"An experiment's file must end in .py, unlike {path}.")
    texts = _copy(find(based_on), path) if based_on else {path: _TEMPLATE.read_text("utf-8")}
    create(texts)
    return list(texts)


def create(texts: dict[Path, str]) -> None:
    """Nothing is written if any of the files exists."""
    for path in texts:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} already exists. Choose another name, or remove it.")
    for path, text in texts.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _copy(source: Experiment, path: Path) -> dict[Path, str]:
    family = f"toys_experiments.{source.family}"
    package = re.sub(r"\W|^(?=\d)", "_", path.stem, flags=re.ASCII) + "_parts"
    texts, waiting = {}, [(source.path, path)]
    while waiting:
        original, target = waiting.pop()
        if target not in texts:
            text = original.read_text("utf-8")
            texts[target] = text.replace(family, package)
            for name in _shared_modules(text, family):
                waiting.append((original.with_name(name), path.parent / package / name))
    if len(texts) > 1:
        texts[path.parent / package / "__init__.py"] = ""
    return texts


def _shared_modules(text: str, family: str) -> list[str]:
    imports = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
    names = [f"{node.module}.{alias.name}" for node in imports for alias in node.names]
    return [f"{name.split('.')[2]}.py" for name in names if name.startswith(f"{family}.")]
