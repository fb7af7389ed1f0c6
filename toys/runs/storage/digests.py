"""Whether a finished run's measurements are those that today's code and files would give."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from toys.errors import RunError
from toys.runs.loading.local_imports import local_imports
from toys.runs.loading.packages import package_folder
from toys.runs.loading.request import Request
from toys.runs.loading.source import Experiment
from toys.runs.settings import fields

PACKAGES = ("toyworlds", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
UNDRAWN = "undrawn "  # before the digest of a run that is measured, and whose figures are not drawn
Stamps = dict[Path, tuple[int, int]]  # each file's size and time of change
_CHANGED = (
    "{} changed while this ran, and old and new numbers would mix. "
    "Repeat the command: only jobs that changed are trained again."
)


def code_digest(request: Request) -> str:
    """A digest of our source and the user's, library versions, and the input files.

    It errs towards changing. That costs a new measurement, and never any training.
    """
    return _digest([source_digest(request.experiment), repr([*input_files(request).values()])])


def source_digest(experiment: Experiment) -> str:
    """A digest of our source, the library versions and the user's own files."""
    if experiment.given is not None:
        return experiment.occasion  # an object has no text, and may have changed
    files = {*experiment.own_files, *(local_imports(experiment.path) if experiment.is_file else ())}
    return _digest([_our_digest(), *sorted(path.read_bytes() for path in files)])


def input_files(request: Request) -> Stamps:
    """The files that text settings name. A choice among fixed words is never taken for one."""
    return {file: stamp for each in _by_setting(request).values() for file, stamp in each.items()}


def input_digests(request: Request) -> dict[str, str]:
    """The SHA-256 of the file that each setting names, or a digest of its folder's files."""
    found = {}
    for key, stamps in _by_setting(request).items():
        digests = [_file_digest(file.resolve(), *stamp) for file, stamp in stamps.items()]
        found[key] = digests[0] if len(digests) == 1 else _digest(digests)
    return found


def _by_setting(request: Request) -> dict[str, Stamps]:
    return {
        key: stamps
        for key, field, value in fields(request.settings)
        if value and field.annotation in (str, str | None) and (stamps := _stamps(value))
    }


@cache
def _file_digest(path: Path, size: int, changed: int) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""  # whatever reads it will say why


def refuse_changed_files(before: Stamps, now: Stamps) -> None:
    """Stop a run if one of its input files has changed meanwhile."""
    if changed := before.items() ^ now.items():
        raise RunError(_CHANGED.format(min(changed)[0]))


def refuse_changed_code(before: str, now: str) -> None:
    """Stop a run if its digest has changed meanwhile."""
    if before != now:
        raise RunError(_CHANGED.format("The code or an input file"))


def refuse_stale_imports() -> None:
    """Stop if our code has changed: a notebook keeps its imports, but workers read them afresh."""
    if _as_first_used() != _our_digest():
        raise RunError(
            "toyworlds or a library has changed since this Python first used it, and old and new "
            "numbers would mix. Restart Python: only jobs that changed are trained again."
        )


@cache
def _as_first_used() -> str:
    return _our_digest()


def _our_digest() -> str:
    folders = package_folder("toys"), package_folder("toys_experiments")
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    return _digest([*map(version, PACKAGES), *sources])


def _stamps(name: str) -> Stamps:
    """Of a file, a model's folder or a folder of images. A run's own folder is never an input."""
    with suppress(OSError, ValueError, RuntimeError):
        path = Path(name).expanduser()
        if not any((path / ours).exists() for ours in ("run.json", "sweep.json")):
            pattern = "**/[!.]*" if any(path.glob("labels.*")) else "[!.]*"
            files = sorted(path.glob(pattern)) if path.is_dir() else [path]
            found = {file: file.stat() for file in files if file.is_file()}
            return {file: (each.st_size, each.st_mtime_ns) for file, each in found.items()}
    return {}


def _digest(parts: Iterable[str | bytes]) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hasher.hexdigest()[:32]
