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

Metrics = Mapping[str, Array]


class Context(NamedTuple):
    """All that a job's functions may depend on besides the state."""

    key: PRNGKeyArray  # a function of (seed, step) alone, which is why resuming is exact
    step: Int[Array, ""]
    data: Any
    parents: Mapping[str, Any]


_Evaluation = Callable[[Any, Context], tuple[Array, PyTree]]  # a loss and its gradient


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

    `passes` is gradient accumulation: each step averages so many calls of the loss, with different
    keys. With `bfloat16`, the loss gets a rounded copy of the model on a GPU or TPU.
    """
    evaluate = _rounded_on_accelerators(loss) if bfloat16 else jax.value_and_grad(loss)
    evaluate = _averaged(evaluate, passes) if passes > 1 else evaluate

    def start(context: Context) -> dict[str, Any]:
        model = init(context)
        return {"model": model, "optimizer": optimizer.init(model)}

    def step(state: dict[str, Any], context: Context) -> tuple[dict[str, Any], Metrics]:
        value, gradient = evaluate(state["model"], context)
        updates, moments = optimizer.update(gradient, state["optimizer"], state["model"])
        model = optax.apply_updates(state["model"], updates)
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


def _rounded_on_accelerators(loss: Callable[[Any, Context], Array]) -> _Evaluation:
    def rounded(model: Any, context: Context) -> Array:
        return loss(jax.tree.map(lambda leaf: leaf.astype(jnp.bfloat16), model), context)

    # The traced program holds both branches, so a job's identity does not depend on the device.
    branches = {"cpu": jax.value_and_grad(loss), "default": jax.value_and_grad(rounded)}
    return partial(jax.lax.platform_dependent, **branches)


def _averaged(evaluate: _Evaluation, passes: int) -> _Evaluation:
    def mean(model: Any, context: Context) -> Any:
        def add(total: PyTree, key: PRNGKeyArray) -> tuple[PyTree, None]:
            part = evaluate(model, context._replace(key=key))
            return jax.tree.map(lambda a, b: a + b / passes, total, part), None

        zeros = jnp.zeros(()), jax.tree.map(jnp.zeros_like, model)
        return jax.lax.scan(add, zeros, pass_keys(context.key, passes))[0]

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
