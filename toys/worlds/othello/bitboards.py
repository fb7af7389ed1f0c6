"""Sets of squares as 64 bits in two 32-bit words, so that JAX's 64-bit switch is not needed.

Bit 8 * row + column is that square, on a board of any side up to 8.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import population_count
from jaxtyping import Array, Bool, Float, Int, UInt32


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Bits:
    """A set of squares, as the bits of two 32-bit words."""

    low: UInt32[Array, "*batch"]
    high: UInt32[Array, "*batch"]

    @classmethod
    def constant(cls, value: int) -> "Bits":
        return cls(jnp.uint32(value & 0xFFFFFFFF), jnp.uint32(value >> 32))

    @classmethod
    def single(cls, index: Int[Array, "*batch"]) -> "Bits":
        bit = jnp.uint32(1) << (index & 31).astype(jnp.uint32)
        return cls(jnp.where(index < 32, bit, 0), jnp.where(index < 32, 0, bit))

    @classmethod
    def of(cls, squares: Bool[Array, "*batch squares"], side: int) -> "Bits":
        """The set of the flagged squares. It is the inverse of `squares`."""
        bits = _bit_indices(side)
        values = squares.astype(jnp.uint32) << bits % 32
        return cls(values.sum(-1, where=bits < 32), values.sum(-1, where=bits >= 32))

    def __and__(self, other: "Bits") -> "Bits":
        return Bits(self.low & other.low, self.high & other.high)

    def __or__(self, other: "Bits") -> "Bits":
        return Bits(self.low | other.low, self.high | other.high)

    def __invert__(self) -> "Bits":
        return Bits(~self.low, ~self.high)

    def shifted(self, by: int) -> "Bits":
        """Shifted by 1 to 31 places, towards higher bits or, if negative, lower ones."""
        if by > 0:
            return Bits(self.low << by, self.high << by | self.low >> 32 - by)
        return Bits(self.low >> -by | self.high << 32 + by, self.high >> -by)

    def only_if(self, condition: Bool[Array, "*batch"]) -> "Bits":
        return Bits(jnp.where(condition, self.low, 0), jnp.where(condition, self.high, 0))

    def any(self) -> Bool[Array, "*batch"]:
        return (self.low | self.high) != 0

    def count(self) -> Int[Array, "*batch"]:
        return (population_count(self.low) + population_count(self.high)).astype(jnp.int32)

    def choose(self, uniform: Float[Array, "*batch"]) -> Int[Array, "*batch"]:
        """The index of the set bit at that fraction of the way through them."""
        rank = (uniform * self.count()).astype(jnp.uint32)
        upper = rank >= population_count(self.low)
        word = jnp.where(upper, self.high, self.low)
        rank -= upper * population_count(self.low)
        index = jnp.zeros_like(rank)
        for size in (16, 8, 4, 2, 1):
            below = population_count(word & (jnp.uint32(1) << index + size) - 1)
            index += jnp.uint32(size) * (below <= rank)
        return index.astype(jnp.int32) + 32 * upper

    def squares(self, side: int) -> Bool[Array, "*batch squares"]:
        """One flag per square, numbered side * row + column."""
        bits = _bit_indices(side)
        words = jnp.where(bits < 32, self.low[..., None], self.high[..., None])
        flags: Array = words >> bits % 32 & 1
        return flags.astype(bool)


def _bit_indices(side: int) -> UInt32[np.ndarray, " squares"]:
    return (8 * np.arange(side)[:, None] + np.arange(side)).ravel().astype(np.uint32)
