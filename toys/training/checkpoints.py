"""One seed's checkpoints of one job: a folder per step, which appears whole or not at all.

step-00001200/arrays/       Orbax: the state and the snapshots, as NumPy arrays by dotted path
              history.npz   the metrics so far
              status.json   the job's identity, how far it got, and a checksum of everything
"""

import errno
import hashlib
import json
import logging
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from toys.errors import RunError
from toys.files.archives import as_npz
from toys.training.fingerprint import digest, is_key, named_leaves, to_host
from toys.training.program import Program

_PENDING = "pending:"
_PACKAGES = ("toyworlds", "jax", "jaxlib", "flax", "optax", "numpy")
_PARTS = ("arrays", "history.npz", "status.json")
# What Orbax and we write, as against what file managers and sync clients add.
_OUR_FILE = re.compile(
    r"history\.npz|arrays/([\w.]+/)*"
    r"(_[A-Z_]+|_sharding|commit_success\.txt|manifest\.ocdbt|[0-9a-f]{32}|process_\d+)"
)


@dataclass
class Checkpoint:
    """A job's state at one step, with all that it has recorded so far."""

    step: int
    state: PyTree
    history: dict[str, list[np.ndarray]] = field(default_factory=dict)
    snapshots: dict[int, Any] = field(default_factory=dict)
    diverged_at: int | None = None
    devices: list[str] = field(default_factory=list)  # each kind that has trained it
    lineage: str = ""  # a digest of the parents' weights
    pending: dict[str, np.ndarray] = field(default_factory=dict)  # each step's, since the last stop


@dataclass(frozen=True)
class Status:
    """The content of a checkpoint's `status.json`."""

    identity: str
    step: int
    finished: bool
    diverged_at: int | None
    devices: list[str] = field(default_factory=list)
    lineage: str = ""
    weights: str = ""  # a digest of the state, which depends on the device as an identity does not
    checksum: str | None = None
    versions: dict[str, str] = field(default_factory=dict)  # of the packages that saved it


@dataclass(frozen=True)
class Store:
    """The checkpoints in `folder` of the job whose identity is given. Others are never read."""

    folder: Path
    identity: str

    def status(self) -> Status | None:
        """The status of the newest checkpoint, if there is one."""
        steps = self._steps()
        if not steps:
            return None
        status = _intact(steps[-1])
        if status is None:
            raise RunError(f"The checkpoint {steps[-1]} is damaged. Repeat the run to remake it.")
        if status.identity != self.identity:
            raise RunError(f"The checkpoint {steps[-1]} belongs to another job. Remove it.")
        return status

    def remove_damaged(self) -> None:
        """Remove damaged checkpoints until the newest is whole."""
        for path in reversed(self._steps()):
            if _intact(path):
                return
            warnings.warn(f"{path} is damaged, and will be made again.", stacklevel=1)
            self._remove(path)

    def clear(self) -> None:
        for path in self._steps():
            self._remove(path)

    def save(self, checkpoint: Checkpoint, *, finished: bool) -> None:
        leaves = named_leaves({"state": checkpoint.state, "snapshots": checkpoint.snapshots})
        history: dict[str, Any] = {key: np.stack(rows) for key, rows in checkpoint.history.items()}
        history |= {_PENDING + name: values for name, values in checkpoint.pending.items()}
        # Orbax refuses arrays and trees with nothing in them.
        arrays = {name: to_host(leaf) for name, leaf in leaves.items() if leaf.size}
        facts = checkpoint.diverged_at, checkpoint.devices, checkpoint.lineage
        status = Status(self.identity, checkpoint.step, finished, *facts, digest(*arrays.values()))
        with self._adding(checkpoint.step) as draft:
            _write_arrays(draft / "arrays", {**arrays, "step": np.asarray(checkpoint.step)})
            (draft / "history.npz").write_bytes(as_npz(history))
            status = replace(status, versions={name: version(name) for name in _PACKAGES})
            status = replace(status, checksum=_checksum(draft, asdict(status), _files(draft)))
            (draft / "status.json").write_text(json.dumps(asdict(status)), encoding="utf-8")
        for old in self._steps()[: -1 if finished else -2]:
            self._remove(old)

    def load(self, program: Program) -> Checkpoint | None:
        status = self.status()
        if status is None:
            return None
        folder = self._path(status.step)
        taken = [step for step in program.job.snapshots if step <= status.step]
        shapes = {"state": program.state, "snapshots": dict.fromkeys(taken, program.model)}
        try:
            with np.load(folder / "history.npz") as stored:
                history = {name: list(stored[name]) for name in stored}
            with _checkpointer() as checkpointer:
                arrays = checkpointer.restore(folder / "arrays")
        except (ValueError, EOFError, BadZipFile) as error:
            raise RunError(f"The checkpoint {folder} cannot be read: {error}") from None
        tree = filled(shapes, arrays)
        waiting = [name for name in history if name.startswith(_PENDING)]
        pending = {name.removeprefix(_PENDING): np.stack(history.pop(name)) for name in waiting}
        facts = status.diverged_at, status.devices, status.lineage, pending
        return Checkpoint(status.step, tree["state"], history, tree["snapshots"], *facts)

    def copy_from(self, other: "Store") -> bool:
        """Take over the other store's newest checkpoint. False if it has none."""
        status = other.status()
        if status is None:
            return False
        if not self._path(status.step).is_dir():
            with self._adding(status.step) as draft:
                # Without the files' permissions, which may be read-only.
                shutil.copytree(
                    other._path(status.step),
                    draft,
                    copy_function=shutil.copyfile,
                    dirs_exist_ok=True,
                )
        return True

    def _path(self, step: int) -> Path:
        return self.folder.resolve() / f"step-{step:010d}"

    def _steps(self) -> list[Path]:
        return sorted(p for p in self.folder.glob("step-*") if re.fullmatch(r"step-\d+", p.name))

    def _remove(self, path: Path) -> None:
        """Renamed first, so that a killed process leaves no half of it."""
        with self._scratch() as scratch, suppress(FileNotFoundError):
            for stray in list(path.glob("[!.]*")):
                if stray.name not in _PARTS:
                    stray.rename(path.with_name(f"from-{path.name}-{stray.name}"))
            path.rename(Path(scratch, "old"))

    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(prefix="draft-", dir=self.folder.resolve())

    @contextmanager
    def _adding(self, step: int) -> Iterator[Path]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._scratch() as scratch:
                draft = Path(scratch, "checkpoint")
                draft.mkdir()
                yield draft
                draft.rename(self._path(step))
        except OSError as error:
            # Another run that shares the cache may have got there first, with the same result.
            if not self._path(step).is_dir():
                raise _disk_error(error, self.folder) or error from None


