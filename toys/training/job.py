"""A training job as a description: data, an initial state and a pure step. Nothing runs here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Int, PRNGKeyArray, PyTree

from toys.training.parameters import join_parameters, split_parameters

Metrics = Mapping[str, Array]


class Context(NamedTuple):
    """All that a job's functions may depend on besides the state."""

    key: PRNGKeyArray  # a function of (seed, step) alone, which is why resuming is exact
    step: Int[Array, ""]
    data: Any
    parents: Mapping[str, Any]


# Of a model's parameters and the rest of it: the loss, and the rest as the loss has left it.
_Objective = Callable[[PyTree, PyTree, Context], tuple[Array, PyTree]]
_Evaluation = Callable[[PyTree, PyTree, Context], tuple[tuple[Array, PyTree], PyTree]]


def _no_update(state: PyTree, context: Context) -> tuple[PyTree, Metrics]:
    return state, {}


def _itself(state: PyTree) -> PyTree:
    return state


@dataclass(frozen=True, kw_only=True)
class Job:
    """One model to be trained: how it starts, takes a step and is recorded.

    Everything but `data` is traced by JAX, so it must be pure. `fit` builds the usual job.
    """

    init: Callable[[Context], PyTree]
    step: Callable[[Any, Context], tuple[PyTree, Metrics]] = _no_update
    """Returns the next state and metrics to average. A non-finite `loss` stops the seed."""
    steps: int = 0
    model: Callable[[Any], Any] = _itself
    """Picks from the state what `measure` and other jobs receive."""
    data: Callable[[int], PyTree] | None = None
    """Builds a seed's arrays on the host. They are placed on the device once."""
    parents: Mapping[str, str] = field(default_factory=dict)
    """Maps a name in `context.parents` to the earlier job whose trained model it holds."""
    record: Callable[[Any, Context], Metrics] | None = None
    """Evaluates the model about a hundred times during training, always with the same key."""
    snapshots: tuple[int, ...] = ()
    """Steps at which to keep a copy of the model."""
    scan: bool = True
    """False steps from Python on a CPU, which is much faster there for convolutions."""


def fit(
    init: Callable[[Context], Any],
    loss: Callable[[Any, Context], Array],
    optimizer: optax.GradientTransformation,
    *,
    passes: int = 1,
    bfloat16: bool = False,
    **options: Any,
) -> Job:
    """The usual job: minimise `loss(model, context)`. The options are the fields of `Job`.

    Only parameters are optimised. What the loss does to an NNX module's other state, such as batch
    statistics and dropout's keys, is carried on to the next step.

    `passes` is gradient accumulation: each step averages so many calls of the loss, with different
    keys. With `bfloat16`, the loss gets rounded parameters on a GPU or TPU.
    """

    def objective(parameters: PyTree, rest: PyTree, context: Context) -> tuple[Array, PyTree]:
        model = join_parameters(parameters, rest)
        value = loss(model, context)
        return value, split_parameters(model)[1] if jax.tree.leaves(rest) else rest

    evaluate = _rounded_on_accelerators(objective) if bfloat16 else _with_gradient(objective)
    evaluate = _averaged(evaluate, passes) if passes > 1 else evaluate

    def start(context: Context) -> dict[str, Any]:
        model = init(context)
        return {"model": model, "optimizer": optimizer.init(split_parameters(model)[0])}

    def step(state: dict[str, Any], context: Context) -> tuple[dict[str, Any], Metrics]:
        parameters, rest = split_parameters(state["model"])
        (value, rest), gradient = evaluate(parameters, rest, context)
        updates, moments = optimizer.update(gradient, state["optimizer"], parameters)
        model = join_parameters(optax.apply_updates(parameters, updates), rest)
        return {"model": model, "optimizer": moments}, {"loss": value}

    return Job(init=start, step=step, model=lambda state: state["model"], **options)


def spaced_steps(steps: int, count: int, span: float) -> tuple[int, ...]:
    """Up to `count` steps in equal ratios, from a `span`th of the run to its end."""
    return tuple(
        sorted({round(steps * fraction) for fraction in np.geomspace(1 / span, 1, count).tolist()})
    )


def pass_keys(key: PRNGKeyArray, passes: int) -> PRNGKeyArray:
    """The key of each call of the loss, in a step of `fit` that was given `key`."""
    return jax.random.split(key, passes) if passes > 1 else key[None]


def _with_gradient(objective: _Objective) -> _Evaluation:
    return jax.value_and_grad(objective, has_aux=True)


def _rounded_on_accelerators(objective: _Objective) -> _Evaluation:
    def rounded(parameters: PyTree, rest: PyTree, context: Context) -> tuple[Array, PyTree]:
        parameters = jax.tree.map(lambda leaf: leaf.astype(jnp.bfloat16), parameters)
        return objective(parameters, rest, context)

    # The traced program holds both branches, so a job's identity does not depend on the device.
    branches = {"cpu": _with_gradient(objective), "default": _with_gradient(rounded)}
    return partial(jax.lax.platform_dependent, **branches)


def _averaged(evaluate: _Evaluation, passes: int) -> _Evaluation:
    def mean(parameters: PyTree, rest: PyTree, context: Context) -> Any:
        def add(carry: PyTree, key: PRNGKeyArray) -> tuple[PyTree, None]:
            total, rest = carry
            (value, rest), gradient = evaluate(parameters, rest, context._replace(key=key))
            return (jax.tree.map(lambda a, b: a + b / passes, total, (value, gradient)), rest), None

        zeros = jnp.zeros(()), jax.tree.map(jnp.zeros_like, parameters)
        (value, gradient), rest = jax.lax.scan(add, (zeros, rest), pass_keys(context.key, passes))[
            0
        ]
        return (value, rest), gradient

    return mean


@dataclass(frozen=True)
class Trained:
    """What one job left behind for one seed."""

    model: Any
    data: Any
    history: Mapping[str, np.ndarray]
    """`step`, the step's metrics averaged since the last entry, and what `record` returned."""
    snapshots: Mapping[int, Any]
    step_key: Callable[[Array], PRNGKeyArray] = field(repr=False)
    """The key that a step was given, with which its batch can be drawn again."""
    _initialise: Callable[[], Any] = field(repr=False)
    seed: int = 0
    """What the job's `data` was given."""

    @cached_property
    def untrained(self) -> Any:
        """The same model before its first step."""
        return self._initialise()
