"""Removing a yes/no concept from vectors, so that no linear probe can read it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float

from toys.training.job import Context, Job, Metrics

Vectors = Float[np.ndarray, "count width"]
Labels = Bool[np.ndarray, " count"]


class Eraser(NamedTuple):
    """Takes out `write` times what `read` finds in a vector's offset from `centre`."""

    read: Float[np.ndarray, "width rank"]
    write: Float[np.ndarray, "width rank"]
    centre: Float[np.ndarray, " width"]

    def __call__(self, x: Vectors) -> Vectors:
        return np.asarray(x - (x - self.centre) @ self.read @ self.write.T)


def projecting_out(directions: Float[np.ndarray, "width rank"], x: Vectors) -> Eraser:
    """The eraser that removes these directions orthogonally, about the mean of `x`."""
    basis = np.linalg.qr(directions)[0]
    return Eraser(basis, basis, x.mean(0))


def mean_difference(x: Vectors, y: Labels) -> Float[np.ndarray, "width 1"]:
    """The only direction whose orthogonal removal makes the classes' means equal."""
    return np.asarray(x[y].mean(0) - x[~y].mean(0))[:, None]


def leace(x: Vectors, y: Labels) -> Eraser:
    """The least change, in mean square, that makes the means equal. It projects obliquely."""
    write = mean_difference(x, y)
    read = np.linalg.lstsq(np.cov(x.T), write)[0]
    return Eraser(read / (read.T @ write), write, x.mean(0))


def inlp(
    x: Vectors, y: Labels, rank: int, direction: Callable[[Vectors, Labels], np.ndarray]
) -> Float[np.ndarray, "width rank"]:
    """The weights of successive classifiers, each fitted without the earlier ones' directions."""
    found = np.zeros((x.shape[1], 0))
    for _ in range(rank):
        found = np.column_stack([found, direction(projecting_out(found, x)(x), y)])
    return found


def onto_fantope(matrix: Float[Array, "width width"], rank: Array | int) -> Array:
    """The nearest symmetric matrix whose eigenvalues lie in [0, 1] and add up to `rank`."""
    values, vectors = jnp.linalg.eigh(matrix)  # which symmetrises it first
    # The sum is piecewise linear in the shift, and bends only at these.
    bends = jnp.sort(jnp.concatenate([values, values - 1]), descending=True)
    shift = jnp.interp(rank, jnp.clip(values - bends[:, None], 0, 1).sum(1), bends)
    return jnp.matmul(vectors * jnp.clip(values - shift, 0, 1), vectors.T)


def rlace_job(*, rate: float, decay: float, batch_size: int, **options: Any) -> Job:
    """A relaxed projection plays against a logistic probe. The job's data is (x, y, rank).

    Its model is the relaxed projection, whose top eigenvectors are the directions to remove.
    """

    def init(context: Context) -> dict[str, Any]:
        (x, _, rank), (probe_key, key) = context.data, jax.random.split(context.key)
        width = x.shape[1]
        weight = jax.random.uniform(probe_key, (width,), minval=-1) / width**0.5
        removed = onto_fantope(0.1 * jax.random.normal(key, (width, width)), rank)
        return {"removed": removed, "probe": (weight, 0.0)}

    def step(state: dict[str, Any], context: Context) -> tuple[dict[str, Any], Metrics]:
        x, y, rank = context.data

        def loss(removed: Array, probe: tuple[Array, Array], rows: Array) -> Array:
            logits = x[rows] @ (probe[0] - removed @ probe[0]) + probe[1]
            return jnp.mean(optax.sigmoid_binary_cross_entropy(logits, y[rows].astype(x.dtype)))

        up, down = jax.random.randint(context.key, (2, batch_size), 0, len(x))
        removed, probe = state["removed"], state["probe"]
        with jax.default_matmul_precision("highest"):
            ascent = jax.grad(loss)(removed, probe, up) - decay * removed
            removed = onto_fantope(removed + rate * ascent, rank)
            value, gradient = jax.value_and_grad(loss, 1)(removed, probe, down)
        probe = jax.tree.map(lambda old, g: old - rate * (g + decay * old), probe, gradient)
        return {"removed": removed, "probe": probe}, {"loss": value}

    return Job(init=init, step=step, model=lambda state: state["removed"], **options)
