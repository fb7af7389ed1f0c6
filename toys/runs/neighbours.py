"""Letting a user's file import the modules beside it, and see each edit of them."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_imported: set[str] = set()


@contextmanager
def importable(folder: Path) -> Iterator[list[Path]]:
    """Afterwards, the list holds the files that were imported from the folder."""
    while _imported:
        sys.modules.pop(_imported.pop(), None)
    importlib.invalidate_caches()
    before, bytecode = set(sys.modules), sys.dont_write_bytecode
    files: list[Path] = []
    # Last, so that it shadows no library. A .pyc would hide an edit made in the same second.
    sys.path.append(str(folder))
    sys.dont_write_bytecode = True
    try:
        yield files
    finally:
        sys.path.reverse()
        sys.path.remove(str(folder))
        sys.path.reverse()
        sys.dont_write_bytecode = bytecode
        for name in sorted(set(sys.modules) - before):
            path, top = getattr(sys.modules[name], "__file__", None), name.partition(".")[0]
            own = path and any(map(Path(path).is_relative_to, (folder / top, folder / f"{top}.py")))
            if own and top != "toys":
                _imported.add(name)
                files.append(Path(str(path)))
