"""Other ways than an L1 penalty to make a dictionary sparse, and scoring it on known concepts."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.optimize import linear_sum_assignment

_ITERATIONS = 10


def keep_largest(values: Float[Array, "*batch size"], count: Int[Array, ""]) -> Array:
    """Zero all but the `count` largest along the last axis, for values of at least zero.

    The threshold is found by bisection, which allows a traced `count` and needs no sort.
    """
    fixed = jax.lax.stop_gradient(values)

    def halve(_: int, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = (bounds[0] + bounds[1]) / 2
        enough = (fixed >= middle).sum(-1, keepdims=True) >= count
        return jnp.where(enough, middle, bounds[0]), jnp.where(enough, bounds[1], middle)

    top = fixed.max(-1, keepdims=True)
    return jnp.where(fixed >= jax.lax.fori_loop(0, 20, halve, (0 * top, top))[0], values, 0)


def power_penalty(latents: Float[Array, "batch size"], power: Array) -> Float[Array, ""]:
    """The mean sum of latents to that power, rounded off near zero so that it has a gradient."""
    return jnp.mean(((latents + 1e-3) ** power - 1e-3**power).sum(-1))


def nuclear_norm(matrix: Float[Array, "batch size"]) -> Float[Array, ""]:
    """The sum of singular values, by Newton-Schulz. Those under 3% of the norm count for less."""
    polar = jax.lax.stop_gradient(matrix / (jnp.linalg.norm(jax.lax.stop_gradient(matrix)) + 1e-20))
    gram, inverse_root = polar.T @ polar, jnp.eye(matrix.shape[1])
    for _ in range(_ITERATIONS):
        step = 1.5 * jnp.eye(len(gram)) - 0.5 * gram
        gram, inverse_root = step @ gram @ step, inverse_root @ step
    return jnp.sum(matrix * (polar @ inverse_root))


def matched_correlation(
    latents: Float[np.ndarray, "count size"],
    concepts: Float[np.ndarray, "count concepts"],
    probabilities: Float[np.ndarray, " count"],
) -> float:
    """The mean Pearson correlation, when each concept is given a latent of its own."""

    def standardised(x: np.ndarray) -> np.ndarray:
        x = x - x[0]  # so that a constant column is exactly zero
        x = x - probabilities @ x
        return np.asarray(x / np.sqrt(probabilities @ x**2 + 1e-300))

    table = (standardised(concepts).T * probabilities) @ standardised(latents)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(table))
