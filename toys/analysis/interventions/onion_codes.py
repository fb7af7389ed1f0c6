"""Codes in which all positions share one table of directions and differ only in scale."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from toys.models.layers import MLP, lookup

Tokens = Int[Array, "batch time"]
Memory = Float[Array, "batch width"]


class Start(NamedTuple):
    """Where a code's fit begins."""

    gamma: float
    beta: float
    table_scale: float


class OnionCode(nnx.Module):
    """Token x at position j adds s_j * E[x], with s_j = g * gamma**j + j * beta + b per channel.

    A `flat` code holds gamma at 1 and beta at 0, so that it cannot tell positions apart.
    """

    def __init__(
        self, symbols: int, width: int, start: Start, *, flat: bool = False, key: PRNGKeyArray
    ) -> None:
        self.flat = flat
        self.table = nnx.Param(start.table_scale * jax.random.normal(key, (symbols, width)))
        self.gain = nnx.Param(jnp.ones(width))
        self.gamma = nnx.Param(jnp.full(width, float(start.gamma)))
        self.beta = nnx.Param(jnp.full(width, float(start.beta)))
        self.offset = nnx.Param(jnp.zeros(width))

    def scales(self, positions: int) -> Float[Array, "positions width"]:
        gamma, beta = (1.0, 0.0) if self.flat else (self.gamma[...], self.beta[...])
        gain, offset = self.gain[...], self.offset[...]
        return jnp.stack([gain * gamma**j + j * beta + offset for j in range(positions)])

    def exchange(self, memory: Memory, old: Tokens, new: Tokens) -> Memory:
        """Take the old tokens out of a memory and put the new ones in."""
        table = jnp.tanh(self.table[...])
        change = lookup(table, new) - lookup(table, old)
        return memory + (self.scales(old.shape[1]) * change).sum(1)


class OnionProbe(nnx.Module):
    """Reads the outermost token with a small network, peels it off, and repeats."""

    def __init__(self, symbols: int, width: int, start: Start, *, key: PRNGKeyArray) -> None:
        code_key, reader_key = jax.random.split(key)
        self.code = OnionCode(symbols, width, start, key=code_key)
        self.norm_gain = nnx.Param(jnp.ones(width))
        self.norm_bias = nnx.Param(jnp.zeros(width))
        self.reader = MLP(width, width, symbols, key=reader_key)

    def decode(self, memory: Memory, targets: Tokens) -> Float[Array, "batch time symbols"]:
        """Teacher-forced: position j sees only the targets before it."""
        time = targets.shape[1]
        layers = self.code.scales(time) * lookup(self.code.table[...], targets)
        left = memory[:, None] - jnp.tri(time, k=-1) @ layers
        normal = (left - left.mean(-1, keepdims=True)) / jnp.sqrt(
            left.var(-1, keepdims=True) + 1e-5
        )
        return self.reader(normal * self.norm_gain[...] + self.norm_bias[...])
