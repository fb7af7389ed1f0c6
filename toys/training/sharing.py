"""One program for jobs that differ only in numbers, such as a sweep's cells in a learning rate.

Tracing writes each setting into the program. Here the numbers that differ become inputs again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from toys.errors import RunError
from toys.training.constants import constants_of, evaluate
from toys.training.fingerprint import digest
from toys.training.job import Context
from toys.training.program import Inputs, Program

# Both are keyed by the job's function: init, step or record.
Constants = Mapping[str, list[np.ndarray]]
Positions = Mapping[str, Sequence[int]]


def constants(program: Program) -> Constants:
    """The floating-point constants of each of a job's functions."""
    key, step = jax.eval_shape(lambda: (jax.random.key(0), jnp.int32(0)))
    context = Context(key, step, program.inputs.data, program.inputs.parents)
    calls = {"init": (context,), "step": (program.state, context)}
    calls |= {"record": (program.model, context)} if program.job.record else {}
    return {
        name: constants_of(jax.make_jaxpr(getattr(program.job, name))(*arguments))
        for name, arguments in calls.items()
    }


def differing(jobs: Sequence[Constants]) -> Positions:
    """Where the last job's constants differ from those of the others that are laid out alike."""
    positions = {}
    for name, own in jobs[-1].items():
        shapes = [each.shape for each in own]
        alike = [job[name] for job in jobs if [each.shape for each in job.get(name, [])] == shapes]
        positions[name] = [i for i in range(len(own)) if len({digest(c[i]) for c in alike}) > 1]
    return {name: found for name, found in positions.items() if found}


class SharedProgram(Program):
    """A program that takes some of its constants beside its data, as `with_numbers` puts them.

    It is correct for any positions. With the right ones, other jobs' programs equal it.
    """

    def __init__(self, program: Program, positions: Positions) -> None:
        own = constants(program)
        self._numbers = {
            name: {i: own[name][i] for i in wanted if i < len(own[name])}
            for name, wanted in positions.items()
            if name in own
        }
        opened: dict[str, Any] = {
            name: _given_numbers(name, getattr(program.job, name), own[name]) for name in own
        }
        shapes = jax.eval_shape(self.with_numbers, program.inputs)
        super().__init__(replace(program.job, **opened), shapes, program.generation)

    def with_numbers(self, inputs: Inputs) -> Inputs:
        return inputs._replace(data=(inputs.data, self._numbers))


def _given_numbers(name: str, function: Any, own: list[np.ndarray]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        *state, context = arguments
        data, numbers = context.data
        arguments = *state, context._replace(data=data)
        if not numbers.get(name):
            return function(*arguments)
        traced, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        if digest(constants_of(traced)) != digest(own):
            raise RunError(f"The job's {name} uses other numbers each time that it is traced.")
        replacements = [numbers[name].get(index) for index in range(len(own))]
        outputs = evaluate(traced, replacements, *jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), outputs)

    return call
