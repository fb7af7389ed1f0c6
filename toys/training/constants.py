"""The floating-point constants of a traced function, and the function with others in their place.

A constant is known by its position in `constants_of`. Those inside a `while_loop`, or inside any
other primitive that `_bodies` does not open, are neither listed nor replaced.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal
from jaxtyping import Array

Replacements = Sequence[Array | None]  # one for each constant; None keeps it

# The parameter that holds the body. Gradients are traced already, so their rules can be dropped.
_BODY = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "scan": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}


def constants_of(traced: Any) -> list[np.ndarray]:
    """The floating-point numbers and arrays that are written into a jaxpr, in order."""
    jaxpr = getattr(traced, "jaxpr", traced)
    found = [np.asarray(each) for each in getattr(traced, "consts", ()) if _is_float(each)]
    for equation in jaxpr.eqns:
        found += _literals(equation.invars)
        for body in _bodies(equation):
            found += constants_of(body)
    return found + _literals(jaxpr.outvars)


def evaluate(traced: Any, replacements: Replacements, *arguments: Array) -> list[Array]:
    """A jaxpr's outputs, with some of its constants replaced."""
    jaxpr, remaining = getattr(traced, "jaxpr", traced), iter(replacements)

    def replaced(constant: Any) -> Any:
        other = next(remaining) if _is_float(constant) else None
        return constant if other is None else other

    def read(atom: Any) -> Any:
        if not isinstance(atom, Literal):
            return values[atom]
        return replaced(atom.val) if _is_float(atom.aval) else atom.val

    values = dict(zip(jaxpr.constvars, map(replaced, getattr(traced, "consts", ())), strict=True))
    values |= zip(jaxpr.invars, arguments, strict=True)
    for equation in jaxpr.eqns:
        outputs = _apply(equation, [read(atom) for atom in equation.invars], remaining)
        values |= zip(equation.outvars, outputs, strict=True)
    return [read(atom) for atom in jaxpr.outvars]


def _is_float(value: Any) -> bool:
    return bool(jnp.issubdtype(getattr(value, "dtype", type(value)), jnp.floating))


def _literals(atoms: Sequence[Any]) -> list[np.ndarray]:
    floats: list[Any] = [a for a in atoms if isinstance(a, Literal) and _is_float(a.aval)]
    return [np.asarray(atom.val, atom.aval.dtype) for atom in floats]


def _bodies(equation: Any) -> Sequence[Any]:
    name = equation.primitive.name
    if name == "cond":
        return list(equation.params["branches"])
    return [equation.params[_BODY[name]]] if name in _BODY else []


def _apply(equation: Any, inputs: list[Array], remaining: Iterator[Array | None]) -> list[Array]:
    """One equation's outputs. Its bodies take their share of the replacements."""
    primitive, parameters, bodies = equation.primitive, equation.params, _bodies(equation)
    shares = [list(islice(remaining, len(constants_of(body)))) for body in bodies]
    if all(each is None for share in shares for each in share):
        with equation.ctx.manager:
            outputs = primitive.bind(*inputs, **primitive.get_bind_params(parameters))
        return list(outputs) if primitive.multiple_results else [outputs]
    functions = [partial(evaluate, *pair) for pair in zip(bodies, shares, strict=True)]
    if primitive.name == "scan":
        return _scan(equation, functions[0], inputs)
    if platforms := parameters.get("branches_platforms"):
        named = zip(platforms, functions, strict=True)
        branches = {name: function for names, function in named for name in names or ["default"]}
        return list(jax.lax.platform_dependent(*inputs[1:], **branches))
    if primitive.name == "cond":
        return list(jax.lax.switch(inputs[0], functions, *inputs[1:]))
    if primitive.name == "remat2" and parameters["differentiated"] and parameters["prevent_cse"]:
        inputs = jax.lax.optimization_barrier(inputs)  # or the forward pass is kept after all
    return functions[0](*inputs)


def _scan(equation: Any, body: Callable[..., list[Array]], inputs: list[Array]) -> list[Array]:
    """Releases of JAX count a scan's operands differently, so we tell them apart by rank."""
    parameters = equation.params
    inner = getattr(parameters["jaxpr"], "jaxpr", parameters["jaxpr"])

    def whole(outside: Sequence[Any], inside: Sequence[Any]) -> int:
        return sum(a.aval.ndim == b.aval.ndim for a, b in zip(outside, inside, strict=True))

    carried, unsliced = whole(equation.outvars, inner.outvars), whole(equation.invars, inner.invars)
    fixed, start = inputs[: unsliced - carried], inputs[unsliced - carried : unsliced]

    def step(carry: list[Array], slices: list[Array]) -> tuple[list[Array], list[Array]]:
        outputs = body(*fixed, *carry, *slices)
        return outputs[:carried], outputs[carried:]

    options = {name: parameters[name] for name in ("length", "reverse", "unroll")}
    end, stacked = jax.lax.scan(step, start, inputs[unsliced:], **options)
    return [*end, *stacked]
