"""The one training loop, for one seed or a `vmap` of them, on one device or many."""

import time
from collections.abc import Callable, Sequence
from math import inf
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from toys.training.checkpoints import Checkpoint, Store
from toys.training.devices import Layout, describe, fetch
from toys.training.fingerprint import is_key, to_host
from toys.training.program import Inputs, Program

Piece = dict[str, np.ndarray]  # metrics, shaped [member, step, ...]


class Member(NamedTuple):
    inputs: Inputs
    store: Store
    lineage: str = ""


def train(
    program: Program,
    members: Sequence[Member],
    *,
    devices: Sequence[Any] | None = None,
    report: Callable[[int], None] = lambda step: None,
    checkpoint_seconds: float = inf,
) -> None:
    """Bring every member to a finished checkpoint. They must all stand at the same step.

    A member whose loss stops being finite is finished early, and marked with that step.
    """
    group = Group(program, members, devices or jax.local_devices()[:1])
    saved_at = time.monotonic()
    for stop in program.stops:
        if group.resumed and stop <= group.step:
            continue
        metrics = []
        while group.step < stop:
            metrics += group.advance(min(program.chunk_steps, stop - group.step))
            report(group.step)
        due = time.monotonic() - saved_at >= checkpoint_seconds
        group.stop(metrics, save=due)
        if due:
            saved_at = time.monotonic()
        if not group.running:
            return


class Group:
    def __init__(self, program: Program, members: Sequence[Member], devices: Sequence[Any]) -> None:
        self.program, self.members = program, members
        self.layout = layout = Layout.of(len(members), devices)
        self.compiled, self.where = program.compiled(layout), describe(devices)
        self.scans = program.job.scan or devices[0].platform != "cpu"
        self.inputs = layout.place(self._stack([member.inputs for member in members]))
        loaded = [found for member in members if (found := member.store.load(program))]
        self.resumed = bool(loaded)
        if self.resumed:
            (self.step,) = {checkpoint.step for checkpoint in loaded}
            self.state = layout.place(self._stack([checkpoint.state for checkpoint in loaded]))
        else:
            self.step, self.state = 0, layout.place(self.compiled.start(self.inputs))
        self.running = dict(
            enumerate(loaded or [Checkpoint(0, None, lineage=m.lineage) for m in members])
        )
        if jax.process_count() > 1:
            from jax.experimental.multihost_utils import sync_global_devices

            sync_global_devices("loaded")  # before the first host replaces what the others read

    def advance(self, count: int) -> list[Piece]:
        """Take `count` steps and return their metrics."""
        if count == self.program.chunk_steps > 1 and self.scans:
            self.state, chunk = self.compiled.chunk(self.state, self.inputs, np.int32(self.step))
            pieces = [self._by_member(chunk)]
        else:
            singles = []
            for index in np.arange(self.step, self.step + count, dtype=np.int32):
                self.state, single = self.compiled.step(self.state, self.inputs, index)
                singles.append(single)
            pieces = [{k: v[:, None] for k, v in self._by_member(s).items()} for s in singles]
        self.step += count
        return pieces

    def stop(self, pieces: list[Piece], *, save: bool) -> None:
        """Extend each member's history, and save those that are due or finished."""
        job = self.program.job
        steps = jax.tree.map(lambda *parts: np.concatenate(parts, 1), *pieces) if pieces else {}
        row = {name: values.mean(1, dtype=np.float64) for name, values in steps.items()}
        if job.record:
            row |= self._by_member(
                self.compiled.record(self.state, self.inputs, np.int32(self.step))
            )
        last, snapshot, states = self.step == job.steps, self.step in job.snapshots, None
        for index, checkpoint in list(self.running.items()):
            values = {name: value[index] for name, value in row.items()}
            _append(checkpoint.history, {**values, "step": np.asarray(self.step)})
            if "loss" in steps and not (finite := np.isfinite(steps["loss"][index])).all():
                checkpoint.diverged_at = checkpoint.step + int(finite.argmin()) + 1
            checkpoint.step, finished = self.step, last or checkpoint.diverged_at is not None
            if not (finished or save or snapshot):
                continue
            states = fetch(self.state) if states is None else states
            state = jax.tree.map(itemgetter(index), states) if self.layout.stacked else states
            if last and checkpoint.diverged_at is None and not _all_finite(state):
                checkpoint.diverged_at = self.step
            if snapshot:
                checkpoint.snapshots[self.step] = fetch(job.model(state))
            if (finished or save) and jax.process_index() == 0:
                checkpoint.state = state
                checkpoint.devices = sorted({*checkpoint.devices, self.where})
                self.members[index].store.save(checkpoint, finished=finished)
            if finished:
                del self.running[index]

    def _stack(self, trees: list[PyTree]) -> PyTree:
        if not self.layout.stacked:
            return trees[0]
        # By leaves, since jobs that share a program may differ in static fields it never reads.
        columns = zip(*map(jax.tree.leaves, trees), strict=True)
        return jax.tree.unflatten(jax.tree.structure(trees[0]), map(_stack_leaves, columns))

    def _by_member(self, metrics: Any) -> dict[str, np.ndarray]:
        stacked = self.layout.stacked
        return {k: np.asarray(v) if stacked else np.asarray(v)[None] for k, v in metrics.items()}


def _stack_leaves(leaves: Sequence[Any]) -> Any:
    """On the host where possible, which compiles nothing and keeps one device from holding all."""
    keys = isinstance(leaves[0], jax.Array) and is_key(leaves[0])
    return jnp.stack(leaves) if keys else np.stack(leaves)


def _all_finite(tree: PyTree) -> bool:
    return all(np.isfinite(to_host(leaf)).all() for leaf in jax.tree.leaves(tree))


def _append(history: dict[str, list[np.ndarray]], row: dict[str, np.ndarray]) -> None:
    """Add a row. The step's own metrics have no value at step 0, and get NaN there."""
    earlier = len(history.get("step", ()))
    for name, value in row.items():
        if name not in history:
            history[name] = [np.full(value.shape, np.nan)] * earlier
        history[name].append(value)
