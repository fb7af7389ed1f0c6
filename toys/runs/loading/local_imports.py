"""The code that a user's file imports and that no library's version vouches for."""

import ast
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from sys import stdlib_module_names

_INSTALLED = {"site-packages", "dist-packages"}
_KNOWN = {"__main__", "toys", "toys_experiments", *stdlib_module_names}


def local_imports(file: Path) -> list[Path]:
    """The source files of what it imports from beside it, the path or an editable install.

    They are read off its import statements, even those in functions, and nothing is run. Imports
    are followed further only through the files beside it.
    """
    found, unread = set[Path](), [file]
    while unread:
        for name in _imported_names(unread.pop()) - _KNOWN:
            new = {*_sources(name, file.parent)} - found
            found |= new
            unread += [path for path in new if path.is_relative_to(file.parent)]
    return sorted(found)


def _imported_names(file: Path) -> set[str]:
    names = []
    with suppress(SyntaxError, ValueError):  # importing it will say so, if anything does
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _sources(name: str, folder: Path) -> list[Path]:
    try:
        spec = find_spec(name) or PathFinder.find_spec(name, [str(folder)])
    except ValueError:  # a module that was made in memory
        return []
    if spec is None:
        return []
    places = spec.submodule_search_locations or [spec.origin or ""]
    own = [path for path in map(Path, filter(None, places)) if not _INSTALLED & {*path.parts}]
    files = (each for path in own for each in (path, *path.rglob("*.py")))
    return [each.resolve() for each in files if each.is_file()]
