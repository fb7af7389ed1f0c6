"""One attention head, then an optional RMS norm, then logits. Sites: `raw`, `normed`, `pattern`."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.models.layers import lookup, normal
from toys.models.sites import NO_SITES, Sites

Tokens = Int[Array, "batch time"]
Stream = Float[Array, "batch time width"]
Logits = Float[Array, "batch time vocabulary"]


class OneHotLayer(nnx.Module):
    """Uniform attention, and one learned matrix, from rows to columns, that starts at zero.

    Tokens, logits and positions have coordinates of their own, in that order.
    """

    def __init__(self, vocabulary: int, context: int, *, norm: bool) -> None:
        self.vocabulary, self.norm = vocabulary, norm
        self.weight = nnx.Param(jnp.zeros((2 * vocabulary + context,) * 2))

    def __call__(self, tokens: Tokens, *, sites: Sites = NO_SITES) -> Logits:
        size, time = self.vocabulary, jnp.arange(tokens.shape[1])
        basis = jnp.eye(len(self.weight))
        x = lookup(basis, tokens) + basis[2 * size + time]
        x += (x.cumsum(1) / (1 + time[:, None])) @ self.weight[...]
        return _normed(x, self.norm, sites)[..., size : 2 * size]


class AttentionLayer(nnx.Module):
    """Learned embeddings and causal attention, with no biases and no MLP."""

    def __init__(
        self, vocabulary: int, context: int, width: int, *, norm: bool, key: PRNGKeyArray
    ) -> None:
        keys, self.norm = jax.random.split(key, 4), norm
        self.embed = normal(keys[0], (vocabulary, width))
        self.positions = nnx.Param(jnp.zeros((context, width)))
        self.inward = normal(keys[1], (width, 3 * width))
        self.outward = normal(keys[2], (width, width))
        self.unembed = normal(keys[3], (width, vocabulary))

    def __call__(self, tokens: Tokens, *, sites: Sites = NO_SITES) -> Logits:
        x = lookup(self.embed[...], tokens) + self.positions[: tokens.shape[1]]
        q, k, v = jnp.split(_times(x, self.inward[...]), 3, -1)
        # Sums of products, since a CPU is slow at a batch of tiny matrices.
        scores = (q[:, :, None] * k[:, None]).sum(-1) * x.shape[-1] ** -0.5
        earlier = jnp.tri(tokens.shape[1], dtype=bool)
        pattern = sites("pattern", jax.nn.softmax(scores, where=earlier))
        x += _times((pattern[..., None] * v[:, None]).sum(2), self.outward[...])
        return _times(_normed(x, self.norm, sites), self.unembed[...])


def _times(x: Stream, matrix: Float[Array, "width outputs"]) -> Float[Array, "batch time outputs"]:
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:2], -1)


def _normed(x: Stream, norm: bool, sites: Sites) -> Stream:
    x = sites("raw", x)
    scale = jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-8) if norm else 1
    return sites("normed", x * scale)