def _intact(folder: Path) -> Status | None:
    """Fields that another release added are checked and then ignored."""
    try:
        stored = json.loads((folder / "status.json").read_bytes())
        status = Status(**{f.name: stored[f.name] for f in fields(Status) if f.name in stored})
        # Checkpoints without a checksum have exactly these four fields.
        unchecked = stored.keys() == {"identity", "step", "finished", "diverged_at"}
        files = _files(folder)
        # It covers every file that was there when it was saved, and more may have come since.
        choices = files, [name for name in files if _OUR_FILE.fullmatch(name)]
        whole = unchecked or any(status.checksum == _checksum(folder, stored, c) for c in choices)
        return status if whole and folder.name == f"step-{status.step:010d}" else None
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, AttributeError):
        return None


def _files(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return sorted({path.relative_to(folder).as_posix() for path in paths} - {"status.json"})


def _checksum(folder: Path, status: dict[str, Any], files: list[str]) -> str:
    hasher = hashlib.sha256(json.dumps(status | {"checksum": None}).encode())
    for name in files:
        with (folder / name).open("rb") as file:
            hasher.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return hasher.hexdigest()


def _disk_error(error: Exception, folder: Path) -> OSError | None:
    """Orbax and shutil report the disk's errors only as text, inside errors of their own."""
    for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES):
        if os.strerror(code) in str(error):
            return OSError(code, os.strerror(code), getattr(error, "filename", None) or str(folder))
    return None


def _is_not_about_the_disk(record: logging.LogRecord) -> bool:
    return _disk_error(Exception(record.getMessage()), Path()) is None


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # most of a second, which only workers should pay

    # Orbax logs a traceback for a full disk before it raises the error that we report.
    logging.getLogger("absl").addFilter(_is_not_about_the_disk)
    if jax.process_count() == 1:
        return ocp.Checkpointer(ocp.StandardCheckpointHandler())
    # Each host has whole arrays, and must not wait for the others.
    here = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=here, active_processes={here})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _write_arrays(folder: Path, arrays: dict[str, np.ndarray]) -> None:
    # Orbax globs its own path, and under a folder named like `run[1]` it silently writes a
    # checkpoint that cannot be read. There it writes elsewhere, and the result is moved.
    beside = None if re.search(r"[][*?]", str(folder)) else folder.parent
    with tempfile.TemporaryDirectory(dir=beside) as scratch:
        written = Path(scratch, "arrays").resolve()
        try:
            with _checkpointer() as checkpointer:
                checkpointer.save(written, arrays)
        except ValueError as error:
            raise _disk_error(error, Path(scratch).parent) or error from None
        shutil.move(written, folder)


def filled(shapes: PyTree, arrays: dict[str, np.ndarray], prefix: str = "") -> PyTree:
    """A tree of those shapes, from arrays that are named by `prefix` and their dotted paths."""
    leaves = [
        _to_device(arrays, prefix + name, like) for name, like in named_leaves(shapes).items()
    ]
    return jax.tree.unflatten(jax.tree.structure(shapes), leaves)


def _to_device(arrays: dict[str, np.ndarray], name: str, like: Any) -> jax.Array:
    if not like.size:
        return jnp.zeros(like.shape, like.dtype)
    if name not in arrays or not (is_key(like) or arrays[name].shape == like.shape):
        raise RunError(f"The checkpoint does not fit today's model, at {name}.")
    # Unlike jnp.array, this compiles nothing.
    array: jax.Array = jax.device_put(np.array(arrays[name], None if is_key(like) else like.dtype))
    return jax.random.wrap_key_data(array) if is_key(like) else array
