"""One seed's checkpoints of one job: a folder per step, which appears whole or not at all.

step-00001200/arrays/       Orbax: the state and the snapshots, as NumPy arrays by dotted path
              history.npz   the metrics so far
              status.json   the job's identity and how far it got
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from toys.errors import RunError
from toys.training.fingerprint import is_key, named_leaves, to_host
from toys.training.program import Program


@dataclass
class Checkpoint:
    step: int
    state: PyTree
    history: dict[str, list[np.ndarray]] = field(default_factory=dict)
    snapshots: dict[int, Any] = field(default_factory=dict)
    diverged_at: int | None = None


@dataclass(frozen=True)
class Status:
    identity: str
    step: int
    finished: bool
    diverged_at: int | None


@dataclass(frozen=True)
class Store:
    """The checkpoints in `folder` of the job whose identity is given. Others are never read."""

    folder: Path
    identity: str

    def status(self) -> Status | None:
        """That of the newest checkpoint, if there is one."""
        steps = self._steps()
        if not steps:
            return None
        status = Status(**json.loads((steps[-1] / "status.json").read_text(encoding="utf-8")))
        if status.identity != self.identity:
            raise RunError(f"The checkpoint {steps[-1]} belongs to another job. Remove it.")
        return status

    def save(self, checkpoint: Checkpoint, *, finished: bool) -> None:
        status = Status(self.identity, checkpoint.step, finished, checkpoint.diverged_at)
        leaves = named_leaves({"state": checkpoint.state, "snapshots": checkpoint.snapshots})
        history: dict[str, Any] = {key: np.stack(rows) for key, rows in checkpoint.history.items()}
        # Orbax refuses arrays and trees with nothing in them.
        arrays = {name: to_host(leaf) for name, leaf in leaves.items() if leaf.size}
        with self._adding(checkpoint.step) as draft:
            _write_arrays(draft / "arrays", {**arrays, "step": np.asarray(checkpoint.step)})
            np.savez(draft / "history.npz", **history)
            (draft / "status.json").write_text(json.dumps(asdict(status)), encoding="utf-8")
        for old in self._steps()[: -1 if finished else -2]:
            shutil.rmtree(old)

    def load(self, program: Program) -> Checkpoint | None:
        status = self.status()
        if status is None:
            return None
        folder = self._path(status.step)
        taken = [step for step in program.job.snapshots if step <= status.step]
        shapes = {"state": program.state, "snapshots": dict.fromkeys(taken, program.model)}
        with _checkpointer() as checkpointer:
            arrays = checkpointer.restore(folder / "arrays")
        leaves = [_to_device(arrays, name, like) for name, like in named_leaves(shapes).items()]
        tree = jax.tree.unflatten(jax.tree.structure(shapes), leaves)
        with np.load(folder / "history.npz") as stored:
            history = {name: list(stored[name]) for name in stored}
        return Checkpoint(
            status.step, tree["state"], history, tree["snapshots"], status.diverged_at
        )

    def copy_from(self, other: "Store") -> bool:
        """Take over the other store's newest checkpoint. False if it has none."""
        status = other.status()
        if status is None:
            return False
        with self._adding(status.step) as draft:
            shutil.copytree(other._path(status.step), draft, dirs_exist_ok=True)
        return True

    def _path(self, step: int) -> Path:
        return self.folder.resolve() / f"step-{step:010d}"

    def _steps(self) -> list[Path]:
        return sorted(self.folder.glob("step-*"))

    @contextmanager
    def _adding(self, step: int) -> Iterator[Path]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="draft-", dir=self.folder.resolve()) as scratch:
            draft = Path(scratch, "checkpoint")
            draft.mkdir()
            yield draft
            try:
                draft.rename(self._path(step))
            except OSError:
                # Another run that shares the cache may have got there first, with the same result.
                if not self._path(step).is_dir():
                    raise


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # most of a second, which only workers should pay

    return ocp.Checkpointer(ocp.StandardCheckpointHandler())


def _write_arrays(folder: Path, arrays: dict[str, np.ndarray]) -> None:
    # Orbax globs its own path, and under a folder named like `run[1]` it silently writes a
    # checkpoint that cannot be read. So it writes elsewhere, and the result is moved.
    with tempfile.TemporaryDirectory() as scratch, _checkpointer() as checkpointer:
        written = Path(scratch, "arrays").resolve()
        checkpointer.save(written, arrays)
        shutil.move(written, folder)


def _to_device(arrays: dict[str, np.ndarray], name: str, like: Any) -> jax.Array:
    if not like.size:
        return jnp.zeros(like.shape, like.dtype)
    if name not in arrays or not (is_key(like) or arrays[name].shape == like.shape):
        raise RunError(f"The checkpoint does not fit today's model, at {name}.")
    if is_key(like):
        key: jax.Array = jax.random.wrap_key_data(jnp.array(arrays[name]))
        return key
    return jnp.array(arrays[name], like.dtype)
