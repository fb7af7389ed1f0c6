"""Hierarchical equality: of four vectors a, b, c and d, is (a = b) the same as (c = d)?"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

SIZE = 4
ALGORITHMS = ("both", "left", "identity")
"""Their variables are (a = b) and (c = d); (a = b) alone; and a itself."""


class Interchanges(NamedTuple):
    """`target` is the algorithm's answer for `base`, with each swapped variable from its source."""

    base: Float[Array, "count inputs"]
    sources: Float[Array, "2 count inputs"]
    swapped: Bool[Array, "2 count"]
    target: Int[Array, " count"]


def problems(key: PRNGKeyArray, count: int) -> tuple[Float[Array, "count inputs"], Array]:
    """Inputs and labels. Each pair is equal half of the time."""
    inputs = _inputs(*_draw(key, (count,)))
    left, right = _relations(inputs)
    return inputs, (left == right).astype(int)


def interchanges(key: PRNGKeyArray, count: int, algorithm: Int[Array, ""] | int) -> Interchanges:
    """`algorithm` is an index into `ALGORITHMS`, and may be traced."""
    key, choice_key = jax.random.split(key)
    vectors, equal = _draw(key, (3, count))
    which, copies = jax.random.uniform(choice_key, (2, count))
    both, identity = (
        algorithm == ALGORITHMS.index("both"),
        algorithm == ALGORITHMS.index("identity"),
    )
    base = _inputs(vectors[0], equal[0])
    # A fresh a would never equal the base's b, and the target would then not depend on it.
    base_b = base[:, SIZE : 2 * SIZE]
    source_a = jnp.where(identity & (copies < 0.5)[:, None], base_b, vectors[1, :, 0, 0])
    sources = _inputs(vectors.at[1, :, 0, 0].set(source_a)[1:], equal[1:])
    swapped = jnp.where(
        both, jnp.stack([which < 2 / 3, which >= 1 / 3]), jnp.array([[True], [False]])
    )
    (left, right), (new_left, _), (_, new_right) = map(_relations, (base, *sources))
    new_left = jnp.where(identity, (source_a == base_b).all(1), new_left)
    target = jnp.where(swapped[0], new_left, left) == jnp.where(swapped[1], new_right, right)
    return Interchanges(base, sources, swapped, target.astype(int))


def _draw(key: PRNGKeyArray, shape: tuple[int, ...]) -> tuple[Array, Array]:
    vector_key, equal_key = jax.random.split(key)
    vectors = jax.random.uniform(vector_key, (*shape, 2, 2, SIZE)) - 0.5
    return vectors, jax.random.bernoulli(equal_key, 0.5, (*shape, 2))


def _inputs(vectors: Float[Array, "*count 2 2 size"], equal: Bool[Array, "*count 2"]) -> Array:
    copied = jnp.where(equal[..., None, None], vectors[..., :1, :], vectors)
    return copied.reshape(*equal.shape[:-1], -1)


def _relations(inputs: Float[Array, "count inputs"]) -> tuple[Array, Array]:
    a, b, c, d = jnp.split(inputs, 4, axis=1)
    return (a == b).all(1), (c == d).all(1)
