"""Files for a user to start from: an experiment, or its settings."""

import ast
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from toys.errors import InputError
from toys.files.paths import local_path
from toys.runs.experiment import PARTS
from toys.runs.loading.catalog import find
from toys.runs.loading.source import Experiment

_TEMPLATE = Path(__file__).with_name("hidden_chain.py.txt")


def new(file: str | Path, *, based_on: str | None = None) -> list[Path]:
    """Write a working experiment, or a copy of a built-in one, and return the files.

    A copy's file holds the method. Its settings, claims and figures, and the modules that it shares
    with its family, go in a folder beside it, so that all can be edited.
    """
    path = local_path(file)
    if path.suffix != ".py":
        raise InputError(f"An experiment's file must end in .py, unlike {path}.")
    texts = _copy(find(based_on), path) if based_on else {path: _TEMPLATE.read_text("utf-8")}
    create(texts)
    return list(texts)


def create(texts: dict[Path, str]) -> None:
    """Write new files. Nothing is written if any of them exists."""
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
    if not source.import_name:
        return {path: source.path.read_text("utf-8")}
    package = re.sub(r"\W|^(?=\d)", "_", path.stem, flags=re.ASCII) + "_parts"
    texts, waiting = {}, [(_with_other_parts(source), source.path.parent, path)]
    while waiting:
        text, folder, target = waiting.pop()
        if target not in texts:
            # The paper's own modules and its family's all go into the one folder.
            texts[target] = re.sub(r"(?m)^from \.+(\w*)", partial(_absolute, package), text)
            for file in _imported_files(text, folder):
                copy = path.parent / package / file.name
                waiting.append((file.read_text("utf-8"), file.parent, copy))
    return texts | {path.parent / package / "__init__.py": ""}


def _absolute(package: str, relative: re.Match[str]) -> str:
    return f"from {package}.{relative[1]}" if relative[1] else f"from {package}"


def _with_other_parts(source: Experiment) -> str:
    """The method's text, with imports of the names that a single file must also have."""
    text = source.path.read_text("utf-8")
    added = ["", "# The rest of the experiment, which the runner looks for in this file."]
    for part in ("spec", "plots"):
        present = [name for name in PARTS[part] if hasattr(getattr(source, part), name)]
        added.append(f"from .{part} import {', '.join(present)}")
    imports = [node for node in ast.parse(text).body if isinstance(node, ast.ImportFrom)]
    lines, end = text.split("\n"), imports[-1].end_lineno
    return "\n".join([*lines[:end], *added, *lines[end:]])


def _imported_files(text: str, folder: Path) -> Iterator[Path]:
    """The files of a module's relative imports."""
    for node in ast.parse(text).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            names = [node.module] if node.module else [alias.name for alias in node.names]
            package = folder if node.level == 1 else folder.parent
            yield from (package / f"{name}.py" for name in names)
