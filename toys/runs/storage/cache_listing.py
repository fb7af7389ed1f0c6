"""Listing and clearing what runs keep for each other. This does not import JAX."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from toys.errors import InputError, did_you_mean
from toys.runs.storage.environment import cache_folder

# The folder may be one that the user keeps other things in. Our entries are named by digests.
_ENTRIES = {
    "models": ("*", r"[0-9a-f]{32}(-[0-9a-f]{32})?"),
    "programs": ("*/*", r"[0-9a-f]{12}/.+-[0-9a-f]{64}-cache"),
    "embeddings": ("*", r"[0-9a-f]{32}\.npz"),
}
_IN_A_MODEL = re.compile(r"step-\d{10}|draft-\w{8}|label\.txt")


def cache(*, clear: str | Iterable[str] = ()) -> dict[str, Any]:
    """The cache's folder and its entries by kind, as `toys cache --json`.

    First it removes the kinds in `clear`: models, programs, embeddings, or all. Runs lose nothing.
    """
    folder, kinds = cache_folder(), {clear} if isinstance(clear, str) else set(clear)
    for kind in sorted(kinds - {*_ENTRIES, "all"}):
        raise InputError(f"The cache holds no {kind!r}.{did_you_mean(kind, [*_ENTRIES, 'all'])}")
    for kind in _ENTRIES if "all" in kinds else kinds:
        for entry in _entries(folder, kind):
            _remove(entry)
    entries = {kind: list(_described(_entries(folder, kind))) for kind in _ENTRIES}
    total = sum(entry["bytes"] for each in entries.values() for entry in each)
    return {"folder": str(folder), "bytes": total, **entries}


def _entries(cache: Path, kind: str) -> list[Path]:
    folder, (pattern, name) = cache / kind, _ENTRIES[kind]
    named = (
        p for p in folder.glob(pattern) if re.fullmatch(name, p.relative_to(folder).as_posix())
    )
    return sorted(path for path in named if _is_ours(path, kind))


def _is_ours(path: Path, kind: str) -> bool:
    """Other programs name things by digests too."""
    if kind == "models":
        return any(path.glob("step-*/status.json")) or any(path.glob("draft-*/checkpoint"))
    if kind == "embeddings":
        with suppress(OSError), path.open("rb") as file:
            return b"embeddings.npy" in file.read(64)  # the name of the archive's first member
        return False
    return path.is_file()


def _remove(entry: Path) -> None:
    with suppress(FileNotFoundError):  # another command may be clearing too
        if entry.is_dir():
            # Moved aside first, so that a run that is going on never finds half a checkpoint.
            with tempfile.TemporaryDirectory(prefix="clearing-", dir=entry.parent) as aside:
                for part in list(entry.iterdir()):
                    if _IN_A_MODEL.fullmatch(part.name):
                        shutil.move(part, aside)
            with suppress(OSError):
                entry.rmdir()
        else:
            entry.unlink()
            if entry.suffix == ".npz":
                entry.with_suffix(".lock").unlink()


def _described(entries: Iterable[Path]) -> Iterator[dict[str, Any]]:
    for path in entries:
        with suppress(FileNotFoundError):
            size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
            label = path / "label.txt"
            about = label.read_text("utf-8", "replace") if label.is_file() else None
            yield {"name": path.name, "bytes": size, "about": about}
