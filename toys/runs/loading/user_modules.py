"""Importing a user's file and the modules beside it, so that each edit of them is seen."""

import hashlib
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

_imported: set[str] = set()


def import_file(path: Path) -> tuple[ModuleType, list[Path]]:
    """Run a file as a new module. Also gives the files beside it that it imported."""
    module = ModuleType(f"_toys_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # pydantic and dataclasses look a class's module up here
    with importable(path.parent) as imported:
        # From the source, since a .pyc would hide an edit made in the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module, imported


@contextmanager
def importable(folder: Path) -> Iterator[list[Path]]:
    """Put a folder on the path. Afterwards, the list holds the files imported from it."""
    while _imported:
        sys.modules.pop(_imported.pop(), None)
    importlib.invalidate_caches()
    before, bytecode = set(sys.modules), sys.dont_write_bytecode
    files: list[Path] = []
    # Last, so that it shadows no library.
    sys.path.append(str(folder))
    sys.dont_write_bytecode = True
    try:
        yield files
    finally:
        del sys.path[max(i for i, entry in enumerate(sys.path) if entry == str(folder))]
        sys.dont_write_bytecode = bytecode
        for name in sorted(set(sys.modules) - before):
            path, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
            own = path and any(map(Path(path).is_relative_to, (folder / top, folder / f"{top}.py")))
            if own and top != "toys":
                _imported.add(name)
                files.append(Path(str(path)))
