"""Choosing a run's folder and holding it. `run.json` says which run a folder belongs to."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from toys.errors import InputError
from toys.files.atomic import write_atomically
from toys.runs.loading.request import Request
from toys.runs.schema import FORMAT, StoredRun, read_run, read_stored
from toys.runs.settings import as_text, flatten

_NOT_CONTENT = {".lock", ".run.json.draft", ".sweep.json.draft", ".DS_Store"}


class Manifest(BaseModel):
    """The content of `run.json`, which says what run a folder belongs to."""

    experiment: str
    preset: str
    settings: dict[str, Any]
    seeds: list[int] = Field(min_length=1)
    identities: dict[str, str]  # by "job/seed"; empty until the jobs have been traced
    seconds: float = 0.0  # of every command that has worked on the folder
    reused: int = 0
    code: str = ""  # a digest of what made the results, once they are written
    format: int = FORMAT

    @classmethod
    def of(cls, request: Request, identities: Mapping[str, str] | None = None) -> "Manifest":
        return cls(
            experiment=request.experiment.name,
            preset=request.preset,
            settings=flatten(request.settings),
            seeds=list(request.seeds),
            identities=dict(identities or {}),
        )

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        path = folder / "run.json"
        return read_stored(cls, path) if path.exists() else None

    def write(self, folder: Path) -> None:
        write_atomically(folder / "run.json", self.model_dump_json(indent=1).encode())


def conflict(folder: Path, wanted: Manifest) -> str | None:
    """Why the run may not use this folder, if it may not. Adding seeds to a run is allowed."""
    if not folder.exists():
        return None
    if not folder.is_dir():
        return "is a file"
    try:
        held = Manifest.read(folder)
    except InputError as error:
        return f"cannot be resumed: {str(error).rstrip('.')}"
    if held is None:
        return "holds files that are not a resumable run" if is_used(folder) else None
    if (held.experiment, held.preset) != (wanted.experiment, wanted.preset):
        return f"holds the {held.preset} run of {held.experiment}"
    for key, value in held.settings.items():
        if wanted.settings.get(key) != value:
            return f"holds a run with {key}={as_text(value)}"
    try:  # seeds that were asked for and never finished may be given up
        held.seeds = read_run(StoredRun, folder).seeds
    except InputError:
        held.seeds = wanted.seeds if set(wanted.seeds) < set(held.seeds) else held.seeds
    if not set(held.seeds) <= set(wanted.seeds):
        return f"holds a run of seeds {held.seeds[0]} to {held.seeds[-1]}"
    for name, identity in held.identities.items():
        if wanted.identities.get(name, identity) != identity:
            job = name.partition("/")[0]
            return f"holds a run whose job {job} was made by other code or library versions"
    return None


def is_used(folder: Path) -> bool:
    """Whether a folder holds anything but our lock and unfinished files."""
    return any(path.name not in _NOT_CONTENT for path in folder.iterdir())


def check(folder: Path, wanted: Manifest) -> None:
    """Refuse a folder that this run may not use."""
    if reason := conflict(folder, wanted):
        raise InputError(f"{folder} {reason}. Choose another folder with --out, or remove it.")


def numbered_folders(stem: Path) -> list[Path]:
    """The folders named `stem`, `stem-2` and so on, and then the first such name that is free."""
    numbered = re.compile(rf"{re.escape(stem.name)}(-\d+)?")
    names = (stem.with_name(f"{stem.name}-{number}") for number in count(2))
    taken = sorted(each for each in stem.parent.glob("*/") if numbered.fullmatch(each.name))
    return [*taken, next(each for each in chain([stem], names) if not each.exists())]


def default_folder(wanted: Manifest, stem: Path | None = None) -> Path:
    """The folder that already holds this run, or else the first unused name."""
    stem = stem or Path("runs", f"{wanted.experiment}-{wanted.preset}")
    return next(folder for folder in numbered_folders(stem) if not conflict(folder, wanted))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder if it is missing, and keep other commands out of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another command is running in {folder}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    with lock:
        yield


def refuse_if_held(folder: Path) -> None:
    """Refuse a folder that another command has locked, before taking time to plan."""
    if (folder / ".lock").exists():
        with locked(folder):
            pass


@contextmanager
def hold(folder: Path, wanted: Manifest) -> Iterator[None]:
    """Lock the folder for the run, carrying over its time so far into `wanted`."""
    with locked(folder):
        check(folder, wanted)
        if held := Manifest.read(folder):
            wanted.seconds, wanted.reused = held.seconds, held.reused
        wanted.write(folder)
        for draft in folder.glob("checkpoints/*/*/draft-*"):
            shutil.rmtree(draft, ignore_errors=True)
        yield
