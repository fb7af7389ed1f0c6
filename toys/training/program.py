"""A job turned into compiled functions of (seed, step), for one seed or a stack of them."""

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property, partial
from math import ceil
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree, UInt32

from toys.models.spreading import spreading
from toys.training import cost
from toys.training.devices import Layout
from toys.training.fingerprint import digest, named_leaves
from toys.training.job import Context, Job, Metrics

_RECORDS = 100
_LONGEST_CHUNK = 100
_LARGE_STEP_SECONDS = 10.0  # on one CPU core


class Stream(IntEnum):
    """A seed's independent sources of randomness."""

    INIT = 0
    STEP = 1
    RECORD = 2
    MEASURE = 3
    SAMPLE = 4


def stream_key(seed: int | Array, stream: Stream, generation: int = 0) -> PRNGKeyArray:
    """The PRNG key of one of a seed's streams.

    Sibling jobs draw alike, which pairs their comparison; a job and its parents never do.
    """
    return jax.random.fold_in(jax.random.key(seed), generation << 8 | stream)


class Inputs(NamedTuple):
    """What differs between seeds, or between jobs that share a program."""

    seed: UInt32[Array, ""]
    data: Any
    parents: dict[str, Any]


class Compiled(NamedTuple):
    """A job's functions under `jit`."""

    start: Callable[[Inputs], PyTree]
    step: Callable[[PyTree, Inputs, Any], tuple[PyTree, Metrics]]
    chunk: Callable[[PyTree, Inputs, Any], tuple[PyTree, Metrics]]
    record: Callable[[PyTree, Inputs, Any], Metrics]
    part: Callable[[PyTree, Inputs, Any, Any], tuple[PyTree, Metrics]]


