"""The one training loop, for one seed or a `vmap` of them, on one device or many."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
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
# No signal is handled and nothing is saved during a call, and Slurm warns only 90 s ahead.
LONGEST_CALL_SECONDS = 15.0
_ACCELERATOR_SPEED = 100  # in CPU cores, until it has been measured


class Member(NamedTuple):
    """One job and seed of a group that trains together."""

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
    metrics = group.pending()

    def save_if_due() -> None:
        nonlocal saved_at
        if time.monotonic() - saved_at >= checkpoint_seconds:
            group.save(metrics)
            saved_at = time.monotonic()

    for start, stop in pairwise([0, *program.stops]):
        if group.resumed and stop <= group.step:
            continue
        while group.step < stop:
            chunk_start = group.step - (group.step - start) % program.chunk_steps
            chunk_end = min(chunk_start + program.chunk_steps, stop)
            whole = chunk_end - chunk_start == program.chunk_steps
            metrics += group.advance(chunk_end - group.step, of_a_whole_chunk=whole)
            report(group.step)
            if group.step < stop:  # stops may lie further apart than a cluster's time limit
                save_if_due()
        group.stop(metrics)
        metrics.clear()
        if not group.running:
            return
        save_if_due()


class Group:
    """Members that share a program, and their states on the devices."""

    def __init__(self, program: Program, members: Sequence[Member], devices: Sequence[Any]) -> None:
        self.program, self.members = program, members
        self.layout = layout = Layout.of(len(members), devices)
        self.compiled, self.where = program.compiled(layout), describe(devices)
        self.scans = program.job.scan or devices[0].platform != "cpu"
        speed = 1 if devices[0].platform == "cpu" else _ACCELERATOR_SPEED
        self._step_seconds = len(members) * program.step_seconds / speed
        self._called: set[str] = set()
        inputs = self._stack([member.inputs for member in members])
        self.inputs = layout.place(inputs)
        loaded = [found for member in members if (found := member.store.load(program))]
        self.resumed = bool(loaded)
        if self.resumed:
            (self.step,) = {checkpoint.step for checkpoint in loaded}
            self.state = layout.place(self._stack([checkpoint.state for checkpoint in loaded]))
        else:
            # Inputs that are not yet placed give the program that `untrained` calls later.
            state = self.compiled.start(inputs if layout.mesh.size == 1 else self.inputs)
            self.step, self.state = 0, layout.place(state)
        fresh = [Checkpoint(0, None, lineage=member.lineage) for member in members]
        self.running = dict(enumerate([replace(each, state=None) for each in loaded] or fresh))
        if jax.process_count() > 1:
            from jax.experimental.multihost_utils import sync_global_devices

            sync_global_devices("loaded")  # before the first host replaces what the others read

    def advance(self, most: int, *, of_a_whole_chunk: bool) -> list[Piece]:
        """Take up to `most` steps, as many as fit in one call's time, and return their metrics.

        The steps of a whole chunk go through a compiled loop, in one call or in several, and any
        others are taken singly. So how a step is computed does not depend on the clock.
        """
        count = min(most, max(1, int(LONGEST_CALL_SECONDS / max(self._step_seconds, 1e-9))))
        began, first = time.monotonic(), np.int32(self.step)
        if not (of_a_whole_chunk and self.program.chunk_steps > 1 and self.scans):
            kind, singles = "step", []
            for index in np.arange(self.step, self.step + count, dtype=np.int32):
                self.state, single = self.compiled.step(self.state, self.inputs, index)
                singles.append(single)
            pieces = [{k: v[:, None] for k, v in self._by_member(s).items()} for s in singles]
        else:
            if count == self.program.chunk_steps and "part" not in self._called:
                kind, called = "chunk", self.compiled.chunk(self.state, self.inputs, first)
            else:
                kind = "part"
                called = self.compiled.part(self.state, self.inputs, first, np.int32(count))
            self.state, rows = called
            pieces = [{name: values[:, :count] for name, values in self._by_member(rows).items()}]
        # A first call includes compiling. Hosts must make the same calls, whatever their clocks.
        if kind in self._called and jax.process_count() == 1:
            self._step_seconds = (time.monotonic() - began) / count
        self._called.add(kind)
        self.step += count
        return pieces

    def pending(self) -> list[Piece]:
        """The metrics of the steps that were taken after the last stop, by an earlier command."""
        pending = [checkpoint.pending for checkpoint in self.running.values()]
        return [jax.tree.map(lambda *rows: np.stack(rows), *pending)] if pending[0] else []

    def stop(self, pieces: list[Piece]) -> None:
        """Extend each member's history, and save those that are finished."""
        job, steps = self.program.job, _joined(pieces)
        row = {name: values.mean(1, dtype=np.float64) for name, values in steps.items()}
        if job.record:
            row |= self._by_member(
                self.compiled.record(self.state, self.inputs, np.int32(self.step))
            )
        last, state_of = self.step == job.steps, self._states()
        for index, checkpoint in list(self.running.items()):
            values = {name: value[index] for name, value in row.items()}
            _append(checkpoint.history, {**values, "step": np.asarray(self.step)})
            if "loss" in steps and not (finite := np.isfinite(steps["loss"][index])).all():
                checkpoint.diverged_at = self.step - len(finite) + int(finite.argmin()) + 1
            elif last and not _all_finite(state_of(index)):
                checkpoint.diverged_at = self.step
            if self.step in job.snapshots:
                checkpoint.snapshots[self.step] = fetch(job.model(state_of(index)))
            if last or checkpoint.diverged_at is not None:
                self._write(index, state_of(index), {}, finished=True)
                del self.running[index]

    def save(self, pieces: list[Piece]) -> None:
        steps, state_of = _joined(pieces), self._states()
        for index in self.running:
            pending = {name: values[index] for name, values in steps.items()}
            self._write(index, state_of(index), pending, finished=False)

    def _write(self, index: int, state: PyTree, pending: Piece, *, finished: bool) -> None:
        if jax.process_index() == 0:
            held = self.running[index]
            devices = sorted({*held.devices, self.where})
            now = replace(held, step=self.step, state=state, pending=pending, devices=devices)
            self.members[index].store.save(now, finished=finished)

    def _states(self) -> Callable[[int], PyTree]:
        """Each member's state on the host. They are fetched together, when one is first wanted."""
        every, stacked = cache(lambda: fetch(self.state)), self.layout.stacked
        return lambda index: jax.tree.map(itemgetter(index), every()) if stacked else every()

    def _stack(self, trees: list[PyTree]) -> PyTree:
        if not self.layout.stacked:
            return trees[0]
        # By leaves, since jobs that share a program may differ in static fields it never reads.
        columns = zip(*map(jax.tree.leaves, trees), strict=True)
        return jax.tree.unflatten(jax.tree.structure(trees[0]), map(_stack_leaves, columns))

    def _by_member(self, metrics: Any) -> dict[str, np.ndarray]:
        stacked = self.layout.stacked
        return {k: np.asarray(v) if stacked else np.asarray(v)[None] for k, v in metrics.items()}


def _joined(pieces: list[Piece]) -> Piece:
    return jax.tree.map(lambda *parts: np.concatenate(parts, 1), *pieces) if pieces else {}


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
