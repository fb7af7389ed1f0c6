"""Multi-head attention, with rotary positions and a memory of earlier keys and values."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from toys.models.fused_attention import fused_attention
from toys.models.layers import Projection, dropout
from toys.models.sites import Sites

Heads = Float[Array, "batch time heads size"]
_ROTARY_BASE = 10_000


class KeysValues(NamedTuple):
    """One layer's cached keys and values."""

    keys: Heads
    values: Heads


class View(NamedTuple):
    """What every layer of one call needs to know about its tokens."""

    positions: Int[Array, "#batch time"]
    visible: Bool[Array, "#batch time keys"]
    slot: Int[Array, ""] | None = None  # where a memory takes the new keys and values


def rotate(x: Heads, positions: Int[Array, "#batch time"]) -> Heads:
    """Turn each pair of dimensions (i, i + size / 2) by an angle that grows with the position."""
    half = x.shape[-1] // 2
    angles = positions[..., None, None] * _ROTARY_BASE ** (-jnp.arange(half) / half)
    cos, sin, first, second = jnp.cos(angles), jnp.sin(angles), x[..., :half], x[..., half:]
    turned = first * cos - second * sin, second * cos + first * sin
    return jnp.concatenate(turned, -1).astype(x.dtype)


class Attention(nnx.Module):
    """Multi-head self-attention, with TransformerLens's sites.

    The columns of `inward` are all queries, then keys, then values, each head by head.
    """

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        rotary: bool,
        drop: float,
        key: PRNGKeyArray,
        scale: float = 0.02,
        fused: bool = False,
        local_heads: int = 0,
    ) -> None:
        inward_key, outward_key = jax.random.split(key)
        self.heads, self.rotary, self.drop, self.fused = heads, rotary, drop, fused
        self.local_heads = local_heads
        self.inward = Projection(width, 3 * width, key=inward_key, scale=scale)
        self.outward = Projection(width, width, key=outward_key, scale=scale)

    def __call__(
        self,
        x: Float[Array, "batch time width"],
        view: View,
        earlier: KeysValues | None,
        sites: Sites,
        key: PRNGKeyArray | None,
    ) -> tuple[Float[Array, "batch time width"], KeysValues]:
        parts = jnp.split(self.inward(x).reshape(*x.shape[:2], 3 * self.heads, -1), 3, axis=2)
        q, k, v = (sites(f"hook_{name}", part) for name, part in zip("qkv", parts, strict=True))
        if self.rotary:
            q = sites("hook_rot_q", rotate(q, view.positions))
            k = sites("hook_rot_k", rotate(k, view.positions))
        if earlier is not None and view.slot is not None:
            k = jax.lax.dynamic_update_slice_in_dim(earlier.keys, k, view.slot, 1)
            v = jax.lax.dynamic_update_slice_in_dim(earlier.values, v, view.slot, 1)
        elif earlier is not None:
            k, v = jnp.concatenate([earlier.keys, k], 1), jnp.concatenate([earlier.values, v], 1)

        drops = key is not None and self.drop > 0
        if self.fused and not (drops or sites.reads or sites.edits):
            z = fused_attention(q, k, v, self._by_head(view.visible))
        else:
            scores = jnp.einsum("bqhs,bkhs->bhqk", q, k).astype(jnp.float32) * q.shape[-1] ** -0.5
            scores = jnp.where(self._by_head(view.visible), scores, -jnp.inf)
            scores = sites("hook_attn_scores", scores)
            pattern = dropout(sites("hook_pattern", jax.nn.softmax(scores)), self.drop, key)
            z = sites("hook_z", jnp.einsum("bhqk,bkhs->bqhs", pattern.astype(v.dtype), v))
        if not sites.wants("hook_result"):  # which is `heads` times the size of the output
            return self.outward(z.reshape(x.shape)), KeysValues(k, v)
        weight = self.outward.weight[...].reshape(self.heads, -1, x.shape[-1])
        result = sites("hook_result", jnp.einsum("bqhs,hsw->bqhw", z, weight))
        return result.sum(2) + self.outward.bias[...], KeysValues(k, v)

    def _by_head(
        self, visible: Bool[Array, "#batch time keys"]
    ) -> Bool[Array, "#batch #heads time keys"]:
        if not self.local_heads:
            return visible[:, None]
        # Counting the visible keys backwards skips padding, and a memory's empty slots.
        age = jax.lax.cumsum(visible.astype(jnp.int32), 2, reverse=True)[:, None]
        windows = jnp.arange(1, self.heads + 1)[:, None, None]
        return visible[:, None] & ((age <= windows) | (windows > self.local_heads))
