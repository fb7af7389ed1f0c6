"""Optimisers built from settings."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree


class _Basics(Protocol):
    @property
    def steps(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...
    @property
    def clip_norm(self) -> float | None: ...


class Recipe(_Basics, Protocol):
    """The settings that `adamw` reads."""

    @property
    def schedule(self) -> Literal["constant", "cosine"]: ...


class TransformerRecipe(_Basics, Protocol):
    """The settings that `for_transformer` reads."""

    @property
    def schedule(self) -> Literal["constant", "cosine", "trapezoid", "linear"]: ...
    @property
    def warmup(self) -> float: ...
    @property
    def muon_rate(self) -> float | None: ...


def adamw(recipe: Recipe) -> optax.GradientTransformation:
    """AdamW with decay on every parameter, after optional clipping of the gradient's norm."""
    rate: optax.ScalarOrSchedule = recipe.learning_rate
    if recipe.schedule == "cosine":
        rate = optax.cosine_decay_schedule(recipe.learning_rate, max(recipe.steps, 1))
    return _clipped(optax.adamw(rate, weight_decay=recipe.weight_decay), recipe.clip_norm)


def for_transformer(
    recipe: TransformerRecipe, second_moment: float = 0.95
) -> optax.GradientTransformation:
    """GPT's AdamW, with Muon in the blocks if asked. `second_moment` is Adam's β₂."""
    return with_muon(recipe, lambda tree: _named(tree, "blocks", "weight"), second_moment)


def with_muon(
    recipe: TransformerRecipe, matrices: Callable[[PyTree], PyTree], second_moment: float = 0.95
) -> optax.GradientTransformation:
    """AdamW that decays only weights. Given a Muon rate, the leaves marked `matrices` take that."""
    warmup = round(recipe.warmup * recipe.steps)

    def fraction(step: Array) -> Array:
        rising = jnp.minimum((step + 1) / max(warmup, 1), 1)
        done = jnp.clip((step - warmup) / max(recipe.steps - warmup, 1), 0)
        if recipe.schedule == "cosine":
            return rising * jnp.maximum((1 + jnp.cos(jnp.pi * done)) / 2, 0.1)
        if recipe.schedule == "linear":
            return rising * (1 - done)
        return rising * jnp.minimum(2 * (1 - done), 1) if recipe.schedule == "trapezoid" else rising

    def descend(direction: optax.GradientTransformation, peak: float) -> Any:
        decay = optax.add_decayed_weights(recipe.weight_decay, lambda tree: _named(tree, "weight"))
        return optax.chain(
            direction, decay, optax.scale_by_learning_rate(lambda i: peak * fraction(i))
        )

    optimizer = descend(optax.scale_by_adam(b2=second_moment), recipe.learning_rate)
    if recipe.muon_rate is not None:
        upright = optax.stateless_with_tree_map(lambda update, _: orthogonalise(update))
        muon = optax.chain(optax.trace(0.95, nesterov=True), upright)
        parts = {True: descend(muon, recipe.muon_rate), False: optimizer}
        optimizer = optax.partition(parts, matrices)
    return _clipped(optimizer, recipe.clip_norm)


def orthogonalise(matrix: Float[Array, "inputs outputs"]) -> Float[Array, "inputs outputs"]:
    """Muon's update: the matrix with its larger singular values brought near to one.

    The Newton-Schulz iterations are much of a small model's step on a CPU. So there are three and
    not the usual five, unrolled, and they start from a tighter bound on the norm.
    """
    inputs, outputs = matrix.shape
    x = matrix.T if inputs > outputs else matrix
    x /= jnp.linalg.norm(x) + 1e-20
    for iteration in range(3):
        gram = x @ x.T
        if not iteration:
            bound = jnp.linalg.norm(gram) + 1e-20
            x, gram = x * bound**-0.5, gram / bound
        x = (3.4445 * jnp.eye(len(x)) - 4.775 * gram + 2.0315 * (gram @ gram)) @ x
    update: Array = x.T if inputs > outputs else x * (outputs / inputs) ** 0.5
    return update


def _named(tree: PyTree, *names: str) -> PyTree:
    """For each leaf, whether its path has all these names."""

    def has_all(path: Any, _: Any) -> bool:
        return set(names) <= set(jax.tree_util.keystr(path, simple=True, separator=".").split("."))

    return jax.tree.map_with_path(has_all, tree)


def _clipped(
    optimizer: optax.GradientTransformation, norm: float | None
) -> optax.GradientTransformation:
    return optimizer if norm is None else optax.chain(optax.clip_by_global_norm(norm), optimizer)
