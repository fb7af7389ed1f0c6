"""A hand-built sequence memory with a known linear code: a positive control for analyses."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from toys.models.recurrent import Lengths, Logits, Tokens
from toys.models.sites import NO_SITES, Sites

_SHARPNESS = 10.0


class SlotMemory(nnx.Module):
    """Each position has its own subspace, hidden by a random rotation. Site: `memory`.

    It is called like an `EncoderDecoder`, and copies forwards without error.
    """

    def __init__(self, symbols: int, positions: int, width: int, *, key: PRNGKeyArray) -> None:
        slot = max(2, width // positions)  # one dimension has only two unit vectors
        self.memory_size = max(width, slot * positions)
        code_key, rotation_key = jax.random.split(key)
        codes = jax.random.normal(code_key, (symbols, slot))
        self.codes = nnx.Param(codes / jnp.linalg.norm(codes, axis=1, keepdims=True))
        rotation = jax.random.orthogonal(rotation_key, self.memory_size)
        self.slots = nnx.Param(rotation[: slot * positions].reshape(positions, slot, -1))

    def __call__(
        self, tokens: Tokens, lengths: Lengths, targets: Tokens, *, sites: Sites = NO_SITES
    ) -> Logits:
        memory = self.encode(tokens, lengths, sites=sites)
        stored = jnp.einsum("bw,tsw->bts", memory, self.slots[...])
        return _SHARPNESS * jnp.einsum("bts,vs->btv", stored, self.codes[...])

    def encode(
        self, tokens: Tokens, lengths: Lengths, *, sites: Sites = NO_SITES
    ) -> Float[Array, "batch width"]:
        present = jnp.arange(tokens.shape[1]) < lengths[:, None]
        stored = self.codes[...][tokens] * present[..., None]
        return sites("memory", jnp.einsum("bts,tsw->bw", stored, self.slots[...]))
