"""Choosing a run's folder and holding it. `run.json` says which run a folder belongs to."""

import json
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from toys.errors import InputError
from toys.files.atomic import write_atomically
from toys.runs.loading.request import Request
from toys.runs.schema import FORMAT, NewerFormatError, StoredRun, read_run, read_stored
from toys.runs.settings import as_text, flatten
from toys.runs.storage.digests import input_digests

MEASURED = ".measured"  # the folder of each seed's own measurements
_NOT_CONTENT = {MEASURED, ".lock", ".run.json.draft", ".sweep.json.draft"}
_NOT_CONTENT |= {".DS_Store", "desktop.ini", "Thumbs.db"}  # which file managers leave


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
    built_in: bool | None = None  # as against a user's file of the same name; None if unrecorded
    inputs: dict[str, str] = {}  # a digest of the file or folder that each setting names
    measuring_failed: bool = False  # in the last command, whose models `toys.load` then still gives

    @classmethod
    def of(cls, request: Request, identities: Mapping[str, str] | None = None) -> "Manifest":
        """The manifest that a request's folder should have."""
        return cls(
            experiment=request.experiment.name,
            preset=request.preset,
            settings=flatten(request.settings),
            seeds=list(request.seeds),
            identities=dict(identities or {}),
            built_in=not request.experiment.file,
            inputs=input_digests(request),
        )

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """A folder's manifest. A lost one is rebuilt from the results and checkpoints, if any."""
        path, results = folder / "run.json", _results_in(folder)
        try:
            held = read_stored(cls, path)
        except NewerFormatError:
            raise
        except InputError:
            if not (results and (path.exists() or (folder / "checkpoints").is_dir())):
                return None
            kept = results.model_dump(include=cls.model_fields.keys() - {"code"})
            held = cls(**kept, identities=checkpoint_identities(folder))
        if results and held.built_in is None:
            held.built_in = not results.file
        return held

    def write(self, folder: Path) -> None:
        """Write `run.json`."""
        write_atomically(folder / "run.json", self.model_dump_json(indent=1).encode())

    def stopwatch(self, folder: Path, began: float) -> Callable[[], None]:
        """A function that writes `run.json`, adding the time since `began` to earlier commands'."""
        earlier = self.seconds

        def save() -> None:
            self.seconds = round(earlier + time.monotonic() - began, 1)
            self.write(folder)

        return save


def _results_in(folder: Path) -> StoredRun | None:
    try:
        return read_run(StoredRun, folder)
    except NewerFormatError:
        raise
    except InputError:
        return None


def checkpoint_identities(folder: Path) -> dict[str, str]:
    """The identity that each job and seed's checkpoints record, by "job/seed"."""
    found = {}
    for status in folder.glob("checkpoints/*/seed-*/step-*/status.json"):
        job, seed = status.parts[-4], status.parts[-3].removeprefix("seed-")
        with suppress(OSError, ValueError, TypeError, KeyError):
            found[f"{job}/{seed}"] = str(json.loads(status.read_bytes())["identity"])
    return found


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
    if held:
        return _other_request(folder, held, wanted) or _outdated(held, wanted)
    # An unfinished run that has lost its manifest is known by its checkpoints alone.
    if identities := checkpoint_identities(folder).items():
        fits = not wanted.identities or identities <= wanted.identities.items()
        return None if fits else "has no sound run.json, and holds checkpoints of another run"
    return "holds files that are not a resumable run" if is_used(folder) else None


def _other_request(folder: Path, held: Manifest, wanted: Manifest) -> str | None:
    if (held.experiment, held.preset) != (wanted.experiment, wanted.preset):
        return f"holds the {held.preset} run of {held.experiment}"
    if held.built_in not in (None, wanted.built_in):
        maker = f"the built-in {held.experiment}" if held.built_in else f"{held.experiment}.py"
        return f"holds a run of {maker}"
    for key, value in held.settings.items():
        if key not in wanted.settings:
            return f"holds a run with {key}={as_text(value)}, a setting that no longer exists"
        if wanted.settings[key] != value:
            return f"holds a run with {key}={as_text(value)}"
    # Seeds that were asked for and never finished may be given up.
    if results := _results_in(folder):
        seeds = results.seeds
    else:
        seeds = wanted.seeds if set(wanted.seeds) < set(held.seeds) else held.seeds
    if not set(seeds) <= set(wanted.seeds):
        return f"holds a run of seeds {seeds[0]} to {seeds[-1]}"
    return None


def _outdated(held: Manifest, wanted: Manifest) -> str | None:
    for key, digest in held.inputs.items():
        if wanted.inputs.get(key) != digest:
            return f"holds a run that was made when {held.settings.get(key)} had other content"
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
    return next(folder for folder in _candidates(wanted, stem) if not conflict(folder, wanted))


def why_not_resumed(wanted: Manifest, stem: Path | None = None) -> str | None:
    """A sentence on the last folder that holds the same request, but from other code or files."""
    for folder in reversed(_candidates(wanted, stem)):
        with suppress(InputError):
            if not (held := Manifest.read(folder)):
                continue
            other = _other_request(folder, held, wanted)
            lost_a_setting = held.settings.keys() - wanted.settings.keys()
            if other and not lost_a_setting:
                continue
            if reason := other or _outdated(held, wanted):
                return f"{folder} {reason}, so it is kept and this run starts in a new folder."
    return None


def _candidates(wanted: Manifest, stem: Path | None) -> list[Path]:
    return numbered_folders(stem or Path("runs", f"{wanted.experiment}-{wanted.preset}"))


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
        for draft in folder.glob("checkpoints/*/seed-*/draft-????????"):
            shutil.rmtree(draft, ignore_errors=True)
        yield
