"""Listing and clearing what runs keep for each other. This does not import JAX."""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from toys.errors import InputError, did_you_mean
from toys.runs.storage.environment import cache_folder

_ENTRIES = {"models": "*", "programs": "*/*-cache", "embeddings": "*.npz"}


def cache(*, clear: str | Iterable[str] = ()) -> dict[str, Any]:
    """The cache's folder and its entries by kind, as `toys cache --json`.

    First it removes the kinds in `clear`: models, programs, embeddings, or all. Runs lose nothing.
    """
    folder, kinds = cache_folder(), {clear} if isinstance(clear, str) else set(clear)
    for kind in sorted(kinds - {*_ENTRIES, "all"}):
        raise InputError(f"The cache holds no {kind!r}.{did_you_mean(kind, [*_ENTRIES, 'all'])}")
    for kind in _ENTRIES if "all" in kinds else kinds:
        if (folder / kind).is_dir():
            # Moved aside first, so that a run that is going on never finds half an entry.
            with tempfile.TemporaryDirectory(prefix="clearing-", dir=folder) as aside:
                shutil.move(folder / kind, aside)
    entries = {kind: _entries(folder / kind, pattern) for kind, pattern in _ENTRIES.items()}
    total = sum(entry["bytes"] for each in entries.values() for entry in each)
    return {"folder": str(folder), "bytes": total, **entries}


def _entries(folder: Path, pattern: str) -> list[dict[str, Any]]:
    found = []
    for path in sorted(folder.glob(pattern)):
        with suppress(FileNotFoundError):
            size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
            label = path / "label.txt"
            about = label.read_text("utf-8", "replace") if label.is_file() else None
            found.append({"name": path.name, "bytes": size, "about": about})
    return found
