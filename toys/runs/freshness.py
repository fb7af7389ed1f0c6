"""Whether a finished run's measurements are those that today's code and files would give."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from toys.errors import RunError
from toys.runs.catalog import built_in
from toys.runs.request import Request
from toys.runs.settings import flatten

PACKAGES = ("toyworlds", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")
UNDRAWN = "undrawn "  # before the digest of a run that is measured, and whose figures are not drawn


def code_digest(request: Request) -> str:
    """Of all our source and the user's, library versions, and the files that settings name.

    It errs towards changing. That costs a new measurement, and never any training.
    """
    folders = Path(__file__).parents[1], next(iter(built_in().values())).path.parents[1]
    sources = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    hasher = hashlib.sha256(" ".join(map(version, PACKAGES)).encode())
    for path in (*sources, *request.experiment.own_files):
        hasher.update(hashlib.sha256(path.read_bytes()).digest())
    for value in flatten(request.settings).values():
        try:
            found = Path(value).expanduser().stat() if value and isinstance(value, str) else None
        except (OSError, ValueError, RuntimeError):
            continue
        hasher.update(repr(found and (found.st_size, found.st_mtime_ns)).encode())
    return hasher.hexdigest()[:32]


def refuse_changed_code(request: Request, digest: str) -> None:
    if code_digest(request) != digest:
        raise RunError(
            "The code or an input file changed while this ran, and old and new numbers would mix. "
            "Repeat the command: only jobs that changed are trained again."
        )
