"""Softmax attention with a written-out gradient, which makes fewer passes over the scores.

The weights stay unnormalised, and the division falls on the much smaller output. The softmax's
gradient needs each query's mean of (output gradient . value), which is (output gradient . output).
"""

import jax
import jax.numpy as jnp
from jax.lax import optimization_barrier as barrier
from jaxtyping import Array, Bool, Float

Queries = Float[Array, "batch queries heads size"]
Keys = Float[Array, "batch keys heads size"]
Visible = Bool[Array, "#batch #heads queries keys"]


def fused_attention(q: Queries, k: Keys, v: Keys, visible: Visible) -> Queries:
    """Each query's mean of the values that it sees, in float32. It must see at least one."""
    by_head = (x.astype(jnp.float32).swapaxes(1, 2) for x in (q * q.shape[-1] ** -0.5, k, v))
    z: Array = _attend(*by_head, visible)
    return z.swapaxes(1, 2).astype(v.dtype)


@jax.custom_vjp
def _attend(q: Array, k: Array, v: Array, visible: Array) -> Array:
    return _forward(q, k, v, visible)[0]


def _forward(q: Array, k: Array, v: Array, visible: Array) -> tuple[Array, tuple[Array, ...]]:
    q, k, v = barrier((q, k, v))  # or the compiler transposes the scores, and not these
    scores = jnp.where(visible, q @ k.mT, -jnp.inf)
    weights = jnp.exp(scores - scores.max(-1, keepdims=True))
    inverse_total = 1 / weights.sum(-1, keepdims=True)
    z = (weights @ v) * inverse_total
    return z, (q, k, v, weights, inverse_total, z)


def _backward(saved: tuple[Array, ...], d_z: Array) -> tuple[Array, Array, Array, None]:
    q, k, v, weights, inverse_total, z = saved
    d_z = barrier(d_z * inverse_total)
    d_scores = weights * (d_z @ v.mT - (d_z * z).sum(-1, keepdims=True))
    d_k, d_v = barrier((barrier(q.mT) @ d_scores, barrier(d_z.mT) @ weights))
    return d_scores @ k, d_k.mT, d_v.mT, None


_attend.defvjp(_forward, _backward)