class Program:
    """A job's functions, traced for the shapes of its inputs.

    `inputs` holds shapes only. `generation` counts the jobs that must finish before this one.
    """

    def __init__(self, job: Job, inputs: Inputs, generation: int = 0) -> None:
        self.job, self.inputs, self.generation = job, inputs, generation
        # Chunks and stops depend on the job alone, so a resumed run repeats the same calls.
        self.chunk_steps = max(1, min(_LONGEST_CHUNK, job.steps // _RECORDS))
        interval = self.chunk_steps * max(1, round(job.steps / _RECORDS / self.chunk_steps))
        snapshots = [step for step in job.snapshots if step <= job.steps]
        self.stops = sorted({*range(0, job.steps, interval), *snapshots, job.steps})
        # Tracing happens once behind these, however many callers follow.
        self._traced_start = jax.jit(self._start)
        self._traced_step = jax.jit(self._step)
        self._traced_keyed = jax.jit(self._keyed_step)
        self._traced_record = jax.jit(self._record)
        self._compiled: dict[Layout, Compiled] = {}

    def step_key(self, seed: int | Array, index: Array) -> PRNGKeyArray:
        return jax.random.fold_in(stream_key(seed, Stream.STEP, self.generation), index)

    def with_numbers(self, inputs: Inputs) -> Inputs:
        """A job's inputs as the compiled functions take them. A `SharedProgram` adds to them."""
        return inputs

    def first_step(self, inputs: Inputs) -> tuple[PyTree, Metrics]:
        return self._step(self._start(inputs), inputs, jnp.int32(0))

    def untrained(self, seed: int, data: Any, parents: dict[str, Any]) -> Any:
        """The model before its first step."""
        inputs = self.with_numbers(Inputs(jnp.uint32(seed), data, parents))
        return self.job.model(self.single.start(inputs))

    def _context(self, stream: Stream, inputs: Inputs, index: Array) -> Context:
        key = stream_key(inputs.seed, stream, self.generation)
        return Context(key, index, inputs.data, inputs.parents)

    def _start(self, inputs: Inputs) -> PyTree:
        state = self.job.init(self._context(Stream.INIT, inputs, jnp.int32(0)))
        return jax.tree.map(_strongly_typed, state)

    def _step(self, state: PyTree, inputs: Inputs, index: Array) -> tuple[PyTree, Metrics]:
        return self._traced_keyed(state, inputs, index, self.step_key(inputs.seed, index))  # type: ignore[no-any-return]

    def _keyed_step(
        self, state: PyTree, inputs: Inputs, index: Array, key: PRNGKeyArray
    ) -> tuple[PyTree, Metrics]:
        return self.job.step(state, Context(key, index, inputs.data, inputs.parents))

    def _chunk(self, state: PyTree, inputs: Inputs, first: Array) -> tuple[PyTree, Metrics]:
        indices = first + jnp.arange(self.chunk_steps)
        keys = jax.vmap(self.step_key, (None, 0))(inputs.seed, indices)  # at once, which is cheaper
        return jax.lax.scan(lambda s, x: self._traced_keyed(s, inputs, *x), state, (indices, keys))

    def _part(
        self, state: PyTree, inputs: Inputs, first: Array, count: Array
    ) -> tuple[PyTree, Metrics]:
        """The first `count` steps of a chunk, by the same loop. Later steps' metrics are zero."""
        indices = first + jnp.arange(self.chunk_steps)
        keys = jax.vmap(self.step_key, (None, 0))(inputs.seed, indices)
        shapes = self._traced_keyed.eval_shape(state, inputs, first, keys[0])[1]
        rows = jax.tree.map(lambda x: jnp.zeros((self.chunk_steps, *x.shape), x.dtype), shapes)

        def step(i: Array, carry: tuple[PyTree, Metrics]) -> tuple[PyTree, Metrics]:
            state, metrics = self._traced_keyed(carry[0], inputs, indices[i], keys[i])
            return state, jax.tree.map(lambda row, x: row.at[i].set(x), carry[1], metrics)

        return jax.lax.fori_loop(0, count, step, (state, rows))  # type: ignore[no-any-return]

    def _record(self, state: PyTree, inputs: Inputs, index: Array) -> Metrics:
        if self.job.record is None:
            return {}
        return self.job.record(self.job.model(state), self._context(Stream.RECORD, inputs, index))

    @cached_property
    def single(self) -> Compiled:
        return Compiled(
            self._traced_start,
            jax.jit(self._traced_step, donate_argnums=0),
            jax.jit(self._chunk, donate_argnums=0),
            self._traced_record,
            jax.jit(self._part, donate_argnums=0),
        )

    @cached_property
    def stacked(self) -> Compiled:
        """The same functions over a leading axis of states and inputs."""
        axes = (0, 0, None)
        return Compiled(
            jax.jit(jax.vmap(self._traced_start)),
            jax.jit(jax.vmap(self._traced_step, axes), donate_argnums=0),
            jax.jit(jax.vmap(self._chunk, axes), donate_argnums=0),
            jax.jit(jax.vmap(self._traced_record, axes)),
            jax.jit(jax.vmap(self._part, (*axes, None)), donate_argnums=0),
        )

    def compiled(self, layout: Layout) -> Compiled:
        alone = self.stacked if layout.stacked else self.single
        if layout.mesh.size == 1:
            return alone
        if layout not in self._compiled:
            # Pinned, or the compiler may split the weights, and no host would hold them whole.
            jit = partial(jax.jit, out_shardings=layout.of_members)
            plain = Compiled(*(spreading(each, layout.of_batch) for each in alone))
            self._compiled[layout] = Compiled(
                jit(plain.start),
                jit(plain.step, donate_argnums=0),
                jit(plain.chunk, donate_argnums=0),
                jit(plain.record),
                jit(plain.part, donate_argnums=0),
            )
        return self._compiled[layout]

    @cached_property
    def state(self) -> PyTree:
        """The state's shapes."""
        return self._traced_start.eval_shape(self.inputs)

    @cached_property
    def model(self) -> PyTree:
        """The model's shapes."""
        return jax.eval_shape(self.job.model, self.state)

    @cached_property
    def history_row(self) -> dict[str, Any]:
        """The shapes of what is recorded at each stop."""
        arguments = self.state, self.inputs, jax.ShapeDtypeStruct((), jnp.int32)
        stepped = self._traced_step.eval_shape(*arguments)[1] if self.job.steps else {}
        return {**stepped, **self._traced_record.eval_shape(*arguments)}

    @cached_property
    def _jaxprs(self) -> tuple[Any, Any, Any]:
        arguments = self.state, self.inputs, jax.ShapeDtypeStruct((), jnp.int32)
        return (
            self._traced_start.trace(self.inputs).jaxpr,
            self._traced_step.trace(*arguments).jaxpr,
            self._traced_record.trace(*arguments).jaxpr,
        )

    @cached_property
    def digest(self) -> str:
        """A digest that is equal for programs that turn equal inputs into equal checkpoints."""
        arguments = self.state, self.inputs, jax.ShapeDtypeStruct((), jnp.int32)
        outputs = (
            self._traced_step.eval_shape(*arguments),
            self._traced_record.eval_shape(*arguments),
        )
        return digest(
            self._jaxprs,
            jax.make_jaxpr(self.job.model)(self.state),
            list(named_leaves((self.inputs, outputs))),
            self.stops,
            self.job.snapshots,
            *_untraced_settings(),
        )

    @cached_property
    def step_seconds(self) -> float:
        _, step, record = map(cost.run_seconds, self._jaxprs)
        return step + record / max(1, ceil(self.job.steps / len(self.stops)))

    def accelerator_step_seconds(self, members: int) -> float:
        return cost.accelerator_seconds(self._jaxprs[1], members)

    @property
    def fills_an_accelerator(self) -> bool:
        """Whether one seed is so much work that nothing is gained by training several at once."""
        return self.step_seconds > _LARGE_STEP_SECONDS

    @cached_property
    def compile_seconds(self) -> float:
        return sum(map(cost.compile_seconds, self._jaxprs))

    @cached_property
    def checkpoint_bytes(self) -> int:
        return cost.tree_bytes((self.state, [self.model] * len(self.job.snapshots)))

    @cached_property
    def memory_bytes(self) -> int:
        working = max(map(cost.working_bytes, self._jaxprs))
        return working + self.checkpoint_bytes + cost.tree_bytes(self.inputs)


def _untraced_settings() -> list[str]:
    """JAX's settings that change results and leave no mark in a trace. Defaults add nothing."""
    partitionable = jax.config.values.get("jax_threefry_partitionable", True)
    return [] if partitionable else ["jax_threefry_partitionable=False"]


def _strongly_typed(leaf: Any) -> Array:
    """Python scalars in a state would change type in a checkpoint, and the program with them."""
    array: Array = leaf if isinstance(leaf, jax.Array) else jnp.asarray(leaf)
    return jnp.asarray(array, array.dtype) if jax.typeof(array).weak_type else array
