"""A rough price for a traced program on one CPU core, read off its operations without running it.

The rates were fitted to the shipped experiments on one AVX2 core, and to five step times on an
H100. They order the schedule, give `--dry-run` its figures, and seed the time left, which measured
speeds then correct.
"""

from collections.abc import Iterator
from math import prod
from typing import Any

import jax
from jaxtyping import PyTree

from toys.training.fingerprint import is_jaxpr

_SECONDS_PER_FLOP = 1 / 60e9
_SECONDS_PER_ELEMENT = 2e-10
_SECONDS_PER_RANDOM_WORD = 6e-9
_SECONDS_PER_OPERATION = 1e-7
_COMPILE_SECONDS_PER_OPERATION = 4e-3
_ACCELERATOR_SECONDS_PER_OPERATION = 2.2e-7
_ACCELERATOR_CORES = 2000


def _inner(equation: Any) -> Iterator[Any]:
    if platforms := equation.params.get("branches_platforms"):  # of which a CPU compiles one
        chosen = [names is None or "cpu" in names for names in platforms].index(True)
        yield equation.params["branches"][chosen]
        return
    for value in equation.params.values():
        yield from filter(is_jaxpr, value if isinstance(value, tuple) else (value,))


def _size(variable: Any) -> int:
    return int(prod(variable.aval.shape))


def _flops(equation: Any) -> int:
    if equation.primitive.name == "dot_general":
        (contracted, _), _ = equation.params["dimension_numbers"]
        terms = prod(equation.invars[0].aval.shape[axis] for axis in contracted)
    elif equation.primitive.name == "conv_general_dilated":
        kernel = equation.invars[1]
        terms = _size(kernel) // kernel.aval.shape[equation.params["dimension_numbers"].rhs_spec[0]]
    else:
        return 0
    return int(2 * terms * _size(equation.outvars[0]))


def run_seconds(jaxpr: Any) -> float:
    """An estimate of the time that a traced program takes on one core."""
    total = 0.0
    for equation in jaxpr.eqns:
        if inner := list(_inner(equation)):
            total += _repeats(equation) * sum(map(run_seconds, inner))
            continue
        name = equation.primitive.name
        # A scatter into a loop's state is done in place and touches only its updates.
        touched = equation.invars[-1:] if name.startswith("scatter") else equation.outvars
        rate = _SECONDS_PER_RANDOM_WORD if name == "random_bits" else _SECONDS_PER_ELEMENT
        total += _SECONDS_PER_OPERATION + rate * sum(map(_size, touched))
        total += _SECONDS_PER_FLOP * _flops(equation)
    return total


def accelerator_seconds(jaxpr: Any, members: int) -> float:
    """The same for a group on an H100, where a small step waits for each operation to start."""
    waiting = _ACCELERATOR_SECONDS_PER_OPERATION * _operations(jaxpr)
    return max(waiting, members * run_seconds(jaxpr) / _ACCELERATOR_CORES)


def _operations(jaxpr: Any) -> int:
    return sum(_repeats(e) * sum(map(_operations, _inner(e))) or 1 for e in jaxpr.eqns)


def _repeats(equation: Any) -> int:
    return int(equation.params["length"]) if equation.primitive.name == "scan" else 1


def compile_seconds(jaxpr: Any) -> float:
    """An estimate of the time that it takes to compile a traced program."""
    return sum(
        _COMPILE_SECONDS_PER_OPERATION + sum(map(compile_seconds, _inner(equation)))
        for equation in jaxpr.eqns
    )


def working_bytes(jaxpr: Any) -> int:
    """The peak size of the intermediate arrays, if each is freed after its last use."""
    last_use = {id(v): index for index, eqn in enumerate(jaxpr.eqns) for v in eqn.invars}
    freed_at = [0] * (len(jaxpr.eqns) + 1)
    live = peak = 0
    for index, equation in enumerate(jaxpr.eqns):
        for variable in equation.outvars:
            size = _size(variable) * variable.aval.dtype.itemsize
            live += size
            freed_at[last_use.get(id(variable), -1)] += size
        peak = max(peak, live + max(map(working_bytes, _inner(equation)), default=0))
        live -= freed_at[index]
    return peak


def tree_bytes(tree: PyTree) -> int:
    """The size of a tree of arrays, or of their shapes."""
    return sum(prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
